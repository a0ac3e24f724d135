// Keys, input methods and the clipboard, through a text field that nobody sees.

/** Keys whose text comes later, in an `input` or `compositionend` event. */
const UNFINISHED_KEYS = ["Dead", "Process", "Unidentified"];
/** What the field always holds, so that an on-screen keyboard has something to delete. */
const KEYS_FILLER = " ";
/** Leaves room in a message for text in which every character needs an escape. */
const LONGEST_PASTE = 600_000;

class RemoteKeyboard {
  /** The text that is selected in the remote page. */
  selection = "";
  #field = part("#keys", HTMLTextAreaElement);
  /** @type {Map<string, object>} The keys that are down, by code. */
  #held = new Map();
  #link;

  /** @param {SessionLink} link @param {(text: string) => void} notify */
  constructor(link, notify) {
    this.#link = link;
    const field = this.#field;
    field.addEventListener("keydown", (event) => this.#press(event));
    field.addEventListener("keyup", (event) => {
      // macOS tells of no key that comes up while Command is down.
      if (event.key === "Meta") this.#liftAll();
      else this.#lift(event.code, modifiersOf(event));
    });
    field.addEventListener("blur", () => this.#liftAll());
    field.addEventListener("compositionend", () => this.#takeText());
    field.addEventListener("input", (event) => {
      if (!(event instanceof InputEvent && event.isComposing)) this.#takeText();
    });
    field.addEventListener("paste", (event) => {
      event.preventDefault();
      const text = event.clipboardData?.getData("text/plain") ?? "";
      if (text.length > LONGEST_PASTE) notify(`A paste may have ${LONGEST_PASTE.toLocaleString("en")} characters.`);
      else if (text) link.send({ type: "paste", text });
    });
    field.oncopy = field.oncut = (event) => {
      event.preventDefault();
      if (this.selection) event.clipboardData?.setData("text/plain", this.selection);
    };
    field.value = KEYS_FILLER;
  }

  focus() {
    this.#field.focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { key, code, keyCode, location, repeat } = event;
    if (event.isComposing || keyCode === 229 || UNFINISHED_KEYS.includes(key)) return;
    const shortcut = (event.ctrlKey || event.metaKey) && !event.altKey ? String.fromCharCode(keyCode) : "";
    // This browser makes a paste of it, or the toolbar takes it.
    if (shortcut === "V" || shortcut === "L" || (key === "Insert" && event.shiftKey)) return;
    if (shortcut !== "C" && shortcut !== "X") event.preventDefault();
    // AltGr and a Mac's Option choose a character, and make no shortcut.
    const chooses = event.getModifierState("AltGraph") || (ON_A_MAC && event.altKey && !event.metaKey);
    const modifiers = modifiersOf(event) & (chooses && [...key].length === 1 ? 8 : 15);
    const input = { type: "key", key, code, keyCode, location, repeat, modifiers };
    this.#held.set(code, input);
    this.#link.send({ ...input, down: true });
  }

  /** @param {string} code @param {number} modifiers */
  #lift(code, modifiers) {
    const input = this.#held.get(code);
    this.#held.delete(code);
    if (input) this.#link.send({ ...input, down: false, repeat: false, modifiers });
  }

  #liftAll() {
    for (const code of [...this.#held.keys()].reverse()) this.#lift(code, 0);
  }

  #takeText() {
    const { value } = this.#field;
    this.#field.value = KEYS_FILLER;
    const text = value.startsWith(KEYS_FILLER) ? value.slice(KEYS_FILLER.length) : value;
    if (text) this.#link.send({ type: "text", text });
    if (value) return;
    const backspace = { type: "key", key: "Backspace", code: "Backspace", keyCode: 8, location: 0, modifiers: 0 };
    for (const down of [true, false]) this.#link.send({ ...backspace, repeat: false, down });
  }
}
