// A React form that mounts late. `window.state` is the app's own state.
const { createElement: h, useState } = window.require("react");

function Form() {
  const [form, setForm] = useState({ name: "", notes: "", gift: false, size: "s", speed: "slow", card: "" });
  window.state = form;
  const bind = (id) => ({ id, value: form[id], onChange: (event) => setForm({ ...form, [id]: event.target.value }) });
  const speed = (value) =>
    h("input", { ...bind("speed"), id: value, type: "radio", name: "speed", value, checked: form.speed === value });
  return h(
    "form",
    { method: "post", action: "/submitted" },
    h("input", bind("name")),
    h("textarea", bind("notes")),
    h("input", {
      id: "gift",
      type: "checkbox",
      checked: form.gift,
      onChange: () => setForm({ ...form, gift: !form.gift }),
    }),
    form.gift && h("input", { ...bind("card"), id: "greeting" }),
    h("select", bind("size"), h("option", null, "s"), h("option", null, "xl")),
    speed("slow"),
    speed("fast"),
  );
}

addEventListener("load", () =>
  setTimeout(() => window.require("react-dom/client").createRoot(document.querySelector("main")).render(h(Form)), 300),
);
