// The pieces that lists are drawn from. A string is always text, and never markup.

/** @typedef {Node | string | false | null | undefined} Piece */

/**
 * @param {string} name The tag, and any classes, with dots between them.
 * @param {Record<string, string | boolean | (() => unknown)>} attributes A function handles a click.
 * @param {...Piece} children
 */
function tag(name, attributes = {}, ...children) {
  const [kind, ...classes] = name.split(".");
  const element = document.createElement(kind);
  element.classList.add(...classes);
  for (const [attribute, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.onclick = value;
    else if (value !== false) element.setAttribute(attribute, `${value}`);
  }
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * Gives `parent` these children, but keeps the nodes that it has where it can, and with them the focus, a selection
 * and a click that has begun. A node with a `data-key` stands only for one with the same.
 * @param {Node} parent @param {Node[]} wanted
 */
function redraw(parent, wanted) {
  /** @param {Node} node */
  const keyOf = (node) => `${node.nodeName} ${node instanceof HTMLElement && node.dataset.key}`;
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const pairs = wanted.map((node) => [spare.get(keyOf(node))?.shift() ?? node, node]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  for (const [index, [kept, node]] of pairs.entries()) {
    if (parent.childNodes[index] !== kept) parent.insertBefore(kept, parent.childNodes[index] ?? null);
    if (kept.nodeValue !== node.nodeValue) kept.nodeValue = node.nodeValue;
    if (kept === node || !(kept instanceof HTMLElement && node instanceof HTMLElement)) continue;
    for (const name of kept.getAttributeNames()) if (!node.hasAttribute(name)) kept.removeAttribute(name);
    for (const { name, value } of node.attributes)
      if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
    kept.onclick = node.onclick;
    redraw(kept, [...node.childNodes]);
  }
}

/** @param {string} text */
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1).toLowerCase();

/** @param {string} text @param {string} tone */
const badge = (text, tone) => tag(`span.badge.${tone}`, {}, capitalised(text));

/** A second line, which is cut short if it must be. @param {string | false | null | undefined} text */
const aside = (text) => text && tag("small", { title: text }, text);

/** The name of a row, which opens its details. @param {string} name @param {() => void} open */
const rowName = (name, open) => tag("button.name", { onclick: open }, name);

/** @param {string | null} time */
function relativeTime(time) {
  if (!time) return null;
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [
    ["day", 86_400],
    ["hour", 3600],
    ["minute", 60],
  ];
  const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? ["second", 1];
  const words = new Intl.RelativeTimeFormat("en", { style: "short" }).format(Math.round(seconds / size), unit);
  return tag("time", { title: new Date(time).toLocaleString() }, Math.abs(seconds) < 5 ? "now" : words);
}

/** @param {number} bytes */
function byteSize(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 3);
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {object} metadata */
const metadataText = (metadata) =>
  Object.keys(metadata).length > 0 && tag("pre", {}, JSON.stringify(metadata, null, 2));
