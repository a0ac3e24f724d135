/** Puts saved form values and scroll positions into a new copy of their page, as the fields appear. */
class PageReplay {
  /** A page may undo a value once or twice while it starts. One that goes on refusing it has the last word. */
  static #MAX_TRIES = 3;
  static #RETRY_MS = 40;
  /** By then a page has shown what it is about, and a text that is still missing was only a passing message. */
  static #SETTLED_MS = 1000;

  #recorder;
  /** @type {{saved: SavedField, tries: number, field?: HTMLElement}[]} */
  #fields = [];
  /** @type {SavedScroll[]} */
  #scrolls = [];
  #address = "";
  #settledAt = Infinity;
  #lastWrite = performance.now();
  #stop = new AbortController();

  /** @param {PageRecorder} recorder */
  constructor(recorder) {
    this.#recorder = recorder;
    const options = { capture: true, signal: this.#stop.signal };
    // From the first real input on, the page is its user's.
    for (const type of ["pointerdown", "keydown", "beforeinput", "wheel"]) {
      addEventListener(type, (event) => event.isTrusted && !this.#recorder.replaying && this.#stop.abort(), options);
    }
    addEventListener("input", (event) => this.#yieldField(event.composedPath()[0]), options);
    addEventListener("submit", (event) => this.#refuse(event, true), options);
    /** @type {EventTarget | undefined} */
    const navigation = Reflect.get(window, "navigation");
    navigation?.addEventListener("navigate", (event) => {
      const source = Reflect.get(event, "sourceElement");
      const submits = Reflect.get(event, "formData") !== null || source instanceof HTMLFormElement;
      if (!Reflect.get(event, "destination").sameDocument) this.#refuse(event, submits);
    });
  }

  /**
   * Tries until all is in place or the time is up.
   * @param {PageState} state
   * @param {number} patienceMs
   * @returns {Promise<{missing: number[], scrolled: boolean}>} `missing` has the indexes of the fields left over.
   */
  async settle({ fields = [], scrolls = [] }, patienceMs) {
    this.#fields = fields.map((saved) => ({ saved, tries: 0 }));
    this.#scrolls = scrolls;
    this.#address = location.pathname;
    this.#settledAt = performance.now() + PageReplay.#SETTLED_MS;
    const deadline = performance.now() + patienceMs;
    for (;;) {
      const wrote = await this.#pass(true);
      if (wrote && !this.#stopped()) continue;
      const missing = this.#fields.flatMap((entry, index) => (PageReplay.#holds(entry) ? [] : [index]));
      const hopeful = missing
        .map((index) => this.#fields[index])
        .some(({ saved, tries }) => !saved.overdue && tries < PageReplay.#MAX_TRIES);
      const scrolled = this.#scrolls.length === 0;
      if ((scrolled && !hopeful) || this.#stopped() || performance.now() >= deadline) return { missing, scrolled };
      await new Promise((resolve) => setTimeout(resolve, PageReplay.#RETRY_MS));
    }
  }

  /**
   * Goes on in the background, for fields that mount later still or are mounted anew. A value that the page
   * changes, as it may when it hydrates, is put back only while no user or action can be the cause.
   * @param {number} quietMs How long to watch after the last write.
   * @param {number} patienceMs How long to wait for a field that has not appeared.
   */
  async linger(quietMs, patienceMs) {
    const deadline = performance.now() + patienceMs;
    this.#scrolls = [];
    const waiting = () => this.#fields.some(({ field }) => !field) && performance.now() < deadline;
    while (waiting() || performance.now() < this.#lastWrite + quietMs) {
      await new Promise((resolve) => setTimeout(resolve, PageReplay.#RETRY_MS * 2));
      if (this.#stopped()) this.#fields = [];
      else await this.#pass(!navigator.userActivation.hasBeenActive);
    }
    this.#stop.abort();
  }

  /** @param {EventTarget} target A field that is being changed. If not by the replay, the change stands. */
  #yieldField(target) {
    const entry = this.#recorder.replaying ? undefined : this.#fields.find(({ field }) => field === target);
    if (entry) entry.tries = PageReplay.#MAX_TRIES;
  }

  #stopped() {
    return this.#stop.signal.aborted || location.pathname !== this.#address;
  }

  /**
   * Chrome does not say which script submitted a form. Soon after a value, and with no user about, it was the value.
   * @param {Event} event
   * @param {boolean} submits
   */
  #refuse(event, submits) {
    const unprompted = submits && !this.#stop.signal.aborted && !navigator.userActivation.hasBeenActive;
    if (!this.#recorder.replaying && !(unprompted && this.#fields.some(({ tries }) => tries > 0))) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  /** @param {{saved: SavedField, field?: HTMLElement}} entry */
  static #holds({ saved, field }) {
    if (!field?.isConnected) return false;
    // An editor rewrites its markup as it likes.
    return field.isContentEditable || FieldIndex.same(FieldIndex.valueOf(field), saved.value);
  }

  /**
   * @param {boolean} insist Whether to write again a value that the page has changed.
   * @returns {Promise<boolean>} Whether anything was written.
   */
  async #pass(insist) {
    const { index, hidden } = this.#recorder;
    const open = this.#fields.filter(
      (entry) => entry.tries < PageReplay.#MAX_TRIES && !(insist ? PageReplay.#holds(entry) : entry.field?.isConnected),
    );
    let wrote = false;
    if (open.length > 0) {
      if (insist && open.some(({ saved }) => saved.group.split("|")[0].includes(">"))) {
        index.thorough = true;
        index.rewalk();
      }
      index.survey();
      hidden.look(index.fields);
      const owners = new FieldOwners(index, hidden);
      const settled = performance.now() >= this.#settledAt;
      const found = open.map((entry) => ({ entry, field: owners.find(entry.saved, settled) }));
      for (const { entry, field } of found) {
        if (this.#stopped() || !field?.isConnected || !PageReplay.#accepts(field, entry.saved.value)) continue;
        entry.field = field;
        entry.tries++;
        wrote = true;
        await this.#write(field, entry.saved);
      }
    }
    if (!this.#stopped()) this.#scrolls = this.#scrolls.filter((scroll) => !this.#scroll(scroll));
    return wrote;
  }

  /**
   * @param {HTMLElement} field
   * @param {FieldValue} value
   */
  static #accepts(field, value) {
    // What the page has put in a hidden input may be newer, or name another record.
    if (HiddenInputs.is(field)) return field.value === "" || field.value === value;
    if (!(field instanceof HTMLSelectElement)) return true;
    const offered = new Set(Array.from(field.options, (option) => option.value));
    return Array.isArray(value) && value.every((choice) => offered.has(choice));
  }

  /**
   * @param {HTMLElement} field
   * @param {SavedField} saved
   */
  async #write(field, { value, caret }) {
    this.#recorder.keep(field);
    this.#recorder.replaying = true;
    this.#lastWrite = performance.now();
    try {
      if (!FieldIndex.same(FieldIndex.valueOf(field), value)) droverReplaysField(field, value);
      if (caret) field.focus({ preventScroll: true });
      if (caret?.length && (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) {
        field.setSelectionRange(caret[0], caret[1]);
      }
      // The app renders in a later task, and `form.submit()` navigates in one.
      await new Promise((resolve) => {
        const { port1, port2 } = new MessageChannel();
        port1.onmessage = resolve;
        port2.postMessage(null);
      });
    } finally {
      this.#recorder.replaying = false;
    }
  }

  /**
   * @param {SavedScroll} scroll
   * @returns {boolean} Whether the position was reached.
   */
  #scroll({ path, to: [left, top] }) {
    /** @type {Element | null | undefined} */
    let element = document.scrollingElement;
    for (const [depth, selector] of path.entries()) {
      element = (depth === 0 ? document : element?.shadowRoot)?.querySelector(selector);
    }
    if (!element) return false;
    if (path.length > 0) this.#recorder.keepScroll(element);
    element.scrollTo({ left, top, behavior: "instant" });
    return Math.abs(element.scrollLeft - left) < 2 && Math.abs(element.scrollTop - top) < 2;
  }
}

/**
 * Sets a value with the events that an app listens for. guard.rs knows this function by name: a request with it in
 * its stack was caused by the restore.
 * @param {HTMLElement} field
 * @param {FieldValue} value
 */
function droverReplaysField(field, value) {
  if (field instanceof HTMLInputElement && typeof value === "boolean") {
    if (!field.disabled) return field.click();
    field.checked = value;
  } else if (field instanceof HTMLSelectElement && Array.isArray(value)) {
    for (const option of field.options) option.selected = value.includes(option.value);
  } else if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
    field.value = String(value);
  } else if (typeof value === "object" && "html" in value) {
    // `setHTML` drops whatever could run. A Chrome without it gets the text alone.
    const setHtml = Reflect.get(field, "setHTML");
    if (setHtml) setHtml.call(field, value.html, { sanitizer: { removeElements: [] } });
    else field.textContent = new DOMParser().parseFromString(value.html, "text/html").body.textContent;
  }
  field.dispatchEvent(new InputEvent("input", { bubbles: true, composed: true, inputType: "insertReplacementText" }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}
