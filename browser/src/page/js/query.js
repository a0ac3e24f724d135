// Runs the parts of a selector, which Rust has read.

/** @typedef {{ text: string, whole: boolean, matchCase: boolean }} Pattern */
/**
 * @typedef {{ engine: "css" | "xpath", query: string }
 *   | { engine: "text" | "label", pattern: Pattern }
 *   | { engine: "role", role: string, name: Pattern | null, states: [string, string][] }
 *   | { engine: "ref", local: number }} Part
 */

/**
 * @param {Pattern} pattern
 * @param {string} text
 */
function foldCase(pattern, text) {
  return pattern.matchCase ? text : text.toLowerCase();
}

/**
 * Those of `elements` with a text that fits. A whole text is a better match than one that only contains the pattern.
 * @param {Element[]} elements
 * @param {Pattern} pattern
 * @param {(element: Element) => string[]} textsOf
 */
function* bestMatches(elements, pattern, textsOf) {
  const wanted = foldCase(pattern, squeeze(pattern.text));
  const partial = [];
  for (const element of elements) {
    const texts = textsOf(element).map((text) => foldCase(pattern, text));
    if (texts.includes(wanted)) yield element;
    else if (!pattern.whole && texts.some((text) => text.includes(wanted))) partial.push(element);
  }
  yield* partial;
}

/**
 * The smallest elements that hold the text. The page's text is joined once, and each element is a span of it.
 * @param {Scope} scope
 * @param {Pattern} pattern
 */
function queryText(scope, pattern) {
  const wanted = foldCase(pattern, squeeze(pattern.text));
  /** @type {string[]} */
  const pieces = [];
  /** @type {{ element: Element, start: number, end: number }[]} Children come before their parents. */
  const spans = [];
  let [length, afterSpace] = [0, true];
  /** @param {string} raw */
  const append = (raw) => {
    const spaced = raw.replace(/[\u200b\u00ad]/g, "").replace(/\s+/g, " ");
    const piece = foldCase(pattern, afterSpace ? spaced.trimStart() : spaced);
    if (!piece) return;
    pieces.push(piece);
    length += piece.length;
    afterSpace = piece.endsWith(" ");
  };
  /** @param {Element | Text} node */
  const visit = (node) => {
    if (node instanceof Text) return append(node.data);
    if (UNRENDERED_CONTENT.has(node.localName) || node.localName === "textarea") return;
    if (node.localName === "br") return append(" ");
    if (node.shadowRoot) searchedRoots.add(node.shadowRoot);
    const start = length;
    if (node instanceof HTMLInputElement) append(nativeName(node) ?? "");
    eachRenderedChild(node, visit);
    if (length - start >= wanted.length && node.localName !== "slot") spans.push({ element: node, start, end: length });
  };
  if (scope instanceof Element) visit(scope);
  else eachRenderedChild(scope, visit);

  const text = pieces.join("");
  /** @type {number[]} */
  const places = [];
  for (let at = text.indexOf(wanted); wanted && at >= 0; at = text.indexOf(wanted, at + 1)) places.push(at);
  /** @type {Map<Element, string>} */
  const holders = new Map();
  // Spans end in order, so each place is claimed by the first span that covers it, which is the smallest.
  /** @type {number[]} */
  const unclaimed = [];
  let next = 0;
  for (const { element, start, end } of spans) {
    while (next < places.length && places[next] + wanted.length <= end) unclaimed.push(places[next++]);
    const before = unclaimed.length;
    while (unclaimed.length && unclaimed[unclaimed.length - 1] >= start) unclaimed.pop();
    if (unclaimed.length < before) holders.set(element, text.slice(start, end).trim());
  }
  return bestMatches([...holders.keys()], pattern, (element) => [holders.get(element) ?? ""]);
}

/**
 * @param {Scope} scope
 * @param {string} query
 */
function* queryXPath(scope, query) {
  const relative = scope instanceof Element ? query.replace(/^(\(*)\//, "$1./") : query;
  const found = document.evaluate(relative, scope, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  for (let index = 0; index < found.snapshotLength; index++) {
    const node = found.snapshotItem(index);
    const element = node instanceof Element ? node : node?.parentElement;
    if (element) yield element;
  }
}

/**
 * @param {Scope} scope
 * @param {Part} part
 * @returns {Iterable<Element>}
 */
function queryPart(scope, part) {
  const namer = new Namer();
  switch (part.engine) {
    case "css":
      return queryCss(scope, part.query);
    case "xpath":
      return queryXPath(scope, part.query);
    case "text":
      return queryText(scope, part.pattern);
    case "label":
      return bestMatches(deepElements(scope), part.pattern, (element) => namer.labelTexts(element));
    case "role": {
      /** @param {Element} element */
      const fits = (element) =>
        roleOf(element) === part.role &&
        !element.closest('[aria-hidden="true"]') &&
        part.states.every(([state, value]) => (stateOf(element, state) ?? "false") === value);
      const elements = deepElements(scope).filter(fits);
      return part.name ? bestMatches(elements, part.name, (element) => [namer.nameOf(element, part.role)]) : elements;
    }
    case "ref": {
      const element = refRegistry.get(part.local);
      if (element) return [element];
      throw new Obstacle("stale_ref", "its element has left the page. Call `elements` for fresh refs.", true);
    }
  }
}

/** @param {Part} part */
function checkSyntax(part) {
  try {
    if (part.engine === "css") new DocumentFragment().querySelector(part.query.replace(/^(?=[>+~])/, ":scope "));
    if (part.engine === "xpath") {
      document.evaluate(part.query, document.createElement("i"), null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    }
  } catch {
    const wrong = part.engine === "css" ? "CSS. To go by text, use text=… or role=…[name=…]" : "XPath for elements";
    throw new Obstacle("invalid_selector", `it is not valid ${wrong}.`, true);
  }
}

/** @param {Iterable<Element>} elements */
function firstVisible(elements) {
  let first = null;
  for (const element of elements) {
    if (isVisible(element)) return element;
    first ??= element;
  }
  return first;
}

/**
 * The first visible match, or else the first. If `used` is less than all the parts, it is a frame that the rest are in.
 * @param {Part[]} parts
 * @returns {{ element: Element | null, used: number }}
 */
function resolveParts(parts) {
  parts.forEach(checkSyntax);
  searchedRoots.clear();
  /** @type {Scope[]} */
  let scopes = [document];
  /** @type {{ element: Element | null, used: number }} */
  let otherwise = { element: null, used: parts.length };
  for (const [index, part] of parts.entries()) {
    const matches = scopes.values().flatMap((scope) => queryPart(scope, part));
    if (index === parts.length - 1) {
      const element = firstVisible(matches);
      return element ? { element, used: parts.length } : otherwise;
    }
    const elements = [...new Set(matches)];
    const frame = firstVisible(elements.filter(isFrame));
    if (frame) otherwise = { element: frame, used: index + 1 };
    scopes = elements.filter((element) => !isFrame(element));
  }
  return otherwise;
}
