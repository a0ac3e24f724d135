// Finds a point at which the pointer reaches an element, and carries it out through frames.

/** @typedef {{ x: number, y: number }} Spot */

/** Where in a box to try, as fractions of its size. */
const SAMPLES = [0.5, 0.15, 0.85].flatMap((y) => [0.5, 0.15, 0.85].map((x) => ({ x, y })));

/**
 * Whether a pointer event on `receiver` counts as one on `target`.
 * @param {Element} receiver
 * @param {Element} target
 */
function stands(receiver, target) {
  if (encloses(target, receiver)) return true;
  const control = ancestry(receiver).find((element) => element.matches("label, a[href], button, input, select"));
  if (control instanceof HTMLLabelElement) return control.control === target;
  // The icon or text of a button often lets events through to the button.
  return !!control && encloses(control, target) && getComputedStyle(target).pointerEvents === "none";
}

/** @param {Spot} spot */
function elementAt({ x, y }) {
  let element = document.elementFromPoint(x, y);
  for (let root = element?.shadowRoot; root; root = element?.shadowRoot) {
    const [top, below] = root.elementsFromPoint(x, y);
    // Slotted text is reported as its host, though its events go to what holds the slot.
    const inner = top === element && below?.getRootNode() === root ? below : top;
    if (!inner || inner === element) break;
    element = inner;
  }
  return element;
}

/**
 * @param {Spot} spot
 * @param {Element} target
 */
function isAt(spot, target) {
  const receiver = elementAt(spot);
  return !!receiver && stands(receiver, target);
}

/**
 * Whole pixels in the part of an element that is in the viewport, the best first.
 * @param {Element} element
 */
function* spotsOn(element) {
  for (const box of boxesOf(element).slice(0, 8)) {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const [width, height] = [Math.min(box.right, innerWidth) - left, Math.min(box.bottom, innerHeight) - top];
    if (width <= 0 || height <= 0) continue;
    for (const { x, y } of SAMPLES) yield { x: Math.floor(left + x * width), y: Math.floor(top + y * height) };
  }
}

/**
 * Scrolls only as far as needed for `look` to find something: not at all, then to each alignment, which gets an
 * element out from under a sticky header or footer.
 * @param {(alignment: ScrollLogicalPosition) => void} scroll
 * @param {() => Spot | undefined} look
 */
function reveal(scroll, look) {
  for (const alignment of /** @type {const} */ ([null, "center", "end", "start"])) {
    if (alignment) scroll(alignment);
    const spot = look();
    if (spot) return { ...spot, scrolled: alignment !== null };
  }
  scroll("center");
  return null;
}

/**
 * @param {Element} element
 * @param {ScrollLogicalPosition} block
 */
function scrollToElement(element, block) {
  const boxed = getComputedStyle(element).display === "contents" ? deepElements(element).find(isVisible) : element;
  (boxed ?? renderedParent(element))?.scrollIntoView({ block, inline: "center", behavior: "instant" });
}

/**
 * @param {Element} target
 * @param {Spot | undefined} spot
 */
function whyOutOfReach(target, spot) {
  const name = describeElement(target);
  const top = spot && elementAt(spot);
  if (!top) return new Obstacle("element_not_visible", `${name} cannot be scrolled into view.`);
  if (encloses(top, target)) {
    const why = "is clipped, inert or takes no pointer events, so the pointer would reach";
    return new Obstacle("element_covered", `${name} ${why} ${describeElement(top)}.`);
  }
  const layers = [...ancestry(top)].filter(
    (layer) => !encloses(layer, target) && /fixed|sticky|absolute/.test(getComputedStyle(layer).position),
  );
  const cover = describeElement(layers.at(-1) ?? top);
  return new Obstacle("element_covered", `${name} is covered by ${cover}. Close that, or wait until it is hidden.`);
}

/** @param {Element} element */
function requireVisible(element) {
  if (isVisible(element)) return;
  const hint = element.matches("select option")
    ? "`select` picks an option."
    : "Open whatever holds it, or pick another with `elements`.";
  throw new Obstacle("element_not_visible", `${describeElement(element)} is not visible. ${hint}`);
}

/** @param {Element} element */
function requireEnabled(element) {
  const control = element.closest("a[href], button, input, select, textarea, label");
  const labelled = control instanceof HTMLLabelElement && control.control;
  if (!isDisabled(element) && !(labelled && isDisabled(labelled))) return;
  throw new Obstacle(
    "element_disabled",
    `${describeElement(element)} is disabled. The page may want something else first.`,
  );
}

/**
 * The element, and for a checkbox or the like its labels: a styled one is often all that can be seen of it.
 * @param {Element} element
 */
function surfacesOf(element) {
  const styled = element instanceof HTMLInputElement && ["checkbox", "radio", "file"].includes(element.type);
  return [element, ...((styled && element.labels) || [])].filter(isVisible);
}

/** @param {Element} target */
function aimAt(target) {
  const surfaces = surfacesOf(target);
  if (!surfaces.length) requireVisible(target);
  const spot = reveal(
    (alignment) => scrollToElement(surfaces[surfaces.length - 1], alignment),
    () =>
      surfaces
        .values()
        .flatMap(spotsOn)
        .find((spot) => isAt(spot, target)),
  );
  if (spot) return spot;
  throw whyOutOfReach(target, spotsOn(surfaces[0]).next().value ?? undefined);
}

/**
 * Where a point of a frame's own viewport is in this one.
 * @param {HTMLElement} frame
 * @param {Spot} spot
 */
function spotOutside(frame, spot) {
  let matrix = new DOMMatrix();
  for (const element of ancestry(frame)) {
    const { transform, rotate, scale } = getComputedStyle(element);
    const turn = /^\S+deg$/.test(rotate) ? `rotate(${rotate})` : "";
    const stretch = scale === "none" ? "" : `scale(${scale.split(" ").slice(0, 2)})`;
    matrix = new DOMMatrix(`${turn} ${stretch} ${transform === "none" ? "" : transform}`.trim()).multiply(matrix);
  }
  // However a box is turned or scaled, its centre is the centre of its bounds.
  const [style, bounds] = [getComputedStyle(frame), frame.getBoundingClientRect()];
  const x = (spot.x + frame.clientLeft + parseFloat(style.paddingLeft) - frame.offsetWidth / 2) * frame.currentCSSZoom;
  const y = (spot.y + frame.clientTop + parseFloat(style.paddingTop) - frame.offsetHeight / 2) * frame.currentCSSZoom;
  return {
    x: bounds.left + bounds.width / 2 + matrix.a * x + matrix.c * y,
    y: bounds.top + bounds.height / 2 + matrix.b * x + matrix.d * y,
  };
}

/**
 * @param {HTMLElement} frame
 * @param {Spot} inner
 */
function aimThrough(frame, inner) {
  requireVisible(frame);
  /** @param {ScrollLogicalPosition} alignment */
  const scroll = (alignment) => {
    scrollToElement(frame, alignment);
    // The frame may be larger than what it is scrolled in.
    for (const scroller of ancestry(renderedParent(frame))) {
      const spot = spotOutside(frame, inner);
      if (elementAt(spot) === frame) return;
      const whole = scroller === document.scrollingElement;
      const view = whole ? new DOMRect(0, 0, innerWidth, innerHeight) : scroller.getBoundingClientRect();
      const [left, top] = [spot.x - view.left - view.width / 2, spot.y - view.top - view.height / 2];
      scroller.scrollBy({ left, top, behavior: "instant" });
    }
  };
  const spot = reveal(scroll, () => [spotOutside(frame, inner)].find((spot) => elementAt(spot) === frame));
  if (spot) return spot;
  throw whyOutOfReach(frame, spotOutside(frame, inner));
}

/**
 * Resolves once nothing has scrolled, and `element` has not moved, for two frames. Some things never rest.
 * @param {Element | null} element
 */
async function untilStill(element) {
  const place = () => JSON.stringify(element?.getBoundingClientRect());
  let [calm, last] = [0, place()];
  const stir = () => (calm = -1);
  addEventListener("scroll", stir, true);
  for (let frames = 0; calm < 2 && frames < 30; frames++) {
    await nextFrame();
    const now = place();
    calm = now === last ? calm + 1 : 0;
    last = now;
  }
  removeEventListener("scroll", stir, true);
}
