/**
 * @typedef {{place: string, text: string, isHeading: boolean}} PageLine `place` is a digest of the tags around it.
 * @typedef {[place: string, count: number, ...texts: string[]]} PlaceTexts How many lines a place had, and some of them.
 */

/** What a page says at one moment. That is all there is to know its record by, if no address or field names it. */
class PageWording {
  static NO_TEXT = "script, style, textarea, select, time, output, [contenteditable]";
  /** What is the same for each record, or differs for the same one. */
  static #FURNITURE = `nav, aside, footer, search, noscript, [aria-live], .alert, .flash, .toast, ${[
    ..."navigation complementary contentinfo search alert status timer log".split(" "),
  ].map((role) => `[role=${role}]`)}`;
  static #AGE = /\b(\d+|an?) ?(s|m|h|d|sec|second|min|minute|hour|day)s? ago\b|\bjust now\b/gi;
  static #CLOCK = /(\d{4}-\d\d-\d\dT)?\d\d?:\d\d(:[\d.]+)?( ?[ap]m\b)?|\b1\d{12}\b|\b0\.\d{8,}/gi;
  static #ID = /^(\d+|[a-z]+[-_]\d+|(?=.*\d)[\w-]{16,})$/i;
  static #MAX_NODES = 50_000;

  /** @type {PageLine[]} */
  lines = [];
  /** @type {Map<string, number>} */
  #counts = new Map();
  /** @type {Map<Element | null, number>} How many lines come before the first field of each form. */
  #starts = new Map();
  /** @type {Set<string>} */
  #texts;
  /** @type {Map<Element | null | undefined, PlaceTexts[]>} */
  #chosen = new Map();
  /** @type {Set<string>} Texts that came in answer to edits, such as a count of letters. */
  #echoes;
  #left = PageWording.#MAX_NODES;

  /**
   * @param {(input: HTMLInputElement) => boolean} isUntouched Such an input's value is part of what the page says.
   * @param {Set<string>} echoes
   */
  constructor(isUntouched, echoes = new Set()) {
    this.#echoes = echoes;
    if (document.body) this.#read(document.body, "", false, isUntouched);
    this.#texts = new Set(this.lines.map(({ text }) => text));
  }

  /**
   * Whether nothing but the page's text can tell which record a field is for.
   * @param {HTMLElement} field
   */
  static decides(field) {
    if (field.closest(`${PageWording.#FURNITURE}, [type=search i]`)) return false;
    const route = /^#!?\//.test(location.hash) ? location.hash : location.pathname;
    const last = route.replace(/\?.*|(\/(edit|reply|new|comments?))*\/?$/g, "").replace(/.*\//, "");
    return !PageWording.#ID.test(last) && ![...new URLSearchParams(location.search)].some(PageWording.names);
  }

  /** @param {[string, string]} pair A name and a value. Who is signed in says nothing of the record. */
  static names([name, value]) {
    const words = wordsOfName(name);
    const isRecord = HiddenInputs.isIdentifier(words) && !/\b(user|account|org\w*|tenant|site|form)\b/.test(words);
    return isRecord && value !== "" && HiddenInputs.kindOf(name, value) === "identifier";
  }

  /** @param {string} text */
  static withoutAges(text) {
    return text.replace(PageWording.#AGE, "").trim();
  }

  /** @param {string} text FNV-1a. `crypto.subtle` is asynchronous, and missing from pages on plain HTTP. */
  static digest(text) {
    let hash = 0x811c9dc5;
    for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
    return (hash >>> 0).toString(36);
  }

  /**
   * The headings, and the lines around the start of a form.
   * @param {Element | null | undefined} form Null for the fields in no form. Undefined for the headings alone.
   */
  near(form) {
    let chosen = this.#chosen.get(form);
    if (chosen) return chosen;
    const start = form === undefined ? undefined : this.#starts.get(form);
    /** @type {(lines: PageLine[], before: number, after: number) => PageLine[]} */
    const around = (lines, before, after) => {
      const at = lines.filter((line) => early.has(line)).length;
      return lines.slice(Math.max(0, at - before), at + after);
    };
    const early = new Set(this.lines.slice(0, start ?? 0));
    const own = this.lines.filter(({ text }) => !this.#echoes.has(text));
    const headings = own.filter(({ isHeading }) => isHeading);
    const lines = [
      ...headings.slice(0, 3),
      ...around(headings, 4, 1),
      ...(start === undefined ? [] : around(own, 24, 12)),
    ];
    chosen = Array.from(Map.groupBy(new Set(lines), ({ place }) => place)).map(([place, lines]) => [
      place,
      this.#counts.get(place) ?? 0,
      ...lines.map(({ text }) => text),
    ]);
    this.#chosen.set(form, chosen);
    return chosen;
  }

  /**
   * @param {PlaceTexts[]} saved
   * @returns {"same" | "less" | "other"} With `less`, some lines are gone or still to come, and none took their place.
   */
  compare(saved) {
    let less = false;
    for (const [place, count, ...texts] of saved) {
      const missing = texts.filter((text) => !this.#texts.has(text)).length;
      if (missing > Math.max(0, count - (this.#counts.get(place) ?? 0))) return "other";
      less ||= missing > 0;
    }
    return less ? "less" : "same";
  }

  /** @param {PageWording} earlier */
  textsSince(earlier) {
    return this.#texts.difference(earlier.#texts);
  }

  /**
   * @param {ParentNode} parent
   * @param {string} place
   * @param {boolean} isHeading
   * @param {(input: HTMLInputElement) => boolean} isUntouched
   */
  #read(parent, place, isHeading, isUntouched) {
    for (let node = parent.firstChild; node && this.#left-- > 0; node = node.nextSibling) {
      if (node instanceof Text) this.#add(place, node.data, isHeading);
      if (!(node instanceof HTMLElement)) continue;
      if (FieldIndex.isField(node) && !HiddenInputs.is(node)) {
        const form = Reflect.get(node, "form") ?? node.closest("form");
        if (!this.#starts.has(form)) this.#starts.set(form, this.lines.length);
      }
      if (node instanceof HTMLInputElement && /^(text|email|tel|url)$/.test(node.type) && isUntouched(node)) {
        this.#add(PageWording.digest(`${place}>input ${node.name}`), node.value, false);
      }
      if ((!node.firstChild && !node.shadowRoot) || node.matches(PageWording.#SKIPPED)) continue;
      const inner = PageWording.digest(`${place}>${node.localName}`);
      const heading = isHeading || /^(h[1-4]|legend|caption)$/.test(node.localName);
      for (const root of node.shadowRoot ? [node.shadowRoot, node] : [node])
        this.#read(root, inner, heading, isUntouched);
    }
  }

  static #SKIPPED = `${this.NO_TEXT}, ${this.#FURNITURE}`;

  /**
   * @param {string} place
   * @param {string} raw
   * @param {boolean} isHeading
   */
  #add(place, raw, isHeading) {
    if (!/\S/.test(raw)) return;
    const text = PageWording.withoutAges(raw.slice(0, 500).replace(/\s+/g, " ").replace(PageWording.#CLOCK, ""));
    this.lines.push({ place, text: PageWording.digest(text), isHeading });
    this.#counts.set(place, (this.#counts.get(place) ?? 0) + 1);
  }
}
