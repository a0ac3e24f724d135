// Writes markdown or plain text in one pass. Breaks, spaces, list markers and emphasis are held back until there is
// text to go with them, so nothing empty is ever written and nothing written is ever copied.

class TextWriter {
  /** @type {string[]} */
  #pieces = [];
  /** @type {{ first: string, rest: string, used: boolean }[]} What starts each line inside a list or a quote. */
  #prefixes = [];
  /** @type {{ open: string, close: string, opened: boolean }[]} */
  #marks = [];
  #breaks = 0;
  #gap = "";
  length = 0;

  /** @param {boolean} oneLine Breaks become spaces, as in a table's cell. */
  constructor(oneLine = false) {
    this.oneLine = oneLine;
  }

  get atLineStart() {
    return this.#breaks > 0 || this.length === 0;
  }

  /** @param {string} text One line, with no space at either end unless it is meant. */
  write(text) {
    if (!text) return;
    const kept = this.#prefixes.map((prefix) => (prefix.used ? prefix.rest : "")).join("");
    let lead = this.#gap;
    if (this.atLineStart) {
      lead = this.length ? `${`\n${kept.trimEnd()}`.repeat(this.#breaks - 1)}\n` : "";
      for (const prefix of this.#prefixes) {
        lead += prefix.used ? prefix.rest : prefix.first;
        prefix.used = true;
      }
    }
    for (const mark of this.#marks) {
      if (!mark.opened) lead += mark.open;
      mark.opened = true;
    }
    [this.#breaks, this.#gap] = [0, ""];
    this.#push(lead + text);
  }

  space(gap = " ") {
    if (this.#gap !== "\t") this.#gap = gap;
  }

  /** @param {number} count 1 starts a line, and 2 a paragraph. */
  break(count) {
    if (this.oneLine) return this.space();
    for (const mark of this.#marks.toReversed()) this.#close(mark);
    this.#breaks = Math.max(this.#breaks, count);
  }

  /** @param {string} text Written line for line. */
  verbatim(text) {
    for (const [index, line] of text.split("\n").entries()) {
      if (index) this.break(this.#breaks + 1);
      this.write(line);
    }
  }

  /**
   * @param {string} first
   * @param {string} rest
   * @param {() => void} inside
   */
  prefixed(first, rest, inside) {
    if (this.oneLine) return inside();
    this.#prefixes.push({ first, rest, used: false });
    inside();
    this.#prefixes.pop();
  }

  /**
   * A mark that spans several blocks is closed and opened again in each.
   * @param {string} open
   * @param {string} close
   * @param {() => void} inside
   */
  marked(open, close, inside) {
    if (this.#marks.some((mark) => mark.open === open)) return inside();
    const mark = { open, close, opened: false };
    this.#marks.push(mark);
    inside();
    this.#close(mark);
    this.#marks.pop();
  }

  /** @param {{ close: string, opened: boolean }} mark */
  #close(mark) {
    if (mark.opened) this.#push(mark.close);
    mark.opened = false;
  }

  /** @param {string} piece */
  #push(piece) {
    this.#pieces.push(piece);
    this.length += piece.length;
  }

  toString() {
    return this.#pieces.join("");
  }
}
