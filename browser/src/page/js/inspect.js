// Facts about elements for plain-language steps: a selector that outlasts a ref, and whether a CAPTCHA is up.

/** A frame of a challenge is at least this wide and high. Smaller ones only take measurements. */
const SMALLEST_CHALLENGE = 30;

/** @param {string} text */
function quoteInSelector(text) {
  return `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/**
 * The element's place in the tree: one CSS path for the document, and one for each shadow root on the way.
 * @param {Element} element
 * @returns {string[]}
 */
function pathsTo(element) {
  const steps = [];
  for (let node = /** @type {Element | null} */ (element); node; node = node.parentElement) {
    let place = 1;
    for (let before = node.previousElementSibling; before; before = before.previousElementSibling) {
      if (before.localName === node.localName) place++;
    }
    steps.unshift(`${CSS.escape(node.localName)}:nth-of-type(${place})`);
  }
  const root = element.getRootNode();
  return [...(root instanceof ShadowRoot ? pathsTo(root.host) : []), steps.join(" > ")];
}

/**
 * The most telling selector that finds this very element in its document, or null.
 * @param {Element} element
 */
function lastingSelector(element) {
  /** @type {(queries: string[]) => [string, Part[]]} */
  const css = (queries) => [queries.join(" >> "), queries.map((query) => ({ engine: "css", query }))];
  /** @param {string[]} names */
  const byAttribute = (names) =>
    names.flatMap((name) => {
      const value = element.getAttribute(name) ?? "";
      // Frameworks make up ids that differ at the next load.
      const stable = /^[\w[\]. -]{1,80}$/.test(value) && !/\d{3}/.test(value);
      return stable ? [css([`${CSS.escape(element.localName)}[${name}=${quoteInSelector(value)}]`])] : [];
    });
  const role = roleOf(element);
  const text = role ? new Namer().nameOf(element, role) : "";
  const name = { text, whole: true, matchCase: false };
  /** @type {[string, Part[]]} */
  const byRole = [`role=${role}[name=${quoteInSelector(text)}]`, [{ engine: "role", role, name, states: [] }]];
  const candidates = [
    ...byAttribute(["data-testid"]),
    ...(text && text.length <= 100 ? [byRole] : []),
    ...byAttribute(["name", "id", "title"]),
    css(pathsTo(element)),
  ];
  return candidates.find(([, parts]) => resolveParts(parts).element === element)?.[0] ?? null;
}

/**
 * Whether a person can see this frame.
 * @param {Element} frame
 */
function showsFrame(frame) {
  const { width, height } = frame.getBoundingClientRect();
  const concealed = ancestry(frame).some((element) => isConcealed(element, getComputedStyle(element)));
  return Math.min(width, height) >= SMALLEST_CHALLENGE && isVisible(frame) && !concealed;
}

/**
 * A solved widget stays in view, and puts a token in a field beside it. The token itself never leaves the page.
 * @param {Element} frame
 */
function hasToken(frame) {
  const fields = '[name="g-recaptcha-response"], [name="h-captcha-response"], [name="cf-turnstile-response"]';
  for (const around of ancestry(frame)) {
    const found = /** @type {HTMLInputElement[]} */ ([...around.querySelectorAll(fields)]);
    if (found.length) return found.every((field) => field.value);
  }
  return false;
}

/** @param {number} handle */
function inspectFrame(handle) {
  const frame = handleRegistry.get(handle);
  return { shown: !!frame && showsFrame(frame), solved: !!frame && hasToken(frame) };
}

/** @param {number} handle */
function frameSelector(handle) {
  const frame = handleRegistry.get(handle);
  return frame && lastingSelector(frame);
}
