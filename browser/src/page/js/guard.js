// Checks each input event as it arrives, and keeps it from the page unless it reaches the action's target.
//
// Between finding an element and Chrome's delivery of the input, the page may move, cover or replace it. Waiting for
// the page to be still would cost frames and prove nothing, so the check is made at the one moment that counts.

/** @typedef {"press" | "hover" | "text"} Gesture */
/**
 * - `unseen`: no event came.
 * - `missed`: the input would have gone elsewhere, and the page saw none of it.
 * - `hit`: it reached the target.
 * - `slipped`: the target took the press, but had moved or been replaced by the release, which the page did not see.
 * - `cut`: the first of several clicks reached the target, and the rest were held back.
 * @typedef {"unseen" | "missed" | "hit" | "slipped" | "cut"} Verdict
 */

/**
 * Tells Rust at once, in case the document does not last until it is asked, or stops at a dialog.
 * @param {"hit" | "download"} news
 */
function tell(news) {
  Reflect.get(globalThis, "droverTell")(news);
}

/** @param {Event} event Chrome itself says nothing of a link with `download` until its file begins to arrive. */
function noticeDownload(event) {
  if (typeof Reflect.get(event, "downloadRequest") === "string") tell("download");
}

const PRESS_EVENTS = "pointerdown mousedown pointerup mouseup click auxclick dblclick contextmenu".split(" ");
const GUARDED_EVENTS = [...PRESS_EVENTS, "pointermove", "focusout", "beforeinput"];

class InputGuard {
  /** @type {Verdict} */
  verdict = "unseen";
  /** The target was still in place once the page had handled the press, so it was not the press that it answered. */
  #steady = false;
  #released = false;
  /** The releases or insertions so far. */
  #strokes = 0;
  /** @type {{ strokes: number, resolve: () => void } | undefined} */
  #wait;

  /**
   * @param {Gesture} gesture
   * @param {Element | null} target None in a frame that the input should only pass through.
   * @param {() => Element | null} findAgain
   */
  constructor(gesture, target, findAgain = () => null) {
    this.gesture = gesture;
    this.target = target;
    this.findAgain = findAgain;
    this.point = { x: 0, y: 0 };
  }

  /** @param {Event} event */
  inspect(event) {
    const { type } = event;
    if (this.gesture === "hover") {
      if (type === "pointermove") this.#decide(event);
    } else if (this.gesture === "text") {
      if (type !== "beforeinput") return;
      this.#decide(event);
      if (this.verdict !== "hit") swallow(event);
      this.#count();
    } else if (type === "focusout") {
      this.pressHandled();
    } else if (PRESS_EVENTS.includes(type)) {
      if (type === "pointerdown" || type === "mousedown") this.#pressed(/** @type {MouseEvent} */ (event));
      if (type === "pointerup") this.#release(event);
      if (this.verdict !== "hit") swallow(event);
    }
  }

  /**
   * Resolves once the page has handled input that is on its way, or `giveUp` says that no more will come.
   * @param {number} strokes How many releases or insertions that input has.
   */
  async handled(strokes) {
    if (this.#strokes < strokes)
      await new Promise((resolve) => (this.#wait = { strokes, resolve: () => resolve(null) }));
    await nextTask();
  }

  giveUp() {
    this.#wait?.resolve();
  }

  pressHandled() {
    if (this.verdict === "hit" && !this.#released) this.#steady ||= this.#isAtPoint(this.target);
  }

  /** @param {Event} event */
  #decide(event) {
    if (this.verdict !== "unseen") return;
    this.verdict = this.#reaches(event, this.target) ? "hit" : "missed";
    if (this.verdict === "hit") tell("hit");
  }

  /** @param {MouseEvent} event */
  #pressed(event) {
    this.point = { x: event.clientX, y: event.clientY };
    this.#decide(event);
    const again = this.verdict === "hit" && this.#released && event.type === "pointerdown";
    if (again && !this.#reaches(event, this.target?.isConnected ? this.target : this.findAgain())) this.verdict = "cut";
  }

  /** @param {Event} event */
  #release(event) {
    if (this.verdict === "hit" && this.#steady && !this.#released && !this.#reaches(event, this.target)) {
      const now = this.target?.isConnected ? this.target : this.findAgain();
      // A target that is only covered, hidden or gone has most likely done its work on the press, as menus do.
      if (now && isVisible(now) && (now !== this.target || !this.#isAtPoint(now))) this.verdict = "slipped";
    }
    this.#released = true;
    if (this.verdict !== "unseen") this.#count();
  }

  #count() {
    if (++this.#strokes === this.#wait?.strokes) this.#wait.resolve();
  }

  /** @param {Element | null} element */
  #isAtPoint(element) {
    const { x, y } = this.point;
    return !!element && boxesOf(element).some((b) => x >= b.left && x <= b.right && y >= b.top && y <= b.bottom);
  }

  /**
   * @param {Event} event
   * @param {Element | null} target
   */
  #reaches(event, target) {
    const [receiver] = event.composedPath();
    if (!target || !(receiver instanceof Element)) return false;
    return this.gesture === "text"
      ? encloses(receiver, target) || encloses(target, receiver)
      : stands(receiver, target);
  }
}

/** @param {Event} event */
function swallow(event) {
  event.stopImmediatePropagation();
  // Cancelling `pointerdown` would drop `mousedown`, and only cancelling that one keeps the focus where it is.
  if (event.type !== "pointerdown") event.preventDefault();
}

/** @type {InputGuard | null} */
let inputGuard = null;

/** @param {Event} event */
function inspectInput(event) {
  if (event.isTrusted) inputGuard?.inspect(event);
}

function afterPress() {
  inputGuard?.pressHandled();
}

/** Called before the page's first script, so as to hear of each event first, and again in case of `document.open`. */
function listenForInput() {
  for (const type of GUARDED_EVENTS) addEventListener(type, inspectInput, true);
  addEventListener("mousedown", afterPress);
  navigation.addEventListener("navigate", noticeDownload);
}

/** @param {InputGuard} guard */
function armGuard(guard) {
  listenForInput();
  disarmGuard();
  inputGuard = guard;
  if (guard.target && isOpaque(guard.target)) guard.verdict = "hit";
}

/** @param {Element} element Whether it takes its events out of this document's sight. */
function isOpaque(element) {
  return isFrame(element) || ["embed", "object"].includes(element.localName);
}

function disarmGuard() {
  const guard = inputGuard;
  inputGuard = null;
  guard?.giveUp();
  return guard;
}

/**
 * Takes the guard away once its input is over.
 * @param {number} strokes As for `InputGuard.handled`. With none, the input is over already.
 */
async function endGuard(strokes) {
  const guard = inputGuard;
  if (strokes > 0) await guard?.handled(strokes);
  if (inputGuard === guard) disarmGuard();
  return guard;
}
