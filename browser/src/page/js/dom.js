// The page as it is rendered: shadow roots in place of their hosts' children, and slotted nodes in place of slots.

/** Why an element cannot take an action. */
class Obstacle extends Error {
  /**
   * @param {string} code An action code.
   * @param {string} message
   * @param {boolean} lasting Waiting will not help.
   */
  constructor(code, message, lasting = false) {
    super(message);
    this.code = code;
    this.lasting = lasting;
  }
}

/** Numbers elements for Rust, without keeping them alive. */
class Registry {
  /** @type {WeakMap<Element, number>} */
  #numbers = new WeakMap();
  /** @type {Map<number, WeakRef<Element>>} */
  #elements = new Map();
  /** @type {FinalizationRegistry<number>} */
  #reaper = new FinalizationRegistry((number) => this.#elements.delete(number));
  count = 0;

  /** @param {Element} element */
  numberOf(element) {
    let number = this.#numbers.get(element);
    if (number === undefined) {
      number = this.count++;
      this.#numbers.set(element, number);
      this.#elements.set(number, new WeakRef(element));
      this.#reaper.register(element, number);
    }
    return number;
  }

  /** @param {number} number */
  get(number) {
    const element = this.#elements.get(number)?.deref();
    return element?.isConnected && element.ownerDocument === document ? element : null;
  }
}

const refRegistry = new Registry();
const handleRegistry = new Registry();

/** Elements whose children are code, metadata or a fallback. */
const UNRENDERED_CONTENT = new Set(
  "script style noscript template head title desc metadata defs iframe canvas video audio datalist".split(" "),
);

/**
 * @param {Node} node
 * @returns {Element | null}
 */
function renderedParent(node) {
  const parent = /** @type {Element} */ (node).assignedSlot ?? node.parentNode;
  return parent instanceof ShadowRoot ? parent.host : parent instanceof Element ? parent : null;
}

/**
 * @param {Node} parent
 * @param {(child: Element | Text) => void} visit
 */
function eachRenderedChild(parent, visit) {
  const slotted = parent instanceof HTMLSlotElement ? parent.assignedNodes() : [];
  for (const node of slotted) visit(/** @type {Element | Text} */ (node));
  if (slotted.length) return;
  const holder = /** @type {Element} */ (parent).shadowRoot ?? parent;
  for (let node = holder.firstChild; node; node = node.nextSibling) {
    if (node instanceof Text || node instanceof Element) visit(node);
  }
}

/**
 * Like `eachRenderedChild`, but without the children that the element keeps from being shown.
 * @param {Element} parent
 * @param {CSSStyleDeclaration} style
 * @param {(child: Element | Text) => void} visit
 */
function eachShownChild(parent, style, visit) {
  if (UNRENDERED_CONTENT.has(parent.localName) || style.contentVisibility === "hidden") return;
  if (parent instanceof HTMLDetailsElement && !parent.open) {
    const summary = parent.querySelector(":scope > summary");
    if (summary) visit(summary);
  } else {
    eachRenderedChild(parent, visit);
  }
}

/**
 * The element itself, then each that it is rendered in.
 * @param {Element | null} element
 */
function* ancestry(element) {
  for (; element; element = renderedParent(element)) yield element;
}

/**
 * @param {Element} outer
 * @param {Element | null} inner
 */
function encloses(outer, inner) {
  return ancestry(inner).some((element) => element === outer);
}

/**
 * The boxes that an element is drawn in, or those of its content if it has no area of its own.
 * @param {Element | Text} node
 * @returns {DOMRect[]}
 */
function boxesOf(node) {
  /** @type {Element | Range} */
  let measured;
  if (node instanceof Text) {
    measured = new Range();
    measured.selectNode(node);
  } else if (node.checkVisibility({ visibilityProperty: true })) {
    measured = node;
  } else if (getComputedStyle(node).display === "contents") {
    return boxesInside(node);
  } else {
    return [];
  }
  const boxes = [...measured.getClientRects()].filter((box) => box.width > 0 && box.height > 0);
  if (boxes.length || node instanceof Text) return boxes;
  // An inline element around a float or a block has no area, but is clicked through its content.
  return getComputedStyle(node).display === "inline" ? boxesInside(node) : [];
}

/** @param {Element} element */
function boxesInside(element) {
  /** @type {DOMRect[]} */
  let boxes = [];
  const showsText = getComputedStyle(element).visibility === "visible";
  eachRenderedChild(element, (child) => {
    if (!boxes.length && (showsText || child instanceof Element)) boxes = boxesOf(child);
  });
  return boxes;
}

/** @param {Element} element */
function isVisible(element) {
  return boxesOf(element).length > 0;
}

/** @param {Element} element */
function isFrame(element) {
  return element.localName === "iframe" || element.localName === "frame";
}

function focusedElement() {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element;
}

/** @param {string} text */
function squeeze(text) {
  return text
    .replace(/[\u200b\u00ad]/g, "")
    .replace(/\s+/g, " ")
    .trim();
}

/**
 * @param {string} text
 * @param {number} length
 */
function clip(text, length) {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

/**
 * Names an element in a message. The value of a field is never part of it.
 * @param {Element} element
 */
function describeElement(element) {
  const attributes = ["id", "class", "name", "type", "role"].map((name) => {
    const value = element.getAttribute(name);
    return value ? ` ${name}=${JSON.stringify(clip(value, 40))}` : "";
  });
  const text = isEditor(element) ? "" : clip(spokenText(element), 60);
  return `<${element.localName}${attributes.join("")}>${text && `${text}</${element.localName}>`}`;
}

/**
 * Resolves when `schedule` calls back, or else at `fallback`: a sandboxed document may have no timers or frames.
 * @param {(callback: () => void) => void} schedule
 * @param {AbortSignal} fallback
 * @returns {Promise<unknown>}
 */
function scheduled(schedule, fallback) {
  return new Promise((resolve) => {
    schedule(() => resolve(null));
    fallback.addEventListener("abort", resolve);
  });
}

/**
 * A fallback cannot be cancelled, and each costs the page a task, so waits that begin close together share one.
 * @type {{ signal: AbortSignal, sharedUntil: number } | undefined}
 */
let taskFallback;

/** Resolves once the tasks that are queued now have run. */
function nextTask() {
  const now = performance.now();
  if (!taskFallback || now >= taskFallback.sharedUntil || taskFallback.signal.aborted)
    taskFallback = { signal: AbortSignal.timeout(50), sharedUntil: now + 25 };
  return scheduled(setTimeout, taskFallback.signal);
}

function nextFrame() {
  return scheduled(requestAnimationFrame, AbortSignal.timeout(250));
}
