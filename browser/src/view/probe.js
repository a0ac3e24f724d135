// What the live view asks a document. It runs anew for each call, in Drover's isolated world.

/** Survives from one call to the next. @type {{ droverMenu?: HTMLSelectElement }} */
const viewMemory = /** @type {object} */ (globalThis);

/** The focused element, unless the focus is in a frame below or in another document. */
function viewFocus() {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return document.hasFocus() && !element?.matches("iframe, frame") ? element : null;
}

/** The cursor, if the pointer is over this document and no frame of it. */
function viewCursor() {
  /** @type {Element | undefined} */
  let hovered;
  for (let /** @type {ParentNode | null | undefined} */ root = document; root;) {
    /** @type {Element | undefined} */
    const deepest = [...root.querySelectorAll(":hover")].at(-1);
    hovered = deepest ?? hovered;
    root = deepest?.shadowRoot;
  }
  if (!hovered || hovered.matches("iframe, frame")) return null;
  const cursor = getComputedStyle(hovered).cursor.split(/\s/).at(-1);
  return cursor === "auto" && hovered.matches(":read-write") ? "text" : cursor;
}

/** The focused `<select>`, if Chrome shows its list outside the page. */
function viewOpenMenu() {
  const element = viewFocus();
  const isOpen = element instanceof HTMLSelectElement && element.matches(":open");
  return isOpen && getComputedStyle(element).appearance !== "base-select" ? element : null;
}

/** @param {HTMLSelectElement} select */
function viewMenuOf(select) {
  const { left, bottom, width } = select.getBoundingClientRect();
  const shown = [...select.options].filter((option) => getComputedStyle(option).display !== "none");
  return {
    options: shown.slice(0, 10_000).map((option) => ({
      index: option.index,
      label: option.label.slice(0, 300),
      group: option.closest("optgroup")?.label.slice(0, 300),
      disabled: option.matches(":disabled"),
    })),
    selected: select.selectedIndex,
    place: window === top ? [left, bottom, width] : null,
  };
}

/** @param {string} coming The focused field's value with this at its end, if that is a password, a card or a code. */
function viewSecret(coming) {
  const focus = viewFocus();
  if (!(focus instanceof HTMLInputElement || focus instanceof HTMLTextAreaElement)) return "";
  const value = focus.value + coming;
  return isSensitiveField(focus) || isCardNumber(value) ? value : "";
}

const VIEW_PROBE = {
  look() {
    const [focus, menu] = [viewFocus(), viewOpenMenu()];
    if (menu) viewMemory.droverMenu = menu;
    return {
      cursor: viewCursor(),
      selection: focus && !focus.matches("[type=password]") ? `${getSelection()}`.slice(0, 1 << 20) : null,
      menu: menu && viewMenuOf(menu),
    };
  },

  secret: () => viewSecret(""),

  /**
   * The secret that a text is about to complete. A form may send a code as soon as it has the last digit.
   * @param {string} text
   */
  completedSecret(text) {
    const secret = viewSecret(text);
    const isWhole = text.length > 1 || /^\d{6}$/.test(secret) || isCardNumber(secret);
    return isWhole || secret.length === Reflect.get(viewFocus() ?? {}, "maxLength") ? secret : "";
  },

  hasMenu: () => viewOpenMenu() !== null,

  /** @param {number | null} index */
  choose(index) {
    const select = viewMemory.droverMenu;
    viewMemory.droverMenu = undefined;
    if (!select || index === null || index === select.selectedIndex) return false;
    if (!select.options[index]?.matches(":enabled")) return false;
    select.selectedIndex = index;
    select.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
    return select.dispatchEvent(new Event("change", { bubbles: true }));
  },

  /** @param {string} text */
  paste(text) {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    const paste = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true });
    return viewFocus()?.dispatchEvent(paste) === false;
  },
};
