/**
 * @typedef {string | boolean | string[] | {html: string}} FieldValue
 * @typedef {object} FieldName What finds a field again in a new copy of its page.
 * @property {string} group What it has in common with the fields that only order tells it from.
 * @property {string} id
 * @property {number} nth Its place in the group.
 * @property {number} of The size of the group.
 * @property {FieldOwner} [owner]
 */

/** The form fields of a document and of its open shadow roots. Only what was added to the page is ever walked. */
class FieldIndex {
  static #FIELDS = "input, textarea, select, [contenteditable]";
  static #VALUELESS = ["submit", "reset", "button", "image"];
  /** In a large subtree these are not looked at for a shadow root, until an event comes out of one. */
  static #PLAIN = "div, span, p, a, b, i, em, strong, li, td, th, tr, br, img, option, code, svg, path, g";

  /** @type {Set<HTMLElement>} */
  fields = new Set();
  secrets = new SecretFields();
  /** Goes up whenever elements come or go. */
  version = 0;
  thorough = false;

  /** @type {WeakSet<Node>} */
  #roots = new WeakSet();
  /** @type {Set<ParentNode>} */
  #unwalked = new Set([document]);
  /**
   * One element for each custom tag that has no definition yet. Its upgrade may attach shadow roots unseen.
   * @type {Map<string, Element>}
   */
  #undefined = new Map();
  #surveyed = -1;
  #observer = new MutationObserver((records) => this.#note(records));
  #onRoot;

  /** @param {(root: ShadowRoot) => void} onRoot */
  constructor(onRoot) {
    this.#onRoot = onRoot;
    this.#observer.observe(document, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });
  }

  /** Brings `fields` up to date. */
  survey() {
    this.#note(this.#observer.takeRecords());
    for (const [tag, element] of this.#undefined) {
      if (!element.isConnected || element.matches(":defined")) {
        this.#undefined.delete(tag);
        this.rewalk();
      }
    }
    if (this.#surveyed === this.version) return;
    this.#surveyed = this.version;
    for (const field of this.fields) if (!field.isConnected) this.fields.delete(field);
    for (const node of this.#unwalked) if (node.isConnected) this.#walk(node);
    this.#unwalked.clear();
  }

  rewalk() {
    this.#unwalked = new Set([document]);
    this.version++;
  }

  /** @param {EventTarget[]} path The path of an event, which may lead through what no walk has found. */
  follow(path) {
    if (path.some((node) => node instanceof ShadowRoot && !this.#roots.has(node))) {
      this.survey();
      this.thorough ||= path.some((node) => node instanceof ShadowRoot && !this.#roots.has(node));
      if (this.thorough) this.rewalk();
    }
    const [target] = path;
    if (target instanceof HTMLElement && FieldIndex.isField(target)) this.#add(target);
  }

  /** @param {Element} element */
  static isField(element) {
    if (element instanceof HTMLInputElement) return !FieldIndex.#VALUELESS.includes(element.type);
    if (element instanceof HTMLTextAreaElement || element instanceof HTMLSelectElement) return true;
    return element instanceof HTMLElement && element.isContentEditable && !element.parentElement?.isContentEditable;
  }

  /**
   * @param {HTMLElement} field
   * @returns {FieldValue}
   */
  static valueOf(field) {
    if (field instanceof HTMLSelectElement) return Array.from(field.selectedOptions, (option) => option.value);
    if (field instanceof HTMLTextAreaElement) return field.value;
    if (!(field instanceof HTMLInputElement)) return { html: field.innerHTML };
    return FieldIndex.isToggle(field) ? field.checked : field.value;
  }

  /**
   * @param {FieldValue | undefined} a
   * @param {FieldValue | undefined} b
   */
  static same(a, b) {
    return a === b || (typeof a === "object" && JSON.stringify(a) === JSON.stringify(b));
  }

  /** @param {HTMLInputElement} input */
  static isToggle(input) {
    return input.type === "checkbox" || input.type === "radio";
  }

  /** @returns {Map<string, HTMLElement[]>} The fields by group, each group in the order of the page. */
  groups() {
    const groups = Map.groupBy(this.fields, FieldIndex.groupOf);
    // Comparing the positions of two rows walks those between them.
    const many = groups.values().some((members) => members.length > 50);
    const places = new Map(
      Array.from(many ? document.querySelectorAll(FieldIndex.#FIELDS) : [], (it, nth) => [it, nth]),
    );
    for (const members of groups.values()) {
      members.sort((a, b) => (places.get(a) ?? NaN) - (places.get(b) ?? NaN) || FieldIndex.#inPageOrder(a, b));
    }
    return groups;
  }

  /**
   * @param {Element} element
   * @returns {Element[]} Its shadow hosts, outermost first, and then itself.
   */
  static lineage(element) {
    const root = element.getRootNode();
    return root instanceof ShadowRoot ? [...FieldIndex.lineage(root.host), element] : [element];
  }

  /**
   * An id with a digit or a colon may be made up anew at each load.
   * @param {Element} element
   */
  static stableId(element) {
    const id = element.getAttribute("id") ?? "";
    return /[\d:]|^_r_/i.test(id) ? "" : id;
  }

  /** @param {HTMLElement} field */
  static groupOf(field) {
    const path = FieldIndex.lineage(field).map((element) => `${element.localName}#${FieldIndex.stableId(element)}`);
    const form = field.closest("form");
    const name = field.getAttribute("name") ?? "";
    const named = name || FieldIndex.stableId(field);
    const hint = named ? "" : (field.getAttribute("aria-label") ?? field.getAttribute("placeholder") ?? "");
    const kind = field instanceof HTMLInputElement ? [field.type, FieldIndex.isToggle(field) ? field.value : ""] : [];
    return [path.join(">"), form ? FieldIndex.stableId(form) : "", name, hint, ...kind].join("|").toWellFormed();
  }

  /**
   * @param {Element} a
   * @param {Element} b
   */
  static #inPageOrder(a, b) {
    const [first, second] = [FieldIndex.lineage(a), FieldIndex.lineage(b)];
    const fork = first.findIndex((element, depth) => element !== second[depth]);
    if (fork < 0) return 0;
    return first[fork].compareDocumentPosition(second[fork]) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1;
  }

  /** @param {MutationRecord[]} records */
  #note(records) {
    for (const { type, target, oldValue, addedNodes } of records) {
      if (type === "attributes") {
        if (!(target instanceof HTMLInputElement)) continue;
        if (oldValue?.toLowerCase() === "password") this.secrets.notePassword(target);
        if (!FieldIndex.isField(target)) this.fields.delete(target);
        this.#unwalked.add(target);
      } else if (!this.#unwalked.has(document)) {
        for (const node of addedNodes) if (node instanceof Element) this.#unwalked.add(node);
      }
      this.version++;
    }
    if (this.#unwalked.size > 1000) this.rewalk();
  }

  /** @param {ParentNode} top */
  #walk(top) {
    if (!(top instanceof Element) && !this.#roots.has(top)) {
      this.#roots.add(top);
      const watch = { subtree: true, childList: true, attributeFilter: ["type"], attributeOldValue: true };
      this.#observer.observe(top, watch);
      if (top instanceof ShadowRoot) this.#onRoot(top);
    }
    const own = top instanceof Element ? [top] : [];
    for (const element of [...own, ...top.querySelectorAll(FieldIndex.#FIELDS)]) {
      if (element instanceof HTMLElement && FieldIndex.isField(element)) this.#add(element);
    }
    let hosts = top.querySelectorAll("*");
    if (hosts.length > 3000 && !this.thorough) hosts = top.querySelectorAll(`:not(${FieldIndex.#PLAIN})`);
    for (const host of [...own, ...hosts]) {
      if (host.shadowRoot) this.#walk(host.shadowRoot);
      else if (host.localName.includes("-") && !this.#undefined.has(host.localName) && !host.matches(":defined")) {
        this.#undefined.set(host.localName, host);
      }
    }
  }

  /** @param {HTMLElement} field */
  #add(field) {
    if (field instanceof HTMLInputElement && field.type === "password") this.secrets.notePassword(field);
    this.fields.add(field);
  }
}
