/**
 * @typedef {FieldName & {value: FieldValue, caret?: number[], overdue?: boolean}} SavedField
 * `caret` marks the field with the focus, and `overdue` one that an earlier restore waited for in vain.
 * @typedef {{path: string[], to: [number, number]}} SavedScroll One selector a shadow root; none for the window.
 * @typedef {object} PageState
 * @property {SavedField[]} fields
 * @property {SavedScroll[]} scrolls
 * @property {string[]} unsaved The kinds of field whose values are left out.
 * @property {string} [historyState] `history.state` as JSON.
 * @property {boolean} edited Somebody has typed or chosen something in this document.
 */

/** Watches one document from an isolated world, and tells the worker what changed since it last asked. */
class PageRecorder {
  document = document;
  index = new FieldIndex((root) => this.#listen(root));
  hidden = new HiddenInputs();
  /** A saved value is being put back. Chrome marks some of the events that follow as a user's. */
  replaying = false;

  #local = new StorageMirror("localStorage");
  #session = new StorageMirror("sessionStorage");
  /** @type {WeakMap<Element, FieldValue>} */
  #values = new WeakMap();
  /**
   * Fields that somebody changed. Comparing with the default would not do: React keeps it equal to the value.
   * @type {WeakSet<Element>}
   */
  #changed = new WeakSet();
  /**
   * The text of a field's row before the page answered its first edit, as with a total or a warning.
   * @type {WeakMap<Element, string | undefined>}
   */
  #firstTexts = new WeakMap();
  /** @type {FieldOwners | undefined} One survey serves all the edits of a replay or of a "select all". */
  #beforeEdits;
  /** @type {PageWording | undefined} What the page said before the edits since the last press on something else. */
  #wording;
  /** @type {Set<string>} */
  #echoes = new Set();
  /** @type {WeakMap<Element, PageWording>} What it said when each draft began. */
  #drafts = new WeakMap();
  /** @type {Set<Element>} */
  #scrollers = new Set();
  #edited = false;
  #closedRoot = false;
  /** @type {{version: number, focus: string, fields: SavedField[], unsaved: string[]}} */
  #form = { version: -1, focus: "", fields: [], unsaved: [] };
  /** @type {{state: unknown, json?: string}} */
  #history = { state: null };
  #sent = "";
  /** @type {SavedField[]} */
  #sentFields = [];

  constructor() {
    this.#listen(window);
    this.hidden.watch(this.index);
    if (window === top) Reflect.get(globalThis, "droverTell")?.("recording");
  }

  /**
   * @param {[StorageDigest, StorageDigest] | null} known The worker's localStorage and sessionStorage, if it asks.
   * @param {boolean} hasPage Whether the worker still has the last `page` that it was sent.
   * @returns {object} What differs. `page` is there only if it changed.
   */
  read(known, hasPage) {
    deliverCookies();
    // `document.open()` removes listeners.
    this.#listen(window);
    const { fields, unsaved } = this.#readForm();
    const rest = { scrolls: this.#readScrolls(), unsaved, historyState: this.#readHistory(), edited: this.#edited };
    const text = JSON.stringify(rest);
    const same = hasPage && text === this.#sent && fields === this.#sentFields;
    [this.#sent, this.#sentFields] = [text, fields];
    return {
      local: known ? this.#local.read(known[0]) : undefined,
      session: known ? this.#session.read(known[1]) : undefined,
      page: same ? undefined : { fields, ...rest },
    };
  }

  /** @param {HTMLElement} field One whose new value the page has yet to hear of. */
  keep(field) {
    const { index, hidden } = this;
    index.survey();
    hidden.expect(index.fields, "edit", index.secrets.has(field));
    if (!this.#firstTexts.has(field)) {
      this.#beforeEdits ??= new FieldOwners(index, hidden);
      this.#firstTexts.set(field, this.#beforeEdits.rowText(field));
    }
    this.#changed.add(field);
    if (PageWording.decides(field)) this.#wordingOf(field);
    this.#form.version = -1;
  }

  /** @param {HTMLElement} field */
  #wordingOf(field) {
    const wording = this.#drafts.get(field) ?? (this.#wording ??= this.#readWording());
    this.#drafts.set(field, wording);
    return wording;
  }

  #readWording() {
    return new PageWording((input) => !this.#changed.has(input) && !this.index.secrets.has(input), this.#echoes);
  }

  /** @param {Element} element */
  keepScroll(element) {
    if (this.#scrollers.size < 100) this.#scrollers.add(element);
  }

  /** @param {EventTarget} root */
  #listen(root) {
    root.addEventListener("scroll", this.#onScroll, { capture: true, passive: true });
    root.addEventListener("change", this.#onEdit, true);
    if (root !== window) return;
    root.addEventListener("input", this.#onEdit, true);
    root.addEventListener("beforeinput", this.#onTyping, true);
    for (const type of ["focusin", "pointerdown", "click"]) root.addEventListener(type, this.#onUse, true);
  }

  /** @param {Event} event */
  #onScroll = ({ target }) => {
    if (target instanceof Element) this.keepScroll(target);
  };

  /**
   * Runs before the page's own handlers, so it sees a password input before a "show" button replaces it.
   * @param {Event} event
   */
  #onUse = (event) => {
    this.index.follow(event.composedPath());
    this.index.survey();
    this.index.secrets.remember();
    if (event.type !== "click") this.#beforeEdits = undefined;
    if (event.type === "focusin") return;
    this.hidden.expect(this.index.fields, "press", false);
    // A press on anything but a field may turn the page to another record.
    const isField = (/** @type {EventTarget} */ it) =>
      it instanceof HTMLLabelElement || (it instanceof Element && FieldIndex.isField(it));
    if (!this.#wording || event.composedPath().some(isField)) return;
    this.#echoes = this.#echoes.union(this.#readWording().textsSince(this.#wording));
    this.#wording = undefined;
  };

  /**
   * Typing into an empty field begins a new draft.
   * @param {Event} event
   */
  #onTyping = (event) => {
    const [field] = event.composedPath();
    if (field instanceof HTMLElement && !(Reflect.get(field, "value") ?? field.textContent)) this.#drafts.delete(field);
  };

  /** @param {Event} event */
  #onEdit = (event) => {
    const path = event.composedPath();
    const [target] = path;
    if (!(target instanceof Element)) return;
    this.index.follow(path);
    this.index.secrets.remember();
    this.#edited ||= event.isTrusted && !this.replaying;
    if (target instanceof HTMLElement && FieldIndex.isField(target)) this.keep(target);
    else if (event.isTrusted && !target.shadowRoot && !target.matches(":read-write")) this.#closedRoot = true;
  };

  #readForm() {
    const { index } = this;
    index.survey();
    this.hidden.look(index.fields);
    this.#beforeEdits = undefined;
    let stale = false;
    for (const field of index.fields) {
      // Serialising an editor that nobody has touched could take longer than all the rest.
      if (field.isContentEditable && !this.#changed.has(field)) continue;
      const value = FieldIndex.valueOf(field);
      const before = this.#values.get(field);
      if (FieldIndex.same(value, before)) continue;
      this.#values.set(field, value);
      if (value === "") this.#firstTexts.delete(field);
      if (before !== undefined || HiddenInputs.is(field) || PageRecorder.#differsFromMarkup(field))
        this.#changed.add(field);
      stale ||= this.#changed.has(field);
    }
    const { field: focused, caret } = PageRecorder.#focus();
    const focus = focused && this.#changed.has(focused) ? `${focused.id} ${focused.getAttribute("name")} ${caret}` : "";
    const kept = this.#form.fields.length + this.#form.unsaved.length > 0 || this.#form.version < 0;
    if (stale || focus !== this.#form.focus || (kept && this.#form.version !== index.version)) {
      const { fields, unsaved } = this.#describeForm(focused, caret);
      const same = JSON.stringify(fields) === JSON.stringify(this.#form.fields);
      this.#form = { version: index.version, focus, fields: same ? this.#form.fields : fields, unsaved };
    }
    return { fields: this.#form.fields, unsaved: [...this.#form.unsaved, ...(this.#closedRoot ? ["closedRoot"] : [])] };
  }

  /**
   * @param {Element | null} focused
   * @param {number[]} caret
   */
  #describeForm(focused, caret) {
    /** @type {SavedField[]} */
    const fields = [];
    /** @type {Set<string>} */
    const unsaved = new Set();
    /** @param {HTMLElement} field */
    const isChanged = (field) =>
      HiddenInputs.is(field) ? this.hidden.treatment(field) !== "ignore" : this.#changed.has(field);
    /** @param {HTMLElement} field */
    const isUntouched = (field) => !isChanged(field) && !this.index.secrets.has(field);
    if (!this.index.fields.values().some(isChanged)) return { fields, unsaved: [] };
    const owners = new FieldOwners(this.index, this.hidden);
    for (const [group, members] of owners.groups) {
      members.forEach((field, nth) => {
        if (!isChanged(field)) return;
        const value = FieldIndex.valueOf(field);
        const isFile = field instanceof HTMLInputElement && field.type === "file";
        if (isFile || this.index.secrets.has(field)) {
          if (value !== "") unsaved.add(isFile ? "file" : "sensitive");
        } else if (HiddenInputs.is(field) && this.hidden.treatment(field) === "report") {
          unsaved.add("hidden");
        } else if (value !== false || !field.matches("[type=radio i]")) {
          const name = { group, id: field.id.toWellFormed(), nth, of: members.length };
          const owner = owners.describe(group, nth, this.#firstTexts.get(field), isUntouched, () =>
            this.#wordingOf(field),
          );
          fields.push({ ...name, owner, value, caret: field === focused ? caret : undefined });
        }
      });
    }
    return { fields, unsaved: [...unsaved].sort() };
  }

  /** @param {HTMLElement} field */
  static #differsFromMarkup(field) {
    if (field instanceof HTMLSelectElement) {
      const options = Array.from(field.options);
      const implied = field.multiple || field.size > 1 ? undefined : options.find((option) => !option.disabled);
      const fallback = options.some((option) => option.defaultSelected) ? undefined : implied;
      return options.some((option) => option.selected !== (option.defaultSelected || option === fallback));
    }
    if (field instanceof HTMLTextAreaElement) return field.value !== field.defaultValue;
    if (!(field instanceof HTMLInputElement)) return false;
    if (FieldIndex.isToggle(field)) return field.checked !== field.defaultChecked;
    if (field.value === field.defaultValue) return false;
    // A range or a colour has a value even where the markup gives none.
    const fresh = document.createElement("input");
    for (const name of ["min", "max", "step", "type", "value"]) {
      const value = field.getAttribute(name);
      if (value !== null) fresh.setAttribute(name, value);
    }
    return field.value !== fresh.value;
  }

  static #focus() {
    let field = document.activeElement;
    while (field?.shadowRoot?.activeElement) field = field.shadowRoot.activeElement;
    const text = field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement ? field : null;
    return { field, caret: text?.selectionStart == null ? [] : [text.selectionStart, text.selectionEnd ?? 0] };
  }

  #readScrolls() {
    /** @type {SavedScroll[]} */
    const scrolls = [{ path: [], to: [scrollX, scrollY] }];
    for (const element of this.#scrollers) {
      if (!element.isConnected) this.#scrollers.delete(element);
      else if (!(element instanceof HTMLInputElement)) {
        const path = FieldIndex.lineage(element).map(PageRecorder.#selector);
        scrolls.push({ path, to: [element.scrollLeft, element.scrollTop] });
      }
    }
    return scrolls.filter(({ to }) => to[0] !== 0 || to[1] !== 0);
  }

  /**
   * @param {Element} element
   * @returns {string} A selector for it within its own root.
   */
  static #selector(element) {
    const id = FieldIndex.stableId(element).toWellFormed();
    if (id) return `#${CSS.escape(id)}`;
    const tag = CSS.escape(element.localName);
    let nth = 1;
    for (let other = element.previousElementSibling; other; other = other.previousElementSibling) {
      if (other.localName === element.localName) nth++;
    }
    const step = `${tag}:nth-of-type(${nth})`;
    return element.parentElement ? `${PageRecorder.#selector(element.parentElement)}>${step}` : `${step}:not(* *)`;
  }

  /** A state that JSON would change, such as one with a Map or a Date, is left out whole. */
  #readHistory() {
    const state = window === top ? history.state : null;
    if (state === this.#history.state) return this.#history.json;
    this.#history = { state };
    /** @type {(this: Record<string, unknown>, key: string, value: unknown) => unknown} */
    const plainOnly = function (key, value) {
      const original = this[key];
      const isObject = typeof original === "object" && original !== null && !Array.isArray(original);
      if (isObject && Object.getPrototypeOf(original) !== Object.prototype) throw new TypeError("not plain");
      return value;
    };
    try {
      this.#history.json = state === null ? undefined : JSON.stringify(state, plainOnly);
    } catch {
      this.#history.json = undefined;
    }
    return this.#history.json;
  }
}
