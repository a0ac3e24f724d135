/** Knows which fields hold a password, a card or a one-time code. Their values never leave the page. */
class SecretFields {
  static #AUTOCOMPLETE = /(^|\s)(cc-\S+|one-time-code|current-password|new-password)(\s|$)/i;
  static #WORDS = new RegExp(
    [
      "passw(or)?d|\\b(pwd?|pass|pass ?(code|phrase)|pin)\\b",
      "\\b(cv[vc]|csc|(card|cc) ?(number|num|no|exp\\w*)|credit ?card)\\b",
      "\\b(t?otp|2 ?fa|mfa|one ?time|(security|verification|auth\\w*|sms|recovery|backup) ?code)\\b",
    ].join("|"),
  );
  static #TEXT_TYPES = ["text", "password", "tel", "number", "search", "month"];

  /** @type {WeakSet<Element>} */
  #known = new WeakSet();
  /**
   * Password inputs, with what identifies a text input that a "show" button puts in the place of one.
   * @type {Map<HTMLInputElement, {place: (Node | null)[], value: string}>}
   */
  #passwords = new Map();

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
    const isText = field instanceof HTMLInputElement && SecretFields.#TEXT_TYPES.includes(field.type);
    if (
      SecretFields.#AUTOCOMPLETE.test(field.getAttribute("autocomplete") ?? "") ||
      (isText && (SecretFields.#looksSecret(field) || this.#standsIn(field)))
    ) {
      this.#known.add(field);
      return true;
    }
    if (!isText || field.value === "") return false;
    return SecretFields.#isCardNumber(field.value) || this.#passwords.keys().some(({ value }) => value === field.value);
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

  /** @param {HTMLInputElement} input */
  static #looksSecret(input) {
    const labels = Array.from(input.labels ?? [], (label) => label.textContent);
    const words = [input.name, input.id, input.placeholder, input.ariaLabel, ...labels]
      .join(" ")
      .replace(/([a-z])([A-Z\d])/g, "$1 $2")
      .replace(/[\W_]+/g, " ")
      .toLowerCase();
    const masking = getComputedStyle(input).getPropertyValue("-webkit-text-security");
    const oneDigit = input.maxLength === 1 && /^\d$/.test(input.value);
    return input.type === "password" || SecretFields.#WORDS.test(words) || !["", "none"].includes(masking) || oneDigit;
  }

  /** @param {string} text */
  static #isCardNumber(text) {
    const digits = text.length < 32 ? text.replace(/[ -]/g, "") : "";
    if (!/^[2-6]\d{12,18}$/.test(digits)) return false;
    const weighted = Array.from(digits, Number)
      .reverse()
      .map((digit, index) => (index % 2 ? ((digit * 2) % 10) + Math.floor(digit / 5) : digit));
    return weighted.reduce((sum, digit) => sum + digit) % 10 === 0;
  }
}
