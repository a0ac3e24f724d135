// What makes a field sensitive. The actions' helpers and the state's recorder both include this file.

const SENSITIVE_AUTOCOMPLETE = /(^|\s)(cc-\S+|one-time-code|current-password|new-password)(\s|$)/i;
const SENSITIVE_WORDS = new RegExp(
  [
    "passw(or)?d|\\b(pwd?|pass|pass ?(code|phrase)|pin)\\b",
    "\\b(cv[vc]|csc|(card|cc) ?(number|num|no|exp\\w*)|credit ?card)\\b",
    "\\b(t?otp|2 ?fa|mfa|one ?time|(security|verification|auth\\w*|sms|recovery|backup) ?code)\\b",
  ].join("|"),
);

/** @param {string} name Such as `cardNumber` or `card_number`, which both give `card number`. */
function wordsOfName(name) {
  return name
    .replace(/([a-z])([A-Z\d])/g, "$1 $2")
    .replace(/[\W_]+/g, " ")
    .trim()
    .toLowerCase();
}

/**
 * @param {Element} field
 * @returns {field is HTMLInputElement}
 */
function isShortTextInput(field) {
  return field instanceof HTMLInputElement && /^(text|password|tel|number|search|month)$/.test(field.type);
}

/**
 * Whether a field is meant for a password, a card or a one-time code.
 * @param {Element} field
 * @param {(field: HTMLInputElement) => Iterable<Element>} labelsOf
 */
function isSensitiveField(field, labelsOf = (field) => field.labels ?? []) {
  if (SENSITIVE_AUTOCOMPLETE.test(field.getAttribute("autocomplete") ?? "")) return true;
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return false;
  if (field.type === "password") return true;
  if (!["", "none"].includes(getComputedStyle(field).getPropertyValue("-webkit-text-security"))) return true;
  if (!isShortTextInput(field)) return false;
  const labels = [...labelsOf(field), ...(field.ariaLabelledByElements ?? [])].map((label) => label.textContent);
  const words = wordsOfName([field.name, field.id, field.placeholder, field.ariaLabel, ...labels].join(" "));
  return SENSITIVE_WORDS.test(words) || (field.maxLength === 1 && /^\d$/.test(field.value));
}

/**
 * A card number makes any field sensitive for as long as it is in it.
 * @param {string} text
 */
function isCardNumber(text) {
  const digits = text.length < 32 ? text.replace(/[\s-]/g, "") : "";
  if (!/^[2-6]\d{12,18}$/.test(digits)) return false;
  const weighted = Array.from(digits, Number)
    .reverse()
    .map((digit, index) => (index % 2 ? ((digit * 2) % 10) + Math.floor(digit / 5) : digit));
  return weighted.reduce((sum, digit) => sum + digit) % 10 === 0;
}
