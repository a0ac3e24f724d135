// Checks each input event as it arrives, and keeps it from the page unless it reaches the action's target.
//
// Between finding an element and Chrome's delivery of the input, the page may move, cover or replace it. Waiting for
// the page to be still would cost frames and prove nothing, so the check is made at the one moment that counts.

/**
 * A `release` ends a click whose press the page has had already, so its own first press is kept from the page.
 * @typedef {"press" | "release" | "hover" | "text"} Gesture
 */
/**
 * - `unseen`: no event came.
 * - `missed`: the input would have gone elsewhere, and the page saw none of it.
 * - `hit`: it reached the target.
 * - `pressed`: the target took the press, and the page's answer to that kept the `click` event from it.
 * - `moved`: the page's answer to the press moved the target, and it did not see the release.
 * - `slipped`: something else had moved or replaced the target by the release, which the page did not see.
 * - `cut`: the first of several clicks reached the target, and the rest were held back.
 * @typedef {"unseen" | "missed" | "hit" | "pressed" | "moved" | "slipped" | "cut"} Verdict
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
const MOVE_EVENTS = ["pointermove", "mousemove"];
const GUARDED_EVENTS = [...PRESS_EVENTS, ...MOVE_EVENTS, "focusout", "beforeinput", "textInput"];

class InputGuard {
  /** @type {Verdict} */
  verdict = "unseen";
  /** The target was still in place once the page had handled the press, so it was not the press that it answered. */
  #steady = false;
  #released = false;
  /** The main button was pressed, and no `click` event has reached the target yet. */
  #owesClick = false;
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
    this.frameMark = gesture === "text" ? markFrames() : 0;
  }

  /** @param {Event} event */
  inspect(event) {
    const { type } = event;
    if (this.gesture === "hover") {
      if (type === "pointermove") this.#decide(event);
    } else if (this.gesture === "text") {
      // The page may move the focus in `beforeinput`, and the text would follow it.
      if (type === "textInput" && !this.#reaches(event, this.target)) swallow(event);
      if (type !== "beforeinput") return;
      this.#decide(event);
      if (this.verdict !== "hit") swallow(event);
      this.#count();
    } else if (type === "focusout") {
      this.pressHandled();
    } else if (PRESS_EVENTS.includes(type)) {
      if (type === "pointerdown" || type === "mousedown") this.#pressed(/** @type {MouseEvent} */ (event));
      if (type === "pointerup") this.#release(event);
      if (type === "click" && this.#reaches(event, this.target)) this.#owesClick = false;
      if (this.verdict !== "hit" || this.#isRepeating()) swallow(event);
    } else if (MOVE_EVENTS.includes(type) && this.#isRepeating()) {
      swallow(event);
    }
  }

  /** The verdict, once the input is over. */
  get outcome() {
    return this.verdict === "hit" && this.#owesClick ? "pressed" : this.verdict;
  }

  #isRepeating() {
    return this.gesture === "release" && !this.#released;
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
    if (!this.#released) this.#owesClick = event.button === 0;
    const again = this.verdict === "hit" && this.#released && event.type === "pointerdown";
    if (again && !this.#reaches(event, this.target?.isConnected ? this.target : this.findAgain())) this.verdict = "cut";
  }

  /** @param {Event} event */
  #release(event) {
    if (this.verdict === "hit" && !this.#released && !this.#reaches(event, this.target)) this.verdict = this.#astray();
    this.#released = true;
    if (this.verdict !== "unseen") this.#count();
  }

  /** Judges a release that went elsewhere. A target that is covered, hidden or gone has done its work, as menus do. */
  #astray() {
    if (this.gesture === "release") return "missed";
    const now = this.target?.isConnected ? this.target : this.findAgain();
    if (!now || !isVisible(now) || (now === this.target && this.#isAtPoint(now))) return "hit";
    if (this.#steady) return "slipped";
    return now === this.target && !isDisabled(now) && spotsOn(now).some((spot) => isAt(spot, now)) ? "moved" : "hit";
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

/** All worlds of a document draw these numbers from one counter, so a gap shows that the page has asked for a frame. */
function markFrames() {
  const mark = requestAnimationFrame(() => {});
  cancelAnimationFrame(mark);
  return mark;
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
