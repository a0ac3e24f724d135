/** Knows which fields hold a password, a card or a one-time code. Their values never leave the page. */
class SecretFields {
  /** @type {WeakSet<Element>} */
  #known = new WeakSet();
  /**
   * Password inputs, with what identifies a text input that a "show" button puts in the place of one.
   * @type {Map<HTMLInputElement, {place: (Node | null)[], value: string}>}
   */
  #passwords = new Map();

  /** @type {Map<Node, Map<Element | null, HTMLLabelElement[]>>} For as long as the page cannot have changed. */
  #labels = new Map();

  /** @param {HTMLInputElement} field Its own `labels` would walk the document, for each field anew. */
  #labelsOf = (field) => {
    const root = /** @type {ParentNode} */ (field.getRootNode());
    if (this.#labels.size === 0) queueMicrotask(() => this.#labels.clear());
    const labels = this.#labels.get(root) ?? Map.groupBy(root.querySelectorAll("label"), (label) => label.control);
    this.#labels.set(root, labels);
    return labels.get(field) ?? [];
  };

  /** @param {HTMLInputElement} input An input that is, or was, of type password. */
  notePassword(input) {
    this.#known.add(input);
    this.#passwords.set(input, { place: SecretFields.#placeOf(input), value: input.value });
    if (this.#passwords.size <= 64) return;
    const gone = this.#passwords.keys().find((old) => !old.isConnected);
    if (gone) this.#passwords.delete(gone);
  }

  /** Call before the page handles an event: it may empty or remove a password input as it shows the twin. */
  remember() {
    for (const [input, seen] of this.#passwords) {
      seen.value = input.value || seen.value;
      if (input.isConnected) seen.place = SecretFields.#placeOf(input);
    }
  }

  /** @param {HTMLElement} field */
  has(field) {
    if (this.#known.has(field)) return true;
    const isText = isShortTextInput(field);
    if (isSensitiveField(field, this.#labelsOf) || (isText && this.#standsIn(field))) {
      this.#known.add(field);
      return true;
    }
    if (!isText || field.value === "") return false;
    return isCardNumber(field.value) || this.#passwords.keys().some(({ value }) => value === field.value);
  }

  /**
   * Whether a "show" button has put this input where a password input was.
   * @param {HTMLInputElement} input
   */
  #standsIn(input) {
    const place = SecretFields.#placeOf(input);
    return this.#passwords.entries().some(([password, seen]) => {
      if ((input.name && input.name === password.name) || (input.id && input.id === password.id)) return true;
      if (password.checkVisibility()) return false;
      const samePlace = place.includes(password) || place.every((node, index) => node === seen.place[index]);
      return samePlace || (seen.value !== "" && seen.value === input.value);
    });
  }

  /** @param {Element} input */
  static #placeOf(input) {
    return [input.parentNode, input.previousElementSibling, input.nextElementSibling];
  }
}
