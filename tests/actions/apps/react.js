import { createElement as h, useState } from "react";
import { createRoot } from "react-dom/client";

const TYPES = { Name: "text", Day: "date", Time: "time", Count: "number", Password: "password" };

function Form() {
  const [state, setState] = useState({ Size: "S", Gift: false });
  const [saves, setSaves] = useState(0);
  const set = (name, property) => (event) => setState({ ...state, [name]: event.target[property] });
  const bound = (name) => ({ value: state[name] ?? "", onChange: set(name, "value") });
  const save = () => setSaves(window.log.push(state));
  return [
    ...Object.entries(TYPES).map(([name, type]) => h("label", null, name, h("input", { type, ...bound(name) }))),
    h("label", null, "Size", h("select", bound("Size"), h("option", null, "S"), h("option", null, "L"))),
    h("label", null, "Gift", h("input", { type: "checkbox", checked: state.Gift, onChange: set("Gift", "checked") })),
    h("label", null, "Frozen", h("input", { value: "ice", onChange() {} })),
    h("button", { key: saves, onClick: save }, "Save"),
  ];
}

setTimeout(() => createRoot(document.getElementById("app")).render(h(Form)), 100);
