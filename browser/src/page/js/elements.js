// Lists what can be acted on, one short line each.

const INTERACTIVE_ROLES = new Set([
  ...CHECKABLE_ROLES,
  ..."button link textbox searchbox combobox listbox option menuitem slider spinbutton tab treeitem".split(" "),
]);

/**
 * @param {string} text
 * @param {number} length
 */
function quote(text, length) {
  return JSON.stringify(clip(text, length));
}

/**
 * @param {Element} element
 * @returns {string[]}
 */
function valueFacts(element) {
  if (element instanceof HTMLSelectElement) {
    const chosen = [...element.selectedOptions].map(({ label }) => squeeze(label)).join(", ");
    return [`value=${quote(chosen, 80)}`, `options=${listOptions(element)}`];
  }
  if (element instanceof HTMLAnchorElement && element.href && !/^(javascript|data):/.test(element.href)) {
    const local = element.origin === location.origin && element.href.startsWith(`${location.origin}/`);
    return [`href=${clip(element.href.slice(local ? location.origin.length : 0), 100)}`];
  }
  if (!isTextField(element)) {
    const value = isEditor(element) ? squeeze(enteredText(element)) : (element.ariaValueText ?? element.ariaValueNow);
    return value ? [`value=${quote(value, 80)}`] : [];
  }
  if (element.type === "file") {
    const names = [.../** @type {FileList} */ (/** @type {HTMLInputElement} */ (element).files)].map(
      ({ name }) => name,
    );
    return ["type=file", ...(names.length ? [`value=${quote(names.join(", "), 80)}`] : [])];
  }
  if (/^(checkbox|radio|button|submit|reset|image)$/.test(element.type)) return [];
  const facts = element.type.startsWith("text") ? [] : [`type=${element.type}`];
  if (element.required) facts.push("required");
  if (element.readOnly) facts.push("readonly");
  if (element.value) facts.push(isSecret(element) ? "filled" : `value=${quote(element.value, 80)}`);
  return facts;
}

/**
 * @param {Element} element
 * @param {string} role
 */
function stateFacts(element, role) {
  const facts = ["disabled", "selected", "pressed"].filter((state) => stateOf(element, state) === "true");
  if (CHECKABLE_ROLES.has(role))
    facts.push({ true: "checked", mixed: "mixed" }[`${stateOf(element, "checked")}`] ?? "unchecked");
  const expanded = stateOf(element, "expanded");
  if (expanded) facts.push(expanded === "true" ? "expanded" : "collapsed");
  if (element.ariaInvalid === "true") facts.push("invalid");
  return facts;
}

/**
 * Each entry is an element's number and its line, or a frame's handle and no line.
 * @returns {{ entries: [number, string | null][], count: number }}
 */
function listElements() {
  /** @type {[number, string | null][]} */
  const entries = [];
  const [namer, focused] = [new Namer(), focusedElement()];
  /**
   * @param {Element} element
   * @param {string} role
   */
  const list = (element, role) => {
    const name = namer.nameOf(element, role) || (isTextField(element) && element.name);
    const facts = [...stateFacts(element, role), ...valueFacts(element), ...(element === focused ? ["focused"] : [])];
    entries.push([refRegistry.numberOf(element), [role, ...(name ? [quote(name, 100)] : []), ...facts].join(" ")]);
  };
  /**
   * @param {Element} element
   * @param {boolean} covered It is part of something that is listed already.
   */
  const visit = (element, covered) => {
    const role = roleOf(element);
    if (element instanceof HTMLInputElement) {
      // `upload` reaches a hidden file input, and `check` a hidden checkbox by its label.
      const labelled = CHECKABLE_ROLES.has(role) && namer.labelsOf(element).some(isVisible);
      if (element.type === "file" || labelled || isVisible(element)) list(element, role);
      return;
    }
    const style = getComputedStyle(element);
    if (style.display === "none" || element.hasAttribute("inert")) return;
    if (isFrame(element)) {
      if (isVisible(element)) entries.push([handleRegistry.numberOf(element), null]);
      return;
    }
    const interactive = INTERACTIVE_ROLES.has(role) || isEditor(element);
    const isLabel = element instanceof HTMLLabelElement && element.control !== null;
    const clickable = !interactive && !covered && !isLabel && invitesClicks(element, style);
    const listed = (interactive || clickable) && isVisible(element);
    if (listed) list(element, interactive ? role : "clickable");
    if (element.localName === "select") return;
    eachShownChild(element, style, (child) => {
      if (child instanceof Element)
        visit(child, covered || isLabel || (listed && (interactive || style.cursor === "pointer")));
    });
  };
  // Behind a modal dialog nothing can be acted on.
  const root = [...document.querySelectorAll("dialog:modal")].at(-1) ?? document.documentElement;
  if (root) visit(root, false);
  return { entries, count: refRegistry.count };
}

/**
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function invitesClicks(element, style) {
  if (element === document.body || element === document.documentElement) return false;
  const marked = element.hasAttribute("onclick") || element.getAttribute("draggable") === "true";
  return marked || style.cursor === "pointer" || /^\d/.test(element.getAttribute("tabindex") ?? "");
}
