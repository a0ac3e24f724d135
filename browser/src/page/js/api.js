// What Rust calls. A call acts at once or not at all, so one that Rust has given up on leaves nothing running.

/**
 * @typedef {{ state: "ready", value: unknown }
 *   | { state: "blocked", code: string, message: string, lasting: boolean }
 *   | { state: "frame", handle: number, used: number }} Attempt
 */

/** @type {Promise<unknown>} Resolves at the first change to the DOM since the last attempt that was blocked. */
let nextChange = Promise.resolve();
let stopWatching = () => {};

function watchForChange() {
  stopWatching();
  nextChange = new Promise((resolve) => {
    const observer = new MutationObserver(() => stopWatching());
    stopWatching = () => resolve(observer.disconnect());
    for (const root of [document, ...searchedRoots]) {
      observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
    }
  });
  searchedRoots.clear();
}

/**
 * @param {() => Attempt | Promise<Attempt>} work
 * @returns {Promise<Attempt>}
 */
async function attempted(work) {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Obstacle)) throw error;
    if (!error.lasting) watchForChange();
    return { state: "blocked", code: error.code, message: error.message, lasting: error.lasting };
  }
}

/**
 * @param {unknown} value
 * @returns {Attempt}
 */
function ready(value) {
  return { state: "ready", value: value ?? null };
}

/** @param {number} handle */
function frameAt(handle) {
  const frame = handleRegistry.get(handle);
  if (!(frame instanceof HTMLElement)) throw new Obstacle("element_not_found", "its frame has left the page.");
  return frame;
}

/**
 * @param {Element} element
 * @param {Gesture | null} gesture
 * @param {() => Element | null} findAgain
 */
function aimAndArm(element, gesture, findAgain) {
  if (gesture && gesture !== "hover" && surfacesOf(element).length) requireEnabled(element);
  const spot = aimAt(element);
  if (gesture) armGuard(new InputGuard(gesture, element, findAgain));
  return { ...spot, opaque: isOpaque(element) };
}

/** @type {Record<string, (element: Element, given: any, findAgain: () => Element | null) => unknown>} */
const ON_ELEMENT = {
  aim: aimAndArm,
  aimAtCheckable: (element, gesture, findAgain) => aimAndArm(checkableFor(element), gesture, findAgain),
  attached: () => null,
  visible: requireVisible,
  hidden(element) {
    if (isVisible(element)) throw new Obstacle("timeout", `${describeElement(element)} is still visible.`);
  },
  detached(element) {
    throw new Obstacle("timeout", `${describeElement(element)} is still in the page.`);
  },
  checkState(element) {
    const control = checkableFor(element);
    const checked = stateOf(control, "checked") ?? "false";
    return { checked: checked === "mixed" ? null : checked === "true", radio: roleOf(control).endsWith("radio") };
  },
  content: (element, format) => ({
    selected: isFrame(element)
      ? { frame: handleRegistry.numberOf(element) }
      : { text: contentOf(element, format, null) },
    title: document.title,
  }),
  corners: cornersOf,
  fileInput: fileInputFor,
  fill: beginFill,
  focus: focusForKeys,
  select: chooseOptions,
  selector: lastingSelector,
};

const droverHelpers = {
  /**
   * Finds an element, and runs one of `ON_ELEMENT` on it.
   * @param {Part[]} parts
   * @param {string} operation
   * @param {unknown} given
   */
  attempt: (parts, operation, given) =>
    attempted(async () => {
      const { element, used } = resolveParts(parts);
      if (!element) {
        const framed = document.querySelector("iframe, frame") ? ", or enter a frame with `iframe >> …`" : "";
        throw new Obstacle("element_not_found", `nothing matches. Call \`elements\` to see what is there${framed}.`);
      }
      if (used < parts.length) {
        // Far from the viewport, a lazy frame would never load.
        if (
          element instanceof HTMLIFrameElement &&
          element.loading === "lazy" &&
          element.contentDocument?.URL === "about:blank"
        ) {
          scrollToElement(element, "nearest");
        }
        return { state: "frame", handle: handleRegistry.numberOf(element), used };
      }
      const findAgain = () => (parts[0].engine === "ref" ? null : resolveParts(parts).element);
      return ready(await ON_ELEMENT[operation](element, given, findAgain));
    }),

  /**
   * Carries a point out of a frame. A press that lands in this document instead is swallowed.
   * @param {number} handle
   * @param {Spot} spot
   * @param {Gesture | null} gesture
   */
  aimThrough: (handle, spot, gesture) =>
    attempted(() => {
      const outer = aimThrough(frameAt(handle), spot);
      if (gesture) armGuard(new InputGuard(gesture, null));
      return ready(outer);
    }),

  /**
   * @param {number} handle
   * @param {Spot[]} spots
   */
  spotsOutside: (handle, spots) => attempted(() => ready(spots.map((spot) => spotOutside(frameAt(handle), spot)))),

  /**
   * @param {number} strokes
   * @param {string} expected
   */
  endFill: (strokes, expected) => attempted(async () => ready(await endFill(strokes, expected))),

  /**
   * Ends a gesture. By the time it resolves, the page has asked for whatever the input makes it ask for.
   * @param {number} strokes
   */
  async verdict(strokes) {
    const guard = await endGuard(strokes);
    if (guard && guard.verdict !== "hit") await untilStill(guard.target);
    else await nextTask();
    const verdict = guard?.outcome ?? "unseen";
    const pressed = verdict === "moved" || verdict === "slipped" ? guard?.target : null;
    return { verdict, pressed: pressed && refRegistry.numberOf(pressed), closing: window.top?.closed ?? false };
  },

  /** Where the keyboard's input goes, once the page has handled what came before. */
  async focusAfterInput() {
    await nextTask();
    const element = focusedElement();
    const frame = element && isFrame(element) ? handleRegistry.numberOf(element) : null;
    return { frame, secret: !!element && isSecret(element), closing: window.top?.closed ?? false };
  },

  /** @param {Pattern} pattern */
  showsText(pattern) {
    searchedRoots.clear();
    const shown = queryText(document, pattern).some(isVisible);
    if (!shown) watchForChange();
    return shown;
  },

  /**
   * @param {"markdown" | "text" | "html"} format
   * @param {number | null} limit
   */
  content: (format, limit) => contentOf(document.documentElement, format, limit),

  async scrollEnded() {
    await untilStill(null);
    return { scrollX, scrollY };
  },

  stopTimers() {
    for (let id = setTimeout(() => {}); id > 0; id--) clearTimeout(id);
  },

  allSent: () => inputGuard?.giveUp(),
  changed: () => nextChange,
  deliverCookies,
  disarm: () => disarmGuard()?.verdict === "missed",
  fence: () => armGuard(new InputGuard("press", null)),
  endTyping: () => endTyping(),
  elementOf: (/** @type {number} */ handle) => handleRegistry.get(handle),
  elements: listElements,
  extent: pageExtent,
  frameSelector,
  handleOf: (/** @type {Element} */ element) => handleRegistry.numberOf(element),
  inspectFrame,
  title: () => document.title,
  watch: watchForChange,
  withPointer,
};

Object.assign(globalThis, { droverHelpers });
listenForInput();
