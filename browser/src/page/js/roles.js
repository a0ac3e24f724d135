// Roles, names and states, as assistive technology would give them.

/** @param {Record<string, string>} namesByRole */
function roleTable(namesByRole) {
  return new Map(Object.entries(namesByRole).flatMap(([role, names]) => names.split(" ").map((name) => [name, role])));
}

const TAG_ROLES = roleTable({
  article: "article",
  banner: "header",
  blockquote: "blockquote",
  button: "button summary",
  cell: "td",
  columnheader: "th",
  complementary: "aside",
  contentinfo: "footer",
  dialog: "dialog",
  figure: "figure",
  form: "form",
  group: "fieldset details optgroup",
  heading: "h1 h2 h3 h4 h5 h6",
  img: "img svg",
  list: "ul ol menu",
  listitem: "li",
  main: "main",
  meter: "meter",
  navigation: "nav",
  option: "option",
  paragraph: "p",
  progressbar: "progress",
  region: "section",
  row: "tr",
  rowgroup: "thead tbody tfoot",
  search: "search",
  separator: "hr",
  status: "output",
  table: "table",
  textbox: "textarea",
});

const INPUT_ROLES = roleTable({
  button: "button submit reset image file",
  checkbox: "checkbox",
  none: "hidden",
  radio: "radio",
  searchbox: "search",
  slider: "range",
  spinbutton: "number",
});

/** Roles whose content is not their name. */
const NAMED_BY_AUTHOR = new Set(
  `textbox searchbox combobox listbox slider spinbutton dialog alertdialog form group list main navigation region
  table grid menu menubar tablist tabpanel toolbar tree banner contentinfo complementary article`.split(/\s+/),
);

const CHECKABLE_ROLES = new Set(["checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"]);

/** The most text that a name is made of. It keeps the naming of nested elements linear. */
const NAME_LENGTH = 500;

/** @param {Element} element */
function roleOf(element) {
  const given = element.getAttribute("role")?.trim().split(/\s+/)[0].toLowerCase();
  if (given) return given;
  const tag = element.localName;
  if (tag === "a" || tag === "area") return element.hasAttribute("href") ? "link" : "";
  if (element instanceof HTMLInputElement) {
    return INPUT_ROLES.get(element.type) ?? (element.hasAttribute("list") ? "combobox" : "textbox");
  }
  if (element instanceof HTMLSelectElement) return element.multiple || element.size > 1 ? "listbox" : "combobox";
  if (tag === "th" && element.getAttribute("scope") === "row") return "rowheader";
  return isEditor(element) ? "textbox" : (TAG_ROLES.get(tag) ?? "");
}

/**
 * Whether rich text is edited in the element.
 * @param {Element} element
 */
function isEditor(element) {
  return element.hasAttribute("contenteditable") && /** @type {HTMLElement} */ (element).isContentEditable;
}

/**
 * The text inside an element, with images' descriptions, and without what is hidden or entered in fields.
 * @param {Element} root
 */
function spokenText(root) {
  let text = "";
  /** @param {Element | Text} node */
  const visit = (node) => {
    if (text.length > NAME_LENGTH) return;
    if (node instanceof Text) {
      text += node.data.slice(0, 4 * NAME_LENGTH).replace(/\s+/g, " ");
      return;
    }
    if (node.localName === "select" || node.localName === "textarea") return;
    const style = getComputedStyle(node);
    const hidden = style.display === "none" || style.visibility !== "visible" || node.ariaHidden === "true";
    if (hidden && node !== root) return;
    const gap = style.display === "inline" && node.localName !== "br" ? "" : " ";
    const own = node === root ? null : (node.getAttribute("aria-label") ?? nativeName(node));
    text += gap + (own ?? "");
    if (!own) eachShownChild(node, style, visit);
    text += gap;
  };
  visit(root);
  return squeeze(text);
}

/** @param {Element} element */
function nativeName(element) {
  if (element instanceof HTMLInputElement && ["button", "submit", "reset"].includes(element.type)) {
    return element.getAttribute("value") ?? { submit: "Submit", reset: "Reset" }[element.type];
  }
  const caption = { svg: "title", fieldset: "legend", table: "caption", figure: "figcaption" }[element.localName];
  return caption ? element.querySelector(`:scope > ${caption}`)?.textContent : element.getAttribute("alt");
}

/** Finds names. One serves one pass over the page: `element.labels` would search the whole document for each. */
class Namer {
  /** @type {Map<Node, Map<Element, Element[]>>} */
  #labelsByRoot = new Map();

  /** @param {Element} element */
  labelsOf(element) {
    if (!("labels" in element) && !element.localName.includes("-")) return [];
    const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
    let labels = this.#labelsByRoot.get(root);
    if (!labels) {
      labels = Map.groupBy(root.querySelectorAll("label"), (label) => label.control ?? label);
      this.#labelsByRoot.set(root, labels);
    }
    return labels.get(element) ?? [];
  }

  /**
   * What the page labels an element with.
   * @param {Element} element
   */
  labelTexts(element) {
    const ids = element.getAttribute("aria-labelledby")?.split(/\s+/);
    const root = /** @type {Document | ShadowRoot} */ (ids && element.getRootNode());
    const referred = ids?.flatMap((id) => root.getElementById(id) ?? []).map(spokenText);
    const texts = [referred?.join(" "), element.getAttribute("aria-label"), ...this.labelsOf(element).map(spokenText)];
    return texts.flatMap((text) => (text && squeeze(text)) || []);
  }

  /**
   * @param {Element} element
   * @param {string} role
   */
  nameOf(element, role) {
    const name =
      this.labelTexts(element)[0] ||
      nativeName(element) ||
      (!NAMED_BY_AUTHOR.has(role) && spokenText(element)) ||
      element.getAttribute("title") ||
      element.getAttribute("placeholder");
    return squeeze(name ?? "");
  }
}

/** @param {Element} element */
function isDisabled(element) {
  // A disabled fieldset leaves the links in it working, and `:disabled` already covers its controls.
  return element.closest(':disabled:not(fieldset), [aria-disabled="true"]') !== null;
}

/**
 * One of the states that a role selector may test.
 * @param {Element} element
 * @param {string} state
 * @returns {string | null}
 */
function stateOf(element, state) {
  if (state === "disabled") return `${isDisabled(element)}`;
  if (state === "checked" && element instanceof HTMLInputElement && ["checkbox", "radio"].includes(element.type)) {
    return element.indeterminate ? "mixed" : `${element.checked}`;
  }
  if (state === "selected" && element instanceof HTMLOptionElement) return `${element.selected}`;
  if (state === "expanded" && element.localName === "summary") return `${element.parentElement?.hasAttribute("open")}`;
  const aria = element.getAttribute(`aria-${state}`);
  return aria ?? (state === "level" ? (/^h(\d)$/.exec(element.localName)?.[1] ?? null) : null);
}

/** @type {WeakSet<Element>} Fields that were secret when last seen. A "show password" button does not change that. */
const secretFields = new WeakSet();

/** @param {Element} element */
function isSecret(element) {
  if (!(element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement)) return false;
  if (isSensitiveField(element)) secretFields.add(element);
  return secretFields.has(element) || (isShortTextInput(element) && isCardNumber(element.value));
}
