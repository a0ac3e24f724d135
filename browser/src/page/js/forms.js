// Fields, selects, checkboxes and file inputs. No message here quotes what was to be entered.

/** @typedef {HTMLInputElement | HTMLTextAreaElement} TextField */

const TYPED_INPUTS = new Set(["text", "email", "number", "password", "search", "tel", "url"]);

/** Inputs whose value is picked rather than typed, and how it is written. */
const PICKED_INPUTS = new Map([
  ["color", "#ff8800"],
  ["date", "2030-12-31"],
  ["datetime-local", "2030-12-31T23:59"],
  ["month", "2030-12"],
  ["range", "a number on one of its steps"],
  ["time", "23:59"],
  ["week", "2030-W52"],
]);

/**
 * The control that an element is, labels, or is the only one in.
 * @param {Element} element
 * @param {string} kinds A CSS selector.
 */
function controlFor(element, kinds) {
  if (element.matches(kinds)) return element;
  const labelled = element.closest("label")?.control;
  if (labelled?.matches(kinds)) return labelled;
  const inside = deepElements(element).filter((inner) => inner.matches(kinds));
  return inside.length === 1 ? inside[0] : null;
}

/**
 * @param {Element} element
 * @param {string} wanted
 */
function wrongKind(element, wanted) {
  return new Obstacle("element_not_editable", `${describeElement(element)} is not ${wanted}.`, true);
}

/** @param {string} why */
function wrongValue(why) {
  return new Obstacle("invalid_value", why, true);
}

/**
 * @param {Element | null} element
 * @returns {element is TextField}
 */
function isTextField(element) {
  return element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
}

/** @param {Element} element */
function requireWritable(element) {
  requireVisible(element);
  requireEnabled(element);
  if ((isTextField(element) && element.readOnly) || element.ariaReadOnly === "true") {
    throw new Obstacle("element_not_editable", `${describeElement(element)} is read-only. A click may open a picker.`);
  }
}

/** @param {Element} element */
function takeFocus(element) {
  const editable = /** @type {HTMLElement} */ (element).isContentEditable;
  const target = /** @type {HTMLElement} */ ((editable && ancestry(element).find(isEditor)) || element);
  target.focus({ preventScroll: true });
  if (!spotsOn(element).next().value) scrollToElement(element, "center");
  if (encloses(target, focusedElement()) || isFrame(target)) return;
  const modal = document.querySelector("dialog:modal");
  const why = modal && !encloses(modal, target) ? `is behind ${describeElement(modal)}` : "does not keep the focus";
  const code = modal || target.closest("[inert]") ? "element_covered" : "element_not_editable";
  throw new Obstacle(code, `${describeElement(element)} ${why}.`);
}

/** @param {Element} element */
function announceChange(element) {
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

/** @param {Element} element */
function fieldFor(element) {
  if (!isTextField(element) && /** @type {HTMLElement} */ (element).isContentEditable) return element;
  return controlFor(element, 'input:not([type="hidden"]), textarea, [contenteditable]:not([contenteditable="false"])');
}

/** @param {Element} field */
function enteredText(field) {
  return isTextField(field) ? field.value : /** @type {HTMLElement} */ (field).innerText;
}

/**
 * What an input of this kind would make of a value.
 * @param {HTMLInputElement} input
 * @param {string} value
 */
function sanitized(input, value) {
  const probe = document.createElement("input");
  for (const name of ["type", "min", "max", "step"]) probe.setAttribute(name, input.getAttribute(name) ?? "");
  probe.value = value;
  return probe.value;
}

/**
 * Gets a field ready for its text, or sets it if it takes none.
 * @param {Element} element
 * @param {string} value
 * @param {() => Element | null} findAgain
 * @returns {{ send: "text" | "delete" | "nothing", expected: string, secret: boolean }}
 */
function beginFill(element, value, findAgain) {
  const field = fieldFor(element);
  const type = field instanceof HTMLInputElement ? field.type : null;
  if (!field || (type && !TYPED_INPUTS.has(type) && !PICKED_INPUTS.has(type))) {
    throw wrongKind(element, "a text field. `select`, `check`, `upload` or `click` may suit it");
  }
  requireWritable(field);
  const format = type && PICKED_INPUTS.get(type);
  let expected = value.replace(/\r\n?/g, "\n");
  if (field instanceof HTMLInputElement && (format || type === "number")) {
    expected = sanitized(field, value.trim());
    const changed =
      type === "color" ? expected !== value.trim().toLowerCase() : type === "range" && +expected !== +value;
    if (changed || (value && !expected))
      throw wrongValue(`a ${type} field takes ${format ? `a value like ${format}` : "a number"}.`);
  } else if (type && expected.includes("\n")) {
    throw wrongValue("the field holds one line, and the value has a line break. `press` can send Enter.");
  }
  takeFocus(field);
  const guard = new InputGuard("text", field, () => {
    const again = findAgain();
    return again && fieldFor(again);
  });
  armGuard(guard);
  const secret = isSecret(field) || isCardNumber(expected);
  if (format || (!expected && !enteredText(field) && !field.matches(":invalid"))) {
    guard.verdict = "hit";
    tell("hit");
    if (format) {
      /** @type {HTMLInputElement} */ (field).value = expected;
      announceChange(field);
    }
    return { send: "nothing", expected, secret };
  }
  if (isTextField(field)) field.select();
  else getSelection()?.selectAllChildren(field);
  return { send: expected ? "text" : "delete", expected, secret };
}

/**
 * Whether `kept` is `wanted` as an input mask would show it: in another case, or with separators put in.
 * A sign, or a comma that does not set off thousands, makes another number of it.
 * @param {string} wanted
 * @param {string} kept
 */
function isReformatted(wanted, kept) {
  const rest = [...wanted.toLowerCase().replace(/\s/g, "")].reverse();
  const shown = [...kept.toLowerCase()];
  for (const [at, character] of shown.entries()) {
    if (character === rest.at(-1)) {
      rest.pop();
      continue;
    }
    if (!/[\s()/,_-]/.test(character)) return false;
    const after = shown.slice(at + 1, at + 32).join("");
    if (character === "," && /^\d/.test(after) && !/^(\d\d,)*\d{3}(?!\d)/.test(after)) return false;
    if (character === "-" && /^\s*-\s*\d/.test(kept) && at === kept.indexOf("-")) return false;
  }
  return !rest.length;
}

/**
 * Reads a field back, once the page has had its say.
 * @param {number} strokes
 * @param {string} expected
 * @returns {Promise<"kept" | "reformatted" | "missed">}
 */
async function endFill(strokes, expected) {
  const guard = await endGuard(strokes);
  await nextTask();
  if (guard && markFrames() > guard.frameMark + 1) await nextFrame();
  const field = guard?.target?.isConnected ? guard.target : guard?.findAgain();
  // A field may be done with once it is full, as that of a one-time code is.
  if (!field) return guard?.verdict === "hit" ? "kept" : "missed";
  const kept = enteredText(field);
  if (isTextField(field) ? kept === expected : squeeze(kept) === squeeze(expected)) return "kept";
  if (guard?.verdict !== "hit") return "missed";
  if (/** @type {TextField} */ (field).type !== "password" && isReformatted(expected, kept)) return "reformatted";
  const limit = isTextField(field) && field.maxLength >= 0 && field.maxLength < expected.length && field.maxLength;
  const why = limit === false ? "the page changed or refused the rest" : `its maxlength is ${limit}`;
  const counts = `${kept.length} characters where ${expected.length} were given`;
  throw wrongValue(`${describeElement(field)} kept ${counts}: ${why}. \`type\` sends text key by key.`);
}

/**
 * Focuses an element for the keyboard, with the caret after its text unless it had the focus already.
 * @param {Element} element
 * @param {string | null} text What is about to be typed, if it is text.
 */
function focusForKeys(element, text) {
  const focusable = /** @type {HTMLElement} */ (element).tabIndex >= 0 || element === document.body;
  const target = focusable ? element : (fieldFor(element) ?? element.closest("a[href], button, [tabindex]") ?? element);
  if (text !== null) requireWritable(target);
  requireVisible(target);
  requireEnabled(target);
  if (target === document.body && !isEditor(target)) return { secret: false, watched: false };
  const hadFocus = encloses(target, focusedElement());
  takeFocus(target);
  if (!hadFocus && target.matches(":read-write")) getSelection()?.modify("move", "forward", "documentboundary");
  return { secret: isSecret(target) || isCardNumber(text ?? ""), watched: watchTyping(target, text ?? "") };
}

/** Ends the watch on the field that `type` named, and tells whether any of the text went in. */
let endTyping = () => true;

/**
 * @param {Element} field
 * @param {string} text
 * @returns {boolean} Whether there is anything to check: keys may mean something else to what is not a text field.
 */
function watchTyping(field, text) {
  endTyping();
  const type = field instanceof HTMLInputElement ? field.type : null;
  // The value of a number field does not show a sign or a point until a digit follows.
  const shows = type === "number" ? /[^\s.,+-]/ : /\S/;
  if (!field.matches(":read-write") || !shows.test(text)) return false;
  // Nor does that of a date show a part of one.
  const read = () => `${enteredText(field)}${type && PICKED_INPUTS.has(type) ? field.matches(":invalid") : ""}`;
  const before = read();
  let took = getSelection()?.toString() === text;
  // A later key, such as Enter, may empty the field again.
  const look = () => (took ||= !field.isConnected || read() !== before);
  addEventListener("keydown", look, true);
  endTyping = () => {
    removeEventListener("keydown", look, true);
    endTyping = () => true;
    return look();
  };
  return true;
}

/**
 * @param {Element} element
 * @param {string[]} wanted Values or labels.
 */
async function chooseOptions(element, wanted) {
  const select = controlFor(element, "select");
  if (!(select instanceof HTMLSelectElement)) throw wrongKind(element, "a <select>. Click it, and then its option");
  requireVisible(select);
  requireEnabled(select);
  if (!select.multiple && wanted.length !== 1) throw wrongValue("the <select> takes exactly one option.");
  const options = [...select.options];
  const chosen = wanted.map((text) => {
    const option =
      options.find(({ value }) => value === text) ??
      options.find(({ label }) => squeeze(label) === squeeze(text)) ??
      options.find(({ label }) => squeeze(label).toLowerCase() === squeeze(text).toLowerCase());
    const named = JSON.stringify(clip(text, 80));
    if (!option) throw new Obstacle("invalid_value", `it has no option ${named}, only ${listOptions(select)}.`);
    if (isDisabled(option)) throw new Obstacle("element_disabled", `the option ${named} is disabled.`);
    return option;
  });
  takeFocus(select);
  for (const option of options) option.selected = chosen.includes(option);
  const picked = () => [...select.selectedOptions].map(({ value }) => value);
  const values = picked();
  tell("hit");
  announceChange(select);
  await Promise.resolve();
  const undone = select.isConnected && !values.every((value) => picked().includes(value));
  return { values, undone };
}

/** @param {HTMLSelectElement} select */
function listOptions(select) {
  const labels = [...select.options].slice(0, 25).map(({ label }) => clip(squeeze(label), 40));
  const more = select.options.length - labels.length;
  return JSON.stringify(labels) + (more ? ` and ${more} more` : "");
}

/** @param {Element} element */
function checkableFor(element) {
  const kinds = `input[type="checkbox"], input[type="radio"], ${[...CHECKABLE_ROLES].map((role) => `[role="${role}"]`)}`;
  const control = controlFor(element, kinds) ?? element.closest(kinds);
  if (!control) throw wrongKind(element, "a checkbox, a radio button or a switch. `click` may suit it");
  return control;
}

/**
 * @param {Element} element
 * @param {number} count
 */
function fileInputFor(element, count) {
  const input = controlFor(element, 'input[type="file"]');
  if (!(input instanceof HTMLInputElement))
    throw wrongKind(element, "a file input. Try input[type=file], even if hidden");
  requireEnabled(input);
  if (count > 1 && !input.multiple) throw wrongValue("the input takes only one file.");
  if (count === 0) {
    input.value = "";
    announceChange(input);
  }
  return handleRegistry.numberOf(input);
}
