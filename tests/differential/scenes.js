// Seeded scenes: one control, wrapped in layers, behind an obstacle, and one action on it.

const LAYERS = ["far", "scroller", "translate", "scale", "rotate", "shadow", "frame", "crossFrame"];
const CLICKS = [{}, {}, {}, { count: 2 }, { button: "right" }, { modifiers: ["Shift"] }];
const TEXTS = ["plain", "two words", "é東京🐑", "<b>&\"'"];

/** mulberry32 */
function generator(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

export function sceneOf(seed) {
  const random = generator(seed);
  const below = (limit) => Math.floor(random() * limit);
  const pick = (choices) => choices[below(choices.length)];

  const layers = Array.from({ length: below(4) }, () => ({ kind: pick(LAYERS), amount: random() }));
  const frames = layers.filter(isFrame).length;
  const control = pick(["button", "button", "link", "input", "textarea", "editable", "checkbox", "select"]);
  const step = {
    button: () => (below(5) ? { action: "click", ...pick(CLICKS) } : { action: "hover" }),
    link: () => ({ action: "click" }),
    input: () => ({ action: "fill", value: pick(TEXTS) }),
    textarea: () => ({ action: "fill", value: `${pick(TEXTS)}\n${pick(TEXTS)}` }),
    editable: () => ({ action: "fill", value: pick(TEXTS) }),
    checkbox: () => ({ action: "check", checked: true }),
    select: () => ({ action: "select", option: "second" }),
  }[control]();
  const selector = pick([
    "#target",
    ...({
      button: ["text=Target", 'role=button[name="Target"]'],
      link: ["text=Target", 'role=link[name="Target"]'],
    }[control] ?? ["label=Target"]),
  ]);

  const byPointer = ["click", "hover", "check"].includes(step.action);
  const canBeDisabled = !["link", "editable"].includes(control) && step.action !== "hover";
  const blocking = [
    "unmounted",
    "hidden",
    ...(byPointer ? ["overlay", "overlay"] : []),
    ...(canBeDisabled ? ["disabled"] : []),
  ];
  const kind = pick([
    ...blocking,
    "none",
    "glass",
    "sticky",
    "slide",
    "replaced",
    ...(byPointer ? ["replacedOnHover"] : []),
  ]);
  const forever = blocking.includes(kind) && below(4) === 0;
  // These can lie in any frame above the control. The rest happen to the control itself.
  const depth = ["overlay", "glass", "sticky"].includes(kind) ? below(frames + 1) : frames;
  return { layers, control, step, selector, frames, obstacle: { kind, depth, forever, ms: 20 + below(120) } };
}

function isFrame({ kind }) {
  return kind === "frame" || kind === "crossFrame";
}

/** Playwright takes a frame's place to be an offset, so it is no guide where one is scaled or rotated. */
export function suitsPlaywright({ layers }) {
  const bent = layers.findIndex(({ kind }) => kind === "scale" || kind === "rotate");
  return bent < 0 || !layers.slice(bent).some(isFrame);
}

/** Whether an outcome is possible at all: the action did its job, once and to nothing else, or it failed and did nothing. */
export function isSound({ step, obstacle }, { ok, events, state }) {
  if (obstacle.forever) return !ok && events.length === 0 && [undefined, "", "old", "first", false].includes(state);
  const count = (type) => events.filter((event) => event.type === type).length;
  const done = {
    click: () =>
      count("mousedown") === (step.count ?? 1) && count(step.button ? "contextmenu" : "click") === (step.count ?? 1),
    hover: () => state === "hovered" && events.length === 0,
    fill: () => state === step.value,
    check: () => state === true && count("click") === 1,
    select: () => state === step.option && count("change") === 1,
  };
  return ok && events.every(({ on }) => on === "target") && done[step.action]();
}
