import assert from "node:assert/strict";
import { test } from "node:test";
import { call, eventually, newSession, newSite } from "../support/js/session.js";
import { openView } from "./person.js";

/** Each element is a row of 400 × 100 pixels. */
const ROWS = `<style>html { background: #0f0 } body { margin: 0 }
  body > :not(script) { display: block; box-sizing: border-box; width: 400px; height: 100px; margin: 0; border: 0 }</style>`;
const row = (index) => [200, index * 100 + 50];

async function start(t, pages, fields, options) {
  const url = await newSite(t, Object.fromEntries(Object.entries(pages).map(([path, html]) => [path, ROWS + html])));
  const session = await newSession(t, fields);
  await session.goto(url("/"));
  const view = await openView(t, session.liveUrl, options);
  await view.sees("#0f0");
  const holds = (expression, expected) => eventually(() => session.evaluate(expression), expected);
  return { ...view, url, session, holds, keyboard: view.page.keyboard, mouse: view.page.mouse };
}

test("cards and one-time codes are kept out of the log", async (t) => {
  const { click, holds, keyboard, session } = await start(t, {
    "/": `<input name=anything onchange="console.log('card', value)">
      <input id=code autocomplete=one-time-code oninput="value.length === 6 && console.log('code', value)">`,
  });
  await click(...row(0));
  await keyboard.type("4242424242424242");
  await keyboard.press("Tab");
  await keyboard.type("918273");
  await holds("code.value", "918273");
  const logged = async () =>
    (await call("GET", `/v1/sessions/${session.id}/events?types=console`)).data.map(({ text }) => text);
  await eventually(logged, ["card [redacted]", "code [redacted]"]);
});

test("keys, input methods and the clipboard", async (t) => {
  const { page, click, holds, keyboard } = await start(t, {
    "/": `<textarea id=area></textarea><input id=code onpaste="pasted = event.clipboardData.getData('text'); return false">`,
  });
  await click(...row(0));
  const ascii = String.fromCharCode(...Array.from({ length: 95 }, (_, index) => 32 + index));
  await keyboard.type(`${ascii}\nab`);
  for (const key of ["ArrowLeft", "Shift+KeyX", "End", "Shift+ArrowLeft", "Backspace"]) await keyboard.press(key);
  await holds("area.value", `${ascii}\naX`);

  await keyboard.press("Control+a");
  const copied = () => keyboard.press("Control+c").then(() => page.evaluate("navigator.clipboard.readText()"));
  await eventually(copied, `${ascii}\naX`);
  await page.evaluate("navigator.clipboard.writeText('東京 🐑')");
  await keyboard.press("Control+v");
  const cdp = await page.context().newCDPSession(page);
  await cdp.send("Input.imeSetComposition", { text: "ひつじ", selectionStart: 3, selectionEnd: 3 });
  await keyboard.insertText("羊");
  await keyboard.type("é");
  await holds("area.value", "東京 🐑羊é");

  await keyboard.press("Tab");
  await keyboard.press("Control+v");
  await holds("[globalThis.pasted, code.value]", ["東京 🐑", ""]);
});

test("buttons, the cursor, drag and drop, and the wheel", async (t) => {
  const { page, click, spot, holds, mouse } = await start(t, {
    "/": `<script>seen = []</script>
      <p style="cursor: pointer" ondblclick="seen.push('double')" oncontextmenu="seen.push('right'); return false"></p>
      <p draggable=true ondragstart="event.dataTransfer.setData('text', 'wool')">drag</p>
      <p ondragover="return false" ondrop="seen.push(event.dataTransfer.getData('text'))"></p><p style="height: 3000px">`,
  });
  await click(...row(0), { clickCount: 2 });
  await click(...row(0), { button: "right" });
  await eventually(() => page.locator("#screen").evaluate((it) => it.style.cursor), "pointer");
  await mouse.move(...(await spot(...row(1))));
  await mouse.down();
  await mouse.move(...(await spot(...row(2))), { steps: 5 });
  await mouse.up();
  await holds("seen", ["double", "right", "wool"]);
  await mouse.wheel(0, 300);
  await holds("scrollY", 300);
});

test("a select's list, by mouse and by keys, in the page and in a cross-site frame", async (t) => {
  const select = `<select onchange="top.postMessage(value, '*')"><option>Ewe<option disabled>Wolf
    <optgroup label="Young"><option>Lamb<option>&lt;b>Hogget</optgroup></select>`;
  const { page, click, holds, keyboard, picture } = await start(t, {
    "/": `${select}<iframe src="{other}/frame"></iframe><script>seen = []; onmessage = ({ data }) => seen.push(data)</script>`,
    "/frame": select,
  });
  const menu = page.locator("#menu");
  await click(...row(0));
  await menu.waitFor();
  await picture("select");
  await menu.getByText("Lamb").click();
  await holds("seen", ["Lamb"]);
  for (const keys of [
    ["ArrowDown", "Escape"],
    ["ArrowUp", "Enter"],
  ]) {
    await keyboard.press("Space");
    await menu.waitFor();
    for (const key of keys) await keyboard.press(key);
  }
  await holds("seen", ["Lamb", "Ewe"]);
  await click(...row(1));
  await menu.getByText("<b>Hogget").click();
  await holds("seen", ["Lamb", "Ewe", "<b>Hogget"]);
  assert.ok(await menu.isHidden());
});

test("dialogs, and a popup that signs in and closes itself", async (t) => {
  const { page, click, holds, keyboard, sees, tabs, picture } = await start(t, {
    "/": `<title>Shop</title><button onclick="answers = [prompt('<i>Name?</i>', 'Ann'), confirm('Sure?'), confirm('Sure?')]"></button>
      <button onclick="window.open('{other}/popup')"></button><script>onmessage = ({ data }) => (who = data)</script>`,
    "/popup": `<title>Sign in</title><style>html { background: #00f }</style>
      <input onchange="opener.postMessage(value, '*'); window.close()">`,
  });
  await click(...row(0));
  await page.getByText("<i>Name?</i>").waitFor();
  await picture("dialog");
  await keyboard.type("Bea\n");
  await page.getByText("Sure?").waitFor();
  await page.getByRole("button", { name: "OK" }).click();
  await page.getByRole("button", { name: "Cancel" }).click();
  await holds("answers", ["Bea", true, false]);

  await click(...row(1));
  await Promise.all([sees("#00f"), tabs(["Shop", "Sign in"])]);
  await click(...row(0));
  await keyboard.type("ada\n");
  await Promise.all([sees("#0f0"), tabs(["Shop"]), holds("globalThis.who", "ada")]);
});

test("tabs, history and the address bar, which keeps to the session's rules", async (t) => {
  const pages = {
    "/": "<title>Green</title>",
    "/red": "<title><img src=x></title><style>html { background: #f00 }</style>",
  };
  const { page, url, session, sees, tabs, keyboard } = await start(t, pages, { allowedDomains: ["127.0.0.1"] });
  const go = async (address) => {
    await keyboard.press("Control+l");
    await keyboard.type(`${address}\n`);
  };
  await go(url("/red").replace("http://", ""));
  await Promise.all([sees("#f00"), tabs(["<img src=x>"])]);
  await page.getByTitle("Back").click();
  await sees("#0f0");
  await eventually(() => page.getByLabel("Address").inputValue(), url("/"));
  await go("file:///workspace");
  await page.getByText("Only http and https").waitFor();
  await go(url("/", "localhost"));
  await page.getByText("not in allowedDomains").waitFor();
  await go("127.0.0.1:1");
  await page.getByText("This page could not be loaded").waitFor();
  await page.getByTitle("Back").click();
  await tabs(["Green"]);

  await page.getByRole("button", { name: "New tab" }).click();
  await keyboard.type(`${url("/red")}\n`);
  await Promise.all([sees("#f00"), tabs(["Green", "<img src=x>"])]);
  assert.equal(await session.evaluate("document.title"), "Green");
  await page.getByRole("tab", { name: "Green" }).click();
  await sees("#0f0");
  await session.run({ action: "switchTab", index: 1 });
  await sees("#f00");
  await page.getByTitle("Close tab").last().click();
  await Promise.all([sees("#0f0"), tabs(["Green"])]);
});

test("a tap on a phone is a click, and its keyboard types", async (t) => {
  const phone = { viewport: { width: 390, height: 700 }, hasTouch: true, isMobile: true };
  const { page, spot, holds, keyboard, picture } = await start(t, { "/": "<input id=field>" }, {}, phone);
  await page.touchscreen.tap(...(await spot(...row(0))));
  await page.getByTitle("Keyboard").tap();
  await keyboard.insertText("baa");
  await holds("field.value", "baa");
  await picture("phone");
});
