// The rendered page as markdown, text or HTML.

/** @type {Record<string, string | undefined>} */
const EMPHASIS = { b: "**", strong: "**", i: "*", em: "*", s: "~~", del: "~~", strike: "~~" };

/** Raised and lowered text, by tag or `vertical-align`. Unmarked, `$8<sup>99</sup>` would read as `$899`. */
const SHIFTS = new Map(Object.entries({ sup: "^", super: "^", sub: "~" }));

/** Stands on both sides of a frame's handle, where Rust puts that frame's content. */
const FRAME_MARK = "\0";

/**
 * Whether a style keeps an element out of sight, though it is laid out.
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function isConcealed(element, style) {
  const [placed, clips] = [/absolute|fixed/.test(style.position), style.overflow !== "visible"];
  // A section that is about to fade in counts as shown: pages do that as they are scrolled. A tooltip does not.
  if (style.opacity === "0" && style.animationName === "none" && (placed || style.transitionDuration === "0s")) {
    return true;
  }
  if ((!placed && !clips) || element === document.body || element === document.documentElement) return false;
  if (placed && (/^rect\((0px|1px)(, \1){3}\)$/.test(style.clip) || /^inset\((50|100)%\)$/.test(style.clipPath)))
    return true;
  if (style.display === "contents" || style.display === "inline") return false;
  const box = element.getBoundingClientRect();
  // An empty box with nothing to clip may still hold fixed content, such as a whole app.
  if (clips && ((box.width <= 1 && element.scrollWidth > 1) || (box.height <= 1 && element.scrollHeight > 1)))
    return true;
  return (
    placed &&
    (parseFloat(style.left) < -999 || parseFloat(style.top) < -999) &&
    Math.min(box.right + scrollX, box.bottom + scrollY) < 0
  );
}

/** @param {string} url */
function markdownUrl(url) {
  return url.replace(/[()\s<>]/g, (character) => ({ "(": "%28", ")": "%29" })[character] ?? encodeURI(character));
}

/**
 * One more backtick than any run of them in `code`.
 * @param {string} code
 * @param {number} least
 */
function fenceFor(code, least) {
  return "`".repeat((code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

class PageRenderer {
  #listDepth = 0;
  #inLink = false;
  /** @type {number | null} The number of the next item, in a numbered list. */
  #itemNumber = null;

  /**
   * @param {boolean} markdown
   * @param {number} limit It stops soon after this many characters.
   * @param {boolean} oneLine
   */
  constructor(markdown, limit = Infinity, oneLine = false) {
    this.markdown = markdown;
    this.limit = limit;
    this.out = new TextWriter(oneLine);
  }

  /** @param {Element} element */
  element(element) {
    if (this.out.length > this.limit) return;
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === "none" || isConcealed(element, style)) return;
    const tag = element.localName;
    const inline = /^(inline|contents|ruby|math|table-cell)/.test(display);
    const apart = this.markdown ? !this.#listDepth && tag !== "li" : /^(p|h\d)$/.test(tag);
    const edge = () => {
      if (!inline) this.out.break(apart ? 2 : 1);
      else if (display === "table-cell") this.out.space(this.markdown ? " " : "\t");
      else if (display.startsWith("inline-")) this.out.space();
    };
    edge();
    if (!this.#leaf(element, style)) {
      const inside = () => {
        if (!(this.markdown && this.#structure(element, style))) this.children(element, style);
      };
      const shift = SHIFTS.get(tag) ?? (display === "inline" ? SHIFTS.get(style.verticalAlign) : undefined);
      if (shift) this.out.marked(shift, shift, inside);
      else inside();
    }
    edge();
  }

  /**
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   */
  children(element, style) {
    /** @type {string | undefined} */
    let spacing;
    eachShownChild(element, style, (child) => {
      if (!(child instanceof Text)) return this.element(child);
      spacing ??= style.visibility === "visible" && style.fontSize !== "0px" ? style.whiteSpaceCollapse : "unseen";
      if (spacing === "collapse") this.#words(child.data);
      else if (spacing === "unseen") this.out.space();
      else
        this.out.verbatim(
          child.data
            .replaceAll(FRAME_MARK, "")
            .split("\n")
            .map((line) => this.#escape(line, true))
            .join("\n"),
        );
    });
  }

  /** @param {string} text */
  #words(text) {
    const spaced = text.replaceAll(FRAME_MARK, "").replace(/\s+/g, " ");
    if (spaced.startsWith(" ")) this.out.space();
    this.out.write(this.#escape(spaced.trim(), this.out.atLineStart && !this.out.oneLine));
    if (spaced.endsWith(" ")) this.out.space();
  }

  /**
   * Escapes only what would otherwise be read as markup.
   * @param {string} text
   * @param {boolean} startsLine
   */
  #escape(text, startsLine) {
    if (!this.markdown) return text;
    const markup = /`|\\(?=[^\w\s]|$)|\*(?=\S)|(?<=\S)\*|(?<![\p{L}\d])_(?=\S)|<(?=[a-z/!])|\](?=\()|~(?=~)/giu;
    const escaped = text.replace(this.#inLink ? /[[\]`*\\<]/g : markup, "\\$&");
    return startsLine ? escaped.replace(/^(?=#{1,6} |>|[-+*] |---|===)|(?<=^\d+)(?=[.)] )/, "\\") : escaped;
  }

  /**
   * Writes an element that shows something other than its children. What is entered in fields is left out.
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   */
  #leaf(element, style) {
    const tag = element.localName;
    if (!/^(br|hr|img|input|select|textarea|i?frame)$/.test(tag)) return false;
    if (style.visibility !== "visible") return true;
    if (tag === "br") {
      this.out.break(1);
    } else if (isFrame(element)) {
      this.out.break(2);
      if (isVisible(element)) this.out.write(FRAME_MARK + handleRegistry.numberOf(element) + FRAME_MARK);
      this.out.break(2);
    } else if (element instanceof HTMLSelectElement) {
      this.#words(` ${[...element.selectedOptions].map(({ label }) => label).join(", ")} `);
    } else if (element instanceof HTMLInputElement) {
      if (this.markdown && /checkbox|radio/.test(element.type)) this.out.write(element.checked ? "[x]" : "[ ]");
      this.#words(` ${nativeName(element) ?? ""} `);
    } else if (this.markdown && tag === "hr") {
      this.out.break(2);
      this.out.write("---");
    } else if (this.markdown && element instanceof HTMLImageElement && element.alt.trim()) {
      const source = /^https?:/.test(element.src) ? markdownUrl(element.src) : "";
      this.out.write(`![${squeeze(element.alt).replace(/[[\]\\\0]/g, " ")}](${source})`);
    }
    return true;
  }

  /**
   * Writes an element that markdown has a form for.
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   */
  #structure(element, style) {
    const [tag, { out }] = [element.localName, this];
    const inside = () => this.children(element, style);
    const emphasis = EMPHASIS[tag];
    if (typeof emphasis === "string") out.marked(emphasis, emphasis, inside);
    else if (element instanceof HTMLAnchorElement) this.#link(element, inside);
    else if (/^h[1-6]$/.test(tag) || element.getAttribute("role") === "heading") this.#heading(element, inside);
    else if (tag === "blockquote") out.prefixed("> ", "> ", inside);
    else if (tag === "ul" || tag === "ol" || tag === "menu") this.#list(element, inside);
    else if (tag === "li") this.#item(element, inside);
    else if (tag === "pre" || tag === "code" || tag === "kbd" || tag === "samp") this.#code(element, style);
    else return element instanceof HTMLTableElement && this.#table(element);
    return true;
  }

  /**
   * @param {HTMLAnchorElement} link
   * @param {() => void} inside
   */
  #link(link, inside) {
    if (this.#inLink || !link.href || /^(javascript|data|blob):/.test(link.href)) return inside();
    this.#inLink = true;
    this.out.marked("[", `](${markdownUrl(link.href)})`, () => {
      const before = this.out.length;
      inside();
      const label = this.out.length === before && (link.ariaLabel || link.title);
      if (label && isVisible(link)) this.#words(label);
    });
    this.#inLink = false;
  }

  /**
   * @param {Element} heading
   * @param {() => void} inside
   */
  #heading(heading, inside) {
    const { out } = this;
    const [level, { oneLine }] = [Math.min(Math.max(Number(stateOf(heading, "level")) || 2, 1), 6), out];
    out.break(this.#listDepth ? 1 : 2);
    out.prefixed(`${"#".repeat(level)} `, "", () => {
      out.oneLine = true;
      inside();
      out.oneLine = oneLine;
    });
    out.break(this.#listDepth ? 1 : 2);
  }

  /**
   * @param {Element} list
   * @param {() => void} inside
   */
  #list(list, inside) {
    const outer = this.#itemNumber;
    this.#itemNumber = list instanceof HTMLOListElement ? list.start : null;
    this.#listDepth++;
    inside();
    this.#listDepth--;
    this.#itemNumber = outer;
  }

  /**
   * @param {Element} item
   * @param {() => void} inside
   */
  #item(item, inside) {
    if (this.#itemNumber !== null) this.#itemNumber = /** @type {HTMLLIElement} */ (item).value || this.#itemNumber;
    const marker = this.#itemNumber === null ? "- " : `${this.#itemNumber++}. `;
    this.out.break(1);
    this.out.prefixed(marker, " ".repeat(marker.length), inside);
    this.out.break(1);
  }

  /**
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   */
  #code(element, style) {
    const isBlock = element.localName === "pre" && !this.out.oneLine;
    const plain = new PageRenderer(false, this.limit, !isBlock);
    plain.children(element, style);
    const code = plain.out.toString();
    if (!code.trim()) return;
    const fence = fenceFor(code, isBlock ? 3 : 1);
    if (!isBlock) return this.out.write(fence.length > 1 ? `${fence} ${code} ${fence}` : fence + code + fence);
    const classes = `${element.className} ${element.querySelector("code")?.className}`;
    const language = /\blang(?:uage)?-([\w+#-]+)/.exec(classes)?.[1] ?? "";
    this.out.verbatim(`${fence}${language}\n${code}\n${fence}`);
  }

  /**
   * Writes a table of data. One that only lays a page out is left to be written as blocks.
   * @param {HTMLTableElement} table
   */
  #table(table) {
    const forLayout = /presentation|none/.test(table.role ?? "") || table.querySelector("table, iframe, pre, h1, h2");
    if (forLayout || this.out.oneLine) return false;
    /** @param {Element} element */
    const isShown = (element) => element.checkVisibility() || getComputedStyle(element).display === "contents";
    const rows = [...table.rows].filter(isShown);
    /** @type {string[][]} */
    const grid = rows.map(() => []);
    for (const [top, row] of rows.entries()) {
      let left = 0;
      for (const cell of [...row.cells].filter(isShown)) {
        while (grid[top][left] !== undefined) left++;
        const width = Math.min(cell.colSpan, 50);
        for (const spanned of grid.slice(top, cell.rowSpan ? top + cell.rowSpan : undefined)) {
          for (let column = left; column < left + width; column++) spanned[column] = "";
        }
        const inner = new PageRenderer(true, this.limit, true);
        inner.element(cell);
        grid[top][left] = inner.out.toString().replaceAll("|", "\\|");
      }
    }
    const filled = grid.filter((cells) => cells.some(Boolean));
    const columns = filled.reduce((most, cells) => Math.max(most, cells.length), 0);
    if (table.caption) this.element(table.caption);
    if (filled.length) filled.splice(1, 0, Array(columns).fill("---"));
    this.out.break(2);
    for (const cells of filled) {
      this.out.write(`| ${Array.from({ length: columns }, (_, column) => cells[column] ?? "").join(" | ")} |`);
      this.out.break(1);
    }
    this.out.break(2);
    return true;
  }
}

/**
 * An element's HTML, with its open shadow roots, and without the secrets that some frameworks copy into attributes.
 * @param {Element} root
 */
function htmlOf(root) {
  const elements = [root, ...deepElements(root)];
  // A copy in a document with no window loads nothing and runs nothing.
  const inert = document.implementation.createHTMLDocument();
  const shell = inert.importNode(root, false).outerHTML;
  const end = shell.endsWith(`</${root.localName}>`) ? shell.lastIndexOf("</") : shell.length;
  const shadowRoots = elements.flatMap((element) => element.shadowRoot ?? []);
  let html = shell.slice(0, end) + root.getHTML({ shadowRoots }) + shell.slice(end);
  for (const field of elements.filter((element) => element.hasAttribute("value") && isSecret(element))) {
    const blank = inert.importNode(field, false);
    blank.removeAttribute("value");
    html = html.replaceAll(field.outerHTML, () => blank.outerHTML);
  }
  const doctype = root === document.documentElement && document.doctype;
  return (doctype ? new XMLSerializer().serializeToString(doctype) : "") + html;
}

/**
 * @param {Element | null} root
 * @param {"markdown" | "text" | "html"} format
 * @param {number | null} limit
 */
function contentOf(root, format, limit) {
  if (!root) return "";
  if (format === "html") return htmlOf(root);
  const renderer = new PageRenderer(format === "markdown", limit ?? Infinity);
  renderer.element(root);
  return renderer.out.toString();
}
