/** The rows of one group of fields, indexed so that finding one does not read them all. */
class OwnerRows {
  all;
  /** @type {Map<HTMLElement, OwnerRow>} */
  byField;
  /** @type {Map<string, OwnerRow[]>} */
  byId;
  /** @type {Map<string, OwnerRow[]>} */
  #lists = new Map();
  /** @type {Map<OwnerRow, number>} */
  #places;
  /** @type {Map<string, OwnerRow[][]> | undefined} A form's marks are listed once, and not for each of its rows. */
  #byMark;
  /** @type {Map<string, Set<OwnerRow>> | undefined} */
  #byText;
  /** @type {Map<string, Set<OwnerRow>> | undefined} */
  #byValue;
  /** @type {Map<string, Set<OwnerRow>>} */
  #withMark = new Map();
  /** @type {WeakMap<OwnerRow[], Map<OwnerRow, number>>} */
  #ranks = new WeakMap();

  /** @param {OwnerRow[]} rows */
  constructor(rows) {
    this.all = rows;
    this.byField = new Map(rows.map((row) => [row.field, row]));
    this.byId = Map.groupBy(rows, ({ field }) => field.id);
    this.#places = new Map(rows.map((row, nth) => [row, nth]));
  }

  /**
   * The rows that have all of `marks` and `values`, and one of `texts` if there are any, in the page's order.
   * @param {string[]} marks
   * @param {string[]} texts
   * @param {string[]} values
   */
  having(marks, texts = [], values = []) {
    const question = [marks, texts, values].join(" ");
    let found = this.#lists.get(question);
    if (found) return found;
    /** @type {Set<OwnerRow>[][]} A row must be in one set of each. */
    const needs = marks.map((mark) => [this.#rowsWithMark(mark)]);
    for (const value of values) {
      this.#byValue ??= this.#index(({ neighbours }) => neighbours.flatMap(OwnerRows.valueMark));
      needs.push([this.#byValue.get(value) ?? new Set()]);
    }
    if (texts.length > 0) {
      const byText = (this.#byText ??= this.#index((row) => row.texts));
      needs.push(texts.map((text) => byText.get(text) ?? new Set()));
    }
    /** @param {Set<OwnerRow>[]} sets */
    const size = (sets) => sets.reduce((sum, set) => sum + set.size, 0);
    const [rarest] = needs.sort((a, b) => size(a) - size(b));
    found = (rarest ? [...new Set(rarest.flatMap((set) => [...set]))] : this.all)
      .filter((row) => needs.every((sets) => sets.some((set) => set.has(row))))
      .sort((a, b) => (this.#places.get(a) ?? 0) - (this.#places.get(b) ?? 0));
    this.#lists.set(question, found);
    return found;
  }

  /**
   * @param {OwnerRow} row
   * @param {OwnerRow[]} list One that `having` gave.
   */
  placeIn(row, list) {
    const ranks = this.#ranks.get(list) ?? new Map(list.map((other, nth) => [other, nth]));
    this.#ranks.set(list, ranks);
    return ranks.get(row) ?? -1;
  }

  /** @param {HTMLElement} field */
  static valueMark(field) {
    return field instanceof HTMLInputElement && field.value !== "" ? [PageWording.digest(field.value)] : [];
  }

  /** @param {string} mark */
  #rowsWithMark(mark) {
    if (!this.#byMark) {
      const pairs = this.all.flatMap((row) => row.marks.map((marks) => ({ row, marks })));
      this.#byMark = new Map();
      for (const [{ all }, sharing] of Map.groupBy(pairs, ({ marks }) => marks)) {
        const rows = sharing.map(({ row }) => row);
        for (const own of all) if (!this.#byMark.get(own)?.push(rows)) this.#byMark.set(own, [rows]);
      }
    }
    const rows = this.#withMark.get(mark) ?? new Set(this.#byMark.get(mark)?.flat());
    this.#withMark.set(mark, rows);
    return rows;
  }

  /** @param {(row: OwnerRow) => string[]} wordsOf */
  #index(wordsOf) {
    /** @type {Map<string, Set<OwnerRow>>} */
    const index = new Map();
    for (const row of this.all)
      for (const word of wordsOf(row)) index.set(word, (index.get(word) ?? new Set()).add(row));
    return index;
  }
}
