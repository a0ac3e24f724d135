// Builds one frame's part of a scene, and records what reaches it.

const query = new URLSearchParams(location.search);
const scene = JSON.parse(query.get("scene"));
const depth = Number(query.get("depth"));
const events = [];
let frame, slot, state;

function element(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstChild;
}

const CONTROLS = {
  button: `<button id="target"><span>Target</span></button>`,
  link: `<a id="target" href="#" onclick="return false" style="line-height:3">Target</a>`,
  input: `<input id="target" aria-label="Target" value="old">`,
  textarea: `<textarea id="target" aria-label="Target">old</textarea>`,
  editable: `<div id="target" aria-label="Target" role="textbox" contenteditable style="width:90px">old</div>`,
  checkbox: `<input id="target" aria-label="Target" type="checkbox">`,
  select: `<select id="target" aria-label="Target"><option>first</option><option>second</option></select>`,
};

const STYLES = {
  far: (amount) => `padding:${800 + amount * 2000}px 0 600px`,
  scroller: (amount) => `overflow:auto;height:${140 + amount * 60}px;scroll-behavior:smooth`,
  translate: (amount) => `transform:translate(${amount * 40}px,${amount * 60}px)`,
  scale: (amount) => `transform:scale(${0.5 + amount * 0.7});transform-origin:0 0`,
  // Anticlockwise, so that what lies far down ends up to the right, where a page can scroll.
  rotate: (amount) => `transform:rotate(${-4 - amount * 14}deg);transform-origin:0 0;margin-top:120px`,
};

function mount() {
  const control = element(CONTROLS[scene.control]);
  // As a framework would: the app's state changes only by the control's events.
  control.addEventListener("input", () => {
    state = scene.control === "checkbox" ? control.checked : (control.value ?? control.textContent);
  });
  slot.replaceChildren(control);
  return control;
}

function build() {
  let parent = document.body;
  for (let index = Number(query.get("from")); index < scene.layers.length; index++) {
    const { kind, amount } = scene.layers[index];
    if (kind === "frame" || kind === "crossFrame") {
      const url = new URL(location);
      if (kind === "crossFrame") url.hostname = url.hostname === "localhost" ? "127.0.0.1" : "localhost";
      url.searchParams.set("from", index + 1);
      url.searchParams.set("depth", depth + 1);
      const size = `width:${700 - depth * 120}px;height:${360 - depth * 60}px`;
      frame = element(
        `<iframe id="frame" style="${size};margin:${amount * 40}px;border:6px solid;padding:5px"></iframe>`,
      );
      frame.src = url;
      return parent.append(frame);
    }
    const layer = parent.appendChild(element(`<div style="${STYLES[kind]?.(amount) ?? ""}"></div>`));
    parent = kind === "shadow" ? layer.attachShadow({ mode: "open" }) : layer;
    if (kind === "scroller") parent.append(element(`<div style="height:500px"></div>`));
  }
  const decoy = () => element(`<button id="decoy" style="display:block;width:160px;height:30px">Other</button>`);
  slot = element(`<div style="min-height:50px"></div>`);
  parent.append(decoy(), slot, decoy());
  mount();
}

/** Each sets an obstacle up, and gives what takes it away. */
const OBSTACLES = {
  none() {},
  overlay: () => cover("inset:0;background:#0003"),
  glass: () => void cover("inset:0;pointer-events:none"),
  sticky: () => void cover("inset:0 0 auto;height:24px;background:#ccc"),
  unmounted: () => (slot.replaceChildren(), mount),
  hidden: () => ((slot.style.visibility = "hidden"), () => (slot.style.visibility = "")),
  disabled: () => ((slot.firstChild.disabled = true), () => (slot.firstChild.disabled = false)),
  replaced: () => ((slot.firstChild.style.display = "none"), mount),
  replacedOnHover: () => void slot.firstChild.addEventListener("mouseover", mount),
  slide: () => void slot.firstChild.animate({ marginLeft: ["150px", "0"] }, scene.obstacle.ms),
};

function cover(style) {
  const sheet = document.body.appendChild(element(`<div id="cover" style="position:fixed;z-index:9;${style}"></div>`));
  return () => sheet.remove();
}

const nameOf = (event) => event.composedPath().find((node) => node.id)?.id ?? "page";

for (const type of ["mousedown", "mouseup", "click", "dblclick", "contextmenu"]) {
  const record = (event) => {
    const { button, detail, shiftKey, isTrusted } = event;
    events.push({ type, on: nameOf(event), button, detail, shiftKey, isTrusted });
  };
  document.addEventListener(type, record, true);
}
if (scene.step.action === "hover") {
  document.addEventListener("mousemove", (event) => (state = nameOf(event) === "target" ? "hovered" : undefined), true);
}

const COMMANDS = {
  arm() {
    slot?.addEventListener("change", (event) => {
      if (scene.control === "select" || scene.control === "checkbox")
        events.push({ type: "change", on: nameOf(event) });
    });
    const { kind, forever, ms } = scene.obstacle;
    const clear = scene.obstacle.depth === depth && OBSTACLES[kind]();
    if (clear && !forever) setTimeout(clear, ms);
  },
  report: (inner = { events: [], state }) => ({ events: [...events, ...inner.events], state: inner.state }),
};

/** Runs a command in every frame, the innermost first. */
window.ask = async (command) => {
  if (!frame) return COMMANDS[command]();
  const { port1, port2 } = new MessageChannel();
  frame.contentWindow.postMessage(command, "*", [port2]);
  const { data } = await new Promise((resolve) => (port1.onmessage = resolve));
  return COMMANDS[command](data);
};
addEventListener("message", async ({ data, ports }) => ports[0].postMessage(await window.ask(data)));

build();
