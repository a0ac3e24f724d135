// CSS selectors that see through open shadow roots.

/** @typedef {Document | Element} Scope */
/** @typedef {{ combinator: string, compound: string }[]} CssChain */

/** @type {Set<ShadowRoot>} The shadow roots that the latest query went through. */
const searchedRoots = new Set();

/**
 * Every element inside `scope`, those of a shadow root right after its host.
 * @param {Scope | ShadowRoot} scope
 * @param {Element[]} found
 */
function deepElements(scope, found = []) {
  if (scope instanceof Element && scope.shadowRoot) deepElements(scope.shadowRoot, found);
  if (scope instanceof ShadowRoot) searchedRoots.add(scope);
  const walker = document.createTreeWalker(scope, NodeFilter.SHOW_ELEMENT);
  while (walker.nextNode()) {
    const element = /** @type {Element} */ (walker.currentNode);
    found.push(element);
    if (element.shadowRoot) deepElements(element.shadowRoot, found);
  }
  return found;
}

/**
 * Splits a valid selector list at its outer commas and combinators.
 * @param {string} query
 */
function cssChains(query) {
  /** @type {CssChain[]} */
  const chains = [[]];
  let [depth, combinator] = [0, " "];
  const tokens = /\\[\da-f]{1,6}\s?|\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|./gis;
  for (const token of query.match(tokens) ?? []) {
    const chain = chains[chains.length - 1];
    if (depth === 0 && /^[\s>+~,]$/.test(token)) {
      if (token === ",") chains.push([]);
      combinator = /[>+~]/.test(token) ? token : combinator || " ";
      continue;
    }
    if (token === "(" || token === "[") depth++;
    if (token === ")" || token === "]") depth--;
    if (combinator) chain.push({ combinator, compound: "" });
    chain[chain.length - 1].compound += token;
    combinator = "";
  }
  return chains;
}

/**
 * A test for a chain, in which a shadow root's children count as its host's.
 * @param {CssChain} chain
 * @param {Scope} scope
 */
function chainTest(chain, scope) {
  /** @type {Map<Element, boolean>[]} Whether an element, or any that a loose combinator leads to, matches. */
  const reached = chain.map(() => new Map());
  /**
   * @param {Element} element
   * @param {string} combinator
   */
  const before = (element, combinator) =>
    "+~".includes(combinator)
      ? element.previousElementSibling
      : (element.parentElement ?? /** @type {ShadowRoot} */ (element.parentNode).host ?? null);
  /**
   * @param {Element} element
   * @param {number} index
   * @returns {boolean}
   */
  const matches = (element, index) => {
    const { combinator, compound } = chain[index];
    if (compound === ":scope" ? element !== scope : !element.matches(compound)) return false;
    if (index === 0) return true;
    let other = before(element, combinator);
    if (">+".includes(combinator)) return other !== null && matches(other, index - 1);
    const passed = [];
    for (; other && !reached[index].has(other) && !matches(other, index - 1); other = before(other, combinator)) {
      passed.push(other);
    }
    const found = other !== null && (reached[index].get(other) ?? true);
    for (const element of passed) reached[index].set(element, found);
    return found;
  };
  return (/** @type {Element} */ element) => matches(element, chain.length - 1);
}

/**
 * The matches outside shadow roots come first, so that most queries never look inside one.
 * @param {Scope} scope
 * @param {string} source
 */
function* queryCss(scope, source) {
  const query = /^[>+~]/.test(source) ? `:scope ${source}` : source;
  yield* scope.querySelectorAll(query);
  const elements = deepElements(scope);
  if (!searchedRoots.size) return;
  const tests = cssChains(query).map((chain) => chainTest(chain, scope));
  yield* elements.filter((element) => tests.some((test) => test(element)));
}
