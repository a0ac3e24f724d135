// A row for each action, with its counterpart in Playwright over `connectUrl`.

import assert from "node:assert/strict";
import { comesTrue } from "../lib/work.js";
import { docsUrl } from "./sites.js";

/** @typedef {import("../matrix.js").Row} Row @typedef {import("../matrix.js").Scene} Scene @typedef {import("playwright-core").Page} Page */

const LAST_LINK = "div.footer a";
const LAST_TODO = "#todo-list li:last-child";

/**
 * @param {string} name The action, and after a comma what sets the row apart.
 * @param {object | ((scene: Scene) => object)} fields
 * @param {(page: Page, scene: Scene) => Promise<unknown>} [cdp]
 * @param {Partial<Row> & { check?: (value: any, scene: Scene) => unknown }} [more]
 * @returns {Row}
 */
function action(name, fields, cdp, { check, ...more } = {}) {
  const run = async (/** @type {Scene} */ scene) => {
    const given = typeof fields === "function" ? fields(scene) : fields;
    const value = await scene.session.run({ action: name.split(",")[0], ...given });
    if (check) assert.ok(check(value, scene), `unexpected: ${JSON.stringify(value).slice(0, 200)}`);
  };
  return { name, site: "docs", run, cdp, ...more };
}

/** @param {object[]} actions @returns {Partial<Row>} */
const after = (...actions) => ({ before: ({ session }) => session.run(...actions) });
/** @param {Scene} scene */
const url = ({ origin, scale }) => docsUrl(origin, scale);
/** @param {Scene} scene */
const words = ({ scale, round }) => `${round} wool, silk`.repeat(scale);
/** @param {Scene} scene */
const jar = ({ origin, scale, round }) =>
  Array.from({ length: 10 * scale }, (_, n) => ({ name: `c${n}`, value: `${round}`, url: origin }));
/** @param {Scene} scene */
const numbers = ({ scale }) => `Array.from({length: ${1000 * scale}}, (_, n) => ({n}))`;
/** @param {Scene} scene */
const elsewhere = ({ session, origin }) => session.goto(`${origin}/python/about.html`);
/** @param {Scene} scene */
const oneTab = async ({ session }) => {
  while ((await session.run({ action: "tabs" })).tabs.length > 1) await session.run({ action: "closeTab", index: 1 });
};
/** @type {Partial<Row>} */
const TODOS = { site: "todos" };
const EMPTY_FIELD = { ...TODOS, ...after({ action: "fill", selector: "#new-todo", value: "" }) };
/** @type {Partial<Row>} */
const SECOND_TAB = {
  // Playwright hears of the tab some time after Drover has answered.
  before: ({ session, page }) => Promise.all([page?.context().waitForEvent("page"), session.run({ action: "newTab" })]),
  after: oneTab,
};
const hasContent = { check: (/** @type {any} */ value) => value.content.includes("Python") };

/** @type {Row[]} */
const reading = [
  action("content, markdown", {}, undefined, hasContent),
  action("content, text", { format: "text" }, (page) => page.innerText("body"), hasContent),
  action("content, html", { format: "html" }, (page) => page.content(), hasContent),
  action("elements", {}, (page) => page.locator("body").ariaSnapshot(), { check: ({ count }) => count > 20 }),
  action(
    "evaluate",
    (scene) => ({ expression: numbers(scene) }),
    (page, scene) => page.evaluate(numbers(scene)),
    {
      check: (value, { scale }) => value.length === 1000 * scale,
    },
  ),
  action("screenshot", {}, (page) => page.screenshot()),
  action("screenshot, full page", { fullPage: true }, (page) => page.screenshot({ fullPage: true })),
  action("pdf", {}, (page) => page.pdf()),
  action("wait, CSS", { selector: LAST_LINK }, (page) => page.locator(LAST_LINK).first().waitFor()),
  action("wait, text", { text: "Last updated on" }, (page) => page.getByText("Last updated on").waitFor()),
  action("wait, text=", { selector: "text=Found a bug" }, (page) => page.getByText("Found a bug").waitFor()),
  action("wait, role=", { selector: 'role=link[name="Found a bug"]' }, (page) =>
    page.getByRole("link", { name: "Found a bug" }).waitFor(),
  ),
  action("wait, label=", { selector: "label=Quick search" }, (page) =>
    page.getByLabel("Quick search").last().waitFor(),
  ),
  action("step", { instruction: "Scroll down a little" }),
  action("extract", { instruction: "The title" }),
];

/** @type {Row[]} */
const pointing = [
  action("hover", { selector: LAST_LINK }, (page) => page.locator(LAST_LINK).first().hover()),
  action("click", { selector: "h1" }, (page) => page.locator("h1").click()),
  action(
    "scroll",
    ({ round }) => ({ deltaY: round % 2 ? -400 : 400 }),
    (page, { round }) => page.mouse.wheel(0, round % 2 ? -400 : 400),
  ),
  action(
    "move",
    ({ round, scale }) => ({ x: 1270, y: 100 + round, steps: scale }),
    (page, { round, scale }) => page.mouse.move(1270, 100 + round, { steps: scale }),
  ),
  // Playwright keeps its own note of the buttons, which an action between its calls would make untrue.
  action("mouse_down", {}, undefined, {
    after: ({ session }) => session.run({ action: "mouse_up" }),
  }),
  action("mouse_up", {}, undefined, after({ action: "mouse_down" })),
  action("cursor", {}),
  action("drag", { from: "h1", to: "section > p" }, (page) =>
    page.locator("h1").dragTo(page.locator("section > p").first()),
  ),
];

/** @type {Row[]} */
const navigating = [
  action(
    "goto",
    (scene) => ({ url: url(scene) }),
    (page, scene) => page.goto(url(scene)),
    { before: elsewhere },
  ),
  action("reload", {}, (page) => page.reload()),
  action("back", {}, (page) => page.goBack(), { before: elsewhere }),
  action("forward", {}, (page) => page.goForward(), after({ action: "back" })),
  action("tabs", {}),
  action(
    "newTab",
    (scene) => ({ url: url(scene) }),
    async (page, scene) => (await page.context().newPage()).goto(url(scene)),
    { after: oneTab },
  ),
  action("switchTab", { index: 0 }, (page) => page.bringToFront(), SECOND_TAB),
  action("closeTab", {}, async (page) => page.context().pages()[1].close(), SECOND_TAB),
  action(
    "setCookies",
    (scene) => ({ cookies: jar(scene) }),
    (page, scene) => page.context().addCookies(jar(scene)),
  ),
  action("cookies", {}, (page) => page.context().cookies(), {
    before: (scene) => scene.session.run({ action: "setCookies", cookies: jar(scene) }),
    check: ({ cookies }, { scale }) => cookies.length === 10 * scale,
  }),
  action("dialog", { accept: true }, undefined, {
    before: ({ session }) => session.command("actions", { action: "evaluate", expression: "confirm('Sure?')" }),
  }),
  {
    name: "waitForHuman, until a handback",
    site: "docs",
    async run({ session }) {
      const waiting = session.run({ action: "waitForHuman", reason: "Look" });
      assert.ok(await comesTrue(async () => (await session.get()).attention, 30, 1));
      await Promise.all([waiting, session.command("handback")]);
    },
  },
];

/** @type {Row[]} */
const apps = [
  action(
    "fill",
    (scene) => ({ selector: "#new-todo", value: words(scene) }),
    (page, scene) => page.fill("#new-todo", words(scene)),
    TODOS,
  ),
  action(
    "type",
    (scene) => ({ selector: "#new-todo", text: words(scene) }),
    (page, scene) => page.locator("#new-todo").pressSequentially(words(scene)),
    EMPTY_FIELD,
  ),
  action("press", { selector: "#new-todo", key: "Enter" }, (page) => page.press("#new-todo", "Enter"), {
    ...TODOS,
    ...after({ action: "fill", selector: "#new-todo", value: "Shear" }),
  }),
  action("key", { keys: "Control+A" }, (page) => page.keyboard.press("Control+A"), EMPTY_FIELD),
  action(
    "check",
    ({ round }) => ({ selector: `${LAST_TODO} .toggle`, checked: round % 2 === 0 }),
    (page, { round }) => page.setChecked(`${LAST_TODO} .toggle`, round % 2 === 0),
    TODOS,
  ),
  action(
    "select",
    ({ round }) => ({ selector: "#servers", option: round % 2 ? "/a" : "/b" }),
    (page, { round }) => page.selectOption("#servers", round % 2 ? "/a" : "/b"),
    { site: "swagger" },
  ),
  action(
    "upload",
    { selector: "input[type=file]", path: "scan.bin" },
    (page, { scale }) =>
      page.setInputFiles("input[type=file]", {
        name: "scan.bin",
        mimeType: "text/plain",
        buffer: Buffer.alloc(50_000 * scale),
      }),
    {
      site: "swagger",
      before: ({ send, scale }) =>
        send("session.{id}.files.write", { path: "scan.bin", data: Buffer.alloc(50_000 * scale) }),
    },
  ),
  action(
    "click, in an app",
    { selector: "text=Count flock 3" },
    (page) => page.getByText("Count flock 3", { exact: true }).click(),
    { site: "swagger" },
  ),
  action("elements, of an app", {}, (page) => page.locator("body").ariaSnapshot(), { site: "swagger" }),
  action("content, of an app", {}, undefined, { site: "swagger" }),
];

export default [...reading, ...pointing, ...navigating, ...apps];
