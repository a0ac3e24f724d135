/** Tells the hidden inputs that a page came with from those that it set in answer to its user. */
class HiddenInputs {
  static #TOKEN = new RegExp(
    [
      "[cx]srf|token|nonce|captcha|turnstile|forgery|honeypot|idempoten|view ?state|eventvalidation|timestamp",
      "\\b(sig|signature|hmac|ts|sid|sess ?(id|key)|form ?(key|build id)|(request|trace|correlation) id)\\b",
    ].join("|"),
  );
  static #IDENTIFIER = /\b(id|ids|uuid|guid|pk|ref|slug|sku|ticket|order|account|user|item|record)$/;

  /**
   * `byEdit`: it followed a field's value. `afterSecret`: it may be a copy or a digest of a secret.
   * @type {WeakMap<HTMLInputElement, {first: string, last: string, byEdit?: boolean, afterSecret?: boolean}>}
   */
  #seen = new WeakMap();
  /** @type {WeakSet<Element>} */
  #fields = new WeakSet();
  /** @type {"nothing" | "press" | "edit"} */
  #lastUse = "nothing";
  #secretEntered = false;

  /**
   * @param {Element} field
   * @returns {field is HTMLInputElement & {type: "hidden"}}
   */
  static is(field) {
    return field instanceof HTMLInputElement && field.type === "hidden";
  }

  /**
   * What a name and a value say of their form. A `token` is made anew at each load, and an `opaque` value may be.
   * @param {string} name
   * @param {string} value
   * @returns {"secret" | "token" | "identifier" | "opaque" | "plain"}
   */
  static kindOf(name, value) {
    const words = wordsOfName(name);
    if (SENSITIVE_WORDS.test(words) || isCardNumber(value)) return "secret";
    if (HiddenInputs.#TOKEN.test(words)) return "token";
    if (HiddenInputs.isIdentifier(words)) return "identifier";
    const isClock = /^(1\d{9}(\d{3}|\.\d+)?|0\.\d{8,}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d.*)$/.test(value);
    const isRandom = /^[\w+/=.:|-]{16,}$/.test(value) && /\d[a-z]|[a-z]\d/i.test(value);
    if (isClock || isRandom) return "opaque";
    return /^\d+$/.test(value) ? "identifier" : "plain";
  }

  /** @param {string} words Those of a name. */
  static isIdentifier(words) {
    return HiddenInputs.#IDENTIFIER.test(words);
  }

  /** @param {HTMLInputElement} input */
  static nameOf(input) {
    return input.name || FieldIndex.stableId(input);
  }

  /**
   * Watches for a use that is no press or edit, such as a key, a drop or `evaluate`. Chrome knows that there was one.
   * @param {FieldIndex} index
   */
  watch(index) {
    const observer = new MutationObserver((records) => {
      if (this.#lastUse !== "nothing") return observer.disconnect();
      const set = records.filter(({ target }) => target instanceof Element && HiddenInputs.is(target));
      if (set.length === 0 || !navigator.userActivation.isActive) return;
      index.survey();
      this.expect(index.fields, "press", false);
      for (const { target, oldValue } of set.reverse()) {
        const seen = this.#seen.get(/** @type {HTMLInputElement} */ (target));
        if (seen) seen.first = oldValue ?? "";
      }
    });
    observer.observe(document, { subtree: true, attributeFilter: ["value"], attributeOldValue: true });
  }

  /**
   * Call before the page handles a use, so that what changes from here on is put down to it.
   * @param {Set<HTMLElement>} fields
   * @param {"press" | "edit"} use
   * @param {boolean} isSecret
   */
  expect(fields, use, isSecret) {
    this.look(fields);
    this.#lastUse = use;
    this.#secretEntered ||= isSecret;
  }

  /** @param {Set<HTMLElement>} fields */
  look(fields) {
    const used = this.#lastUse !== "nothing";
    /** @type {Set<Element | null> | undefined} */
    let oldForms;
    for (const input of fields) {
      if (!HiddenInputs.is(input)) continue;
      const { value, form } = input;
      const seen = this.#seen.get(input);
      if (seen?.last === value) continue;
      let first = used && seen ? seen.first : value;
      if (used && !seen && form) {
        // A picker may add an input to a form. One that comes with a new form is part of that.
        oldForms ??= new Set([...fields].filter((it) => this.#fields.has(it)).map((it) => it.closest("form")));
        if (oldForms.has(form)) first = "";
      }
      this.#seen.set(input, { first, last: value, byEdit: this.#lastUse === "edit", afterSecret: this.#secretEntered });
    }
    for (const field of fields) if (!HiddenInputs.is(field)) this.#fields.add(field);
  }

  /** @param {HTMLInputElement} input */
  firstValue(input) {
    return this.#seen.get(input)?.first ?? input.value;
  }

  /**
   * The value by which an input names its form's record. A press may have turned the form to another record.
   * @param {HTMLInputElement} input
   */
  namingValue(input) {
    const seen = this.#seen.get(input);
    const turned = seen?.first && !seen.byEdit && !seen.afterSecret;
    const names = turned && HiddenInputs.kindOf(HiddenInputs.nameOf(input), input.value) === "identifier";
    return names ? input.value : this.firstValue(input);
  }

  /**
   * @param {HTMLInputElement} input
   * @returns {"ignore" | "save" | "report"} What a capture does with it.
   */
  treatment(input) {
    const seen = this.#seen.get(input);
    if (!seen || seen.first === seen.last) return "ignore";
    const kind = HiddenInputs.kindOf(HiddenInputs.nameOf(input), input.value);
    if (kind === "token" && seen.first !== "") return "ignore";
    return !seen.afterSecret && (kind === "plain" || kind === "identifier") ? "save" : "report";
  }
}
