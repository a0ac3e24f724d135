// Measures for screenshots, and draws on them. The page itself is never touched.

/** The viewport, and the whole page, in the page's coordinates. */
function pageExtent() {
  const sizes = [document.documentElement, document.body].flatMap((element) => element ?? []);
  return {
    view: { x: scrollX, y: scrollY, width: innerWidth, height: innerHeight },
    page: {
      x: 0,
      y: 0,
      width: Math.max(innerWidth, ...sizes.map((element) => element.scrollWidth)),
      height: Math.max(innerHeight, ...sizes.map((element) => element.scrollHeight)),
    },
  };
}

/**
 * Brings an element into view, and gives its corners.
 * @param {Element} element
 */
function cornersOf(element) {
  requireVisible(element);
  element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const own = element.getBoundingClientRect();
  const { left, top, right, bottom } = own.width && own.height ? own : boxesOf(element)[0];
  return [left, right].flatMap((x) => [top, bottom].map((y) => ({ x, y })));
}

/**
 * @param {string} data A picture, in base64.
 * @param {string} type Its MIME type.
 * @param {number | null} quality
 * @param {Spot} tip
 */
async function withPointer(data, type, quality, { x, y }) {
  const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0))]));
  const canvas = document.createElementNS("http://www.w3.org/1999/xhtml", "canvas");
  const pen =
    canvas instanceof HTMLCanvasElement &&
    Object.assign(canvas, { width: picture.width, height: picture.height }).getContext("2d");
  if (!pen) throw new Error("the pointer cannot be drawn on this picture");
  pen.drawImage(picture, 0, 0);
  const arrow = new Path2D(`M${x} ${y}v17l4.5 -4l3 7l3 -1.3l-3 -6.7h5.5z`);
  pen.strokeStyle = "white";
  pen.lineWidth = 2;
  pen.stroke(arrow);
  pen.fill(arrow);
  return pen.canvas.toDataURL(type, (quality ?? 80) / 100).split(",")[1];
}
