// The mouse, and fingers: a tap is a click, and a swipe turns the wheel.

const POINTER_BUTTONS = ["left", "middle", "right", "back", "forward"];
/** In the order of the bits of `MouseEvent.buttons`. */
const POINTER_BITS = ["left", "right", "middle", "back", "forward"];
const ON_A_MAC = /Mac|iP/.test(navigator.platform);

/** As CDP counts them. The remote browser runs on Linux, so Command is its Control. @param {MouseEvent | KeyboardEvent} event */
function modifiersOf({ altKey, ctrlKey, metaKey, shiftKey }) {
  const [control, meta] = ON_A_MAC ? [ctrlKey || metaKey, false] : [ctrlKey, metaKey];
  return +altKey + 2 * +control + 4 * +meta + 8 * +shiftKey;
}

class RemotePointer {
  /** Where it last was in the remote page. */
  at = { x: 0, y: 0 };
  #pressed = false;
  #link;
  #screen;

  /** @param {SessionLink} link @param {RemoteScreen} screen @param {() => void} takeFocus */
  constructor(link, screen, takeFocus) {
    this.#link = link;
    this.#screen = screen;
    const { canvas } = screen;
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("mousedown", (event) => {
      event.preventDefault();
      if (matchMedia("(pointer: fine)").matches) takeFocus();
      this.#pressed = true;
      this.#send("mousePressed", event, { button: POINTER_BUTTONS[event.button], clickCount: event.detail || 1 });
    });
    // A drag goes on outside the picture.
    addEventListener("mouseup", (event) => {
      if (!this.#pressed) return;
      event.preventDefault();
      this.#pressed = event.buttons !== 0;
      this.#send("mouseReleased", event, { button: POINTER_BUTTONS[event.button], clickCount: event.detail || 1 });
    });
    addEventListener("mousemove", (event) => {
      if (!this.#pressed && event.target !== canvas) return;
      this.#send("mouseMoved", event, { button: POINTER_BITS.find((_, bit) => event.buttons & (1 << bit)) ?? "none" });
    });
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#followFingers(canvas);
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    const unit = [1, 40, 600][event.deltaMode];
    this.#send("mouseWheel", event, { deltaX: event.deltaX * unit, deltaY: event.deltaY * unit });
  }

  /** @param {HTMLElement} canvas */
  #followFingers(canvas) {
    let last = { x: 0, y: 0 };
    canvas.addEventListener("pointerdown", (event) => (last = this.#screen.pointOf(event)));
    canvas.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "touch" || !event.isPrimary) return;
      const now = this.#screen.pointOf(event);
      this.#send("mouseWheel", event, { buttons: 0, deltaX: last.x - now.x, deltaY: last.y - now.y });
      last = now;
    });
  }

  /** @param {string} kind @param {MouseEvent} event @param {object} details */
  #send(kind, event, details) {
    this.at = this.#screen.pointOf(event);
    const plain = { button: "none", buttons: event.buttons, clickCount: 0, deltaX: 0, deltaY: 0 };
    this.#link.send({ type: "mouse", kind, ...this.at, modifiers: modifiersOf(event), ...plain, ...details });
  }
}
