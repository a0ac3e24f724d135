// Runs in the page's own world, where any built-in may have been replaced, so it leans on syntax instead.

/**
 * Calls a script's value if it is a function, awaits it, and copies it as plain data.
 * @param {any} value
 * @param {boolean} test Only its truth matters.
 * @returns {Promise<unknown>}
 */
async function finishResult(value, test) {
  /** @typedef {{ value: object, outer: Path } | null} Path */

  /**
   * @param {any} value
   * @param {Path} path The objects that hold it.
   * @returns {unknown}
   */
  function plain(value, path) {
    if (typeof value === "bigint") return `${value}`;
    if (typeof value === "function" || typeof value === "symbol") return undefined;
    if (typeof value !== "object" || value === null) return value;
    for (let step = path; step; step = step.outer) {
      if (step.value === value) throw "The value contains itself, so it has no JSON. Return only the fields you need.";
    }
    const inner = { value, outer: path };
    if (value instanceof Node) return `[${value.nodeName.toLowerCase()}]`;
    if (value instanceof Error) return { name: value.name, message: value.message };
    if (value instanceof RegExp) return `${value}`;
    if (typeof value[Symbol.iterator] === "function") {
      /** @type {unknown[]} */
      const items = [];
      for (const item of value) items[items.length] = plain(item, inner) ?? null;
      return items;
    }
    const json = typeof value.toJSON === "function" ? value.toJSON() : value;
    if (json !== value) return plain(json, inner);
    const fields = { __proto__: null, ...value };
    for (const key in fields) fields[key] = plain(fields[key], inner);
    return fields;
  }

  const result = await (typeof value === "function" ? value() : value);
  return test && typeof result === "object" ? result !== null : plain(result, null);
}
