/**
 * @typedef {object} FieldOwner The record that a field belongs to. Each string is a digest, so no token is stored.
 * @property {string[]} keys The form's action and identifying hidden inputs.
 * @property {string[]} hints Values that may name the record, or may be new at each load.
 * @property {string} headings The page's. They decide where the hints have changed.
 * @property {string[]} texts Its row's text, before the first edit and now. None if it is in no row.
 * @property {string[]} values Those of the untouched fields in its row.
 * @property {PlaceTexts[]} [wording] What the page said, if no address or hidden input names the record.
 * @property {boolean} keyed The keys alone tell it from the other rows.
 * @property {number} nth Its place among the fields that all this does not tell it from.
 * @property {number} of How many those are.
 *
 * @typedef {{keys: string[], hints: string[], all: Set<string>, named: boolean}} OwnerMarks
 * `all` is what saved marks are sought in. `named`: one of the keys is surely the id of a record.
 * @typedef {object} OwnerRow
 * @property {HTMLElement} field
 * @property {HTMLElement[]} neighbours The row's fields that are not hidden.
 * @property {OwnerMarks[]} marks The row's own, and its form's.
 * @property {string[]} texts The row's text. For a lone field, that of everything around it which may be its row.
 * @property {boolean} inRow
 */

/** Says whose each field is, as the page stands now, and finds the same record's field in a new copy of the page. */
class FieldOwners {
  static #ROWS = "tr, li, [role=row], [role=listitem]";
  static #MAX_ROW_TEXT = 2000;
  static #MAX_MARKS = 32;

  groups;
  #index;
  #hidden;
  /** @type {Map<string, OwnerRows>} */
  #rows = new Map();
  /** @type {Map<Element | null, OwnerMarks>} */
  #wholeForms = new Map();
  /** @type {string | undefined} */
  #headings;
  /** @type {PageWording | undefined} */
  #wording;

  /**
   * @param {FieldIndex} index
   * @param {HiddenInputs} hidden
   */
  constructor(index, hidden) {
    this.#index = index;
    this.#hidden = hidden;
    this.groups = index.groups();
  }

  /** @param {HTMLElement} field */
  rowText(field) {
    const row = this.#rowsOf(FieldIndex.groupOf(field)).byField.get(field);
    return row?.inRow ? row.texts[0] : undefined;
  }

  /**
   * @param {string} group
   * @param {number} nth
   * @param {string | undefined} firstText
   * @param {(field: HTMLElement) => boolean} isUntouched
   * @param {() => PageWording} wording As it was when the field was first edited.
   * @returns {FieldOwner}
   */
  describe(group, nth, firstText, isUntouched, wording) {
    const rows = this.#rowsOf(group);
    const row = rows.all[nth];
    /** @param {string[]} marks */
    const few = (marks) => marks.slice(0, FieldOwners.#MAX_MARKS);
    const keys = few(row.marks.flatMap((marks) => marks.keys));
    const hints = few(row.marks.flatMap((marks) => marks.hints));
    const owner = {
      keys,
      hints,
      headings: hints.length > 0 ? this.#pageHeadings() : "",
      texts: row.inRow ? [...new Set([firstText ?? row.texts[0], row.texts[0]])] : [],
      values: few(row.neighbours.filter(isUntouched).flatMap(OwnerRows.valueMark)),
      keyed: rows.all.length > 1 && rows.having(keys).length === 1,
    };
    const twins = this.#matching(rows, owner);
    const named = owner.keyed || row.marks.some(({ named }) => named) || !PageWording.decides(row.field);
    // The text around a row is that of other rows, which come and go.
    const said = named ? undefined : wording().near(row.inRow ? undefined : FieldOwners.#formOf(row.field));
    return { ...owner, wording: said, nth: rows.placeIn(row, twins), of: twins.length };
  }

  /**
   * @param {SavedField} saved
   * @param {boolean} settled The page has had its time to show what it is about.
   * @returns {HTMLElement | undefined} Nothing, rather than a field that may be another record's.
   */
  find(saved, settled) {
    const { group, id, owner } = saved;
    const rows = this.#rowsOf(group);
    if (owner?.wording?.length && rows.all.length > 0) {
      const likeness = (this.#wording ??= new PageWording(() => true)).compare(owner.wording);
      if (likeness === "other" || (likeness === "less" && !settled)) return undefined;
    }
    const found = owner ? this.#matching(rows, owner) : rows.all;
    const withId = (id ? (rows.byId.get(id) ?? []) : []).values().filter((row) => rows.placeIn(row, found) >= 0);
    const [first, second] = withId;
    if (first && !second) return first.field;
    const { nth, of } = owner ?? saved;
    return found.length === of ? found[nth]?.field : undefined;
  }

  /**
   * @param {OwnerRows} rows
   * @param {Omit<FieldOwner, "nth" | "of">} owner
   */
  #matching(rows, { keys, hints, headings, texts, values, keyed }) {
    const hinted = [...keys, ...hints];
    const marks = rows.having(hinted).length === 0 && headings === this.#pageHeadings() ? keys : hinted;
    const found = rows.having(marks);
    // A row's text may change, unless it has gone to another row: then the key was only a position.
    const hasMoved = () => rows.having(marks, texts).length === 0 && rows.having([], texts).length > 0;
    return keyed && found.length === 1 && !hasMoved() ? found : rows.having(marks, texts, values);
  }

  /** @param {string} group */
  #rowsOf(group) {
    const rows = this.#rows.get(group) ?? new OwnerRows(this.#survey(this.groups.get(group) ?? []));
    this.#rows.set(group, rows);
    return rows;
  }

  /**
   * @param {HTMLElement[]} members
   * @returns {OwnerRow[]}
   */
  #survey(members) {
    if (members.length === 1) return [this.#loneRow(members[0])];
    // A row is the most of the page around a field that has no other field of its group.
    const holders = Map.groupBy(members.flatMap(FieldOwners.#around), (element) => element);
    const boxes = members.map(
      (field) =>
        FieldOwners.#around(field).findLast((it) => holders.get(it)?.length === 1 && FieldOwners.#isSmall(it)) ?? field,
    );
    const isBox = new Set(boxes);
    const inside = Map.groupBy(this.#index.fields, (field) => FieldOwners.#around(field).find((it) => isBox.has(it)));
    const shared = Map.groupBy(inside.get(undefined) ?? [], FieldOwners.#formOf);
    const forms = new Set(members.map(FieldOwners.#formOf));
    const formMarks = new Map([...forms].map((form) => [form, this.#marks(shared.get(form) ?? [], form, !form)]));
    return members.map((field, nth) => {
      const own = inside.get(boxes[nth]) ?? [];
      let text = FieldOwners.#textOf(boxes[nth]);
      // Rows with no element of their own: the text that leads up to the field.
      for (let node = boxes[nth].previousSibling; node && !text; node = node.previousSibling) {
        if (node instanceof Element && holders.has(node)) break;
        text = FieldOwners.#textOf(node);
      }
      const ofForm = formMarks.get(FieldOwners.#formOf(field)) ?? [];
      return {
        field,
        neighbours: own.filter((other) => !HiddenInputs.is(other)),
        marks: [this.#marks(own, null, false)].concat(ofForm),
        texts: [PageWording.digest(text)],
        inRow: true,
      };
    });
  }

  /**
   * @param {HTMLElement} field
   * @returns {OwnerRow}
   */
  #loneRow(field) {
    const form = FieldOwners.#formOf(field);
    /** @param {HTMLElement} other */
    const inForm = (other) => FieldOwners.#formOf(other) === form;
    const whole = this.#wholeForms.get(form) ?? this.#marks([...this.#index.fields].filter(inForm), form, !form);
    this.#wholeForms.set(form, whole);
    const around = FieldOwners.#around(field);
    const listed = around.find((element) => element.matches(FieldOwners.#ROWS));
    const box = listed && FieldOwners.#isSmall(listed) ? listed : undefined;
    const own = Array.from(box?.querySelectorAll("input") ?? []);
    /** @type {string[] | undefined} */
    let texts;
    /** @param {Element} element */
    const read = (element) => PageWording.digest(FieldOwners.#textOf(element));
    return {
      field,
      neighbours: [],
      marks: [this.#marks(own, null, false), whole],
      inRow: box !== undefined,
      get texts() {
        return (texts ??= (box ? [box] : around.filter(FieldOwners.#isSmall)).map(read));
      },
    };
  }

  /**
   * @param {HTMLElement[]} fields
   * @param {Element | null} form The one whose action counts.
   * @param {boolean} loose The inputs are in no form or row, and may have nothing to do with the field.
   * @returns {OwnerMarks}
   */
  #marks(fields, form, loose) {
    /** @type {OwnerMarks} */
    const marks = { keys: [], hints: [], all: new Set(), named: false };
    /** @type {(name: string, value: string) => void} */
    const add = (name, value) => {
      const [kind, mark] = [HiddenInputs.kindOf(name, value), PageWording.digest(`${name}=${value}`)];
      marks.all.add(mark);
      if (value === "" || kind === "secret" || kind === "token") return;
      (loose || kind === "opaque" ? marks.hints : marks.keys).push(mark);
      marks.named ||= !loose && (name === "action id" ? /\d/.test(value) : PageWording.names([name, value]));
    };
    const [path, query] = (form?.getAttribute("action") ?? "").replace(/#.*|;jsessionid=[^?]*/gi, "").split("?");
    add("action id", path);
    for (const [name, value] of new URLSearchParams(query)) add(name, value);
    for (const input of fields.filter(HiddenInputs.is)) {
      const [name, value] = [HiddenInputs.nameOf(input), this.#hidden.namingValue(input)];
      add(name, value);
      marks.all.add(PageWording.digest(`${name}=${input.value}`));
    }
    return marks;
  }

  #pageHeadings() {
    this.#headings ??= PageWording.digest(
      Array.from(document.querySelectorAll("h1, h2, h3"), FieldOwners.#textOf).join(),
    );
    return this.#headings;
  }

  /**
   * @param {HTMLElement} field
   * @returns {Element | null}
   */
  static #formOf(field) {
    return Reflect.get(field, "form") ?? FieldOwners.#around(field).find((it) => it.localName === "form") ?? null;
  }

  /**
   * @param {Element} element
   * @returns {Element[]} Itself and its ancestors, through shadow roots.
   */
  static #around(element) {
    const chain = [];
    for (let /** @type {Node | null} */ node = element; node;) {
      if (node instanceof Element) chain.push(node);
      node = node instanceof ShadowRoot ? node.host : node.parentNode;
    }
    return chain;
  }

  /** @param {Element} element */
  static #isSmall(element) {
    return FieldOwners.#textOf(element).length <= FieldOwners.#MAX_ROW_TEXT;
  }

  /**
   * @param {Node} top
   * @returns {string} Its text, without fields and ages. It ends soon after the most that a row can have.
   */
  static #textOf(top) {
    let text = "";
    /** @param {Node} node */
    const read = (node) => {
      if (node instanceof Text && node.data.trim()) text += `${node.data.replace(/\s+/g, " ").trim()} `;
      if (node instanceof Element && node.matches(PageWording.NO_TEXT)) return;
      if (node instanceof Element && node.shadowRoot) read(node.shadowRoot);
      for (
        let child = node.firstChild;
        child && text.length < 2 * FieldOwners.#MAX_ROW_TEXT;
        child = child.nextSibling
      ) {
        read(child);
      }
    };
    read(top);
    return PageWording.withoutAges(text);
  }
}
