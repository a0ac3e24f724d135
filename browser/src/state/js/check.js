/**
 * @typedef {object} Sighting What the page of a login check shows at one moment.
 * @property {string} url
 * @property {number} status 0 if Chrome does not say.
 * @property {boolean} loaded
 * @property {boolean} hasText
 */

/**
 * @param {string | null} text Found in any case and spacing, in open shadow roots and same-origin frames too.
 * @returns {Sighting}
 */
function sight(text) {
  /** @param {string} words */
  const plain = (words) => words.replace(/\s+/g, " ").trim().toLowerCase();

  /**
   * @param {Document | ShadowRoot} root
   * @param {string} wanted
   * @returns {boolean}
   */
  const shows = (root, wanted) => {
    const blocks = /** @type {HTMLElement[]} */ ([...root.children]).filter((block) => block.checkVisibility());
    const loose = [...root.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE);
    const words = [...blocks.map((block) => block.innerText), ...loose.map((node) => node.textContent)].join(" ");
    return (
      plain(words).includes(wanted) ||
      [...root.querySelectorAll("*")].some((element) => {
        const inner = element.shadowRoot ?? /** @type {HTMLIFrameElement} */ (element).contentDocument;
        return Boolean(inner && element.checkVisibility() && shows(inner, wanted));
      })
    );
  };

  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  return {
    url: location.href,
    status: navigation?.responseStatus ?? 0,
    loaded: document.readyState === "complete",
    hasText: text === null || shows(document, plain(text)),
  };
}
