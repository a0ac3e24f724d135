import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { chromium } from "playwright-core";
import { PATIENCE_MS, eventually, newSession, newSite } from "../support/js/session.js";

async function connect(t, session) {
  const browser = await chromium.connectOverCDP(session.connectUrl, { timeout: PATIENCE_MS });
  t.after(() => browser.close());
  const [context] = browser.contexts();
  context.setDefaultTimeout(PATIENCE_MS);
  return { browser, context, page: context.pages()[0] };
}

test("it drives pages, frames and popups beside batches, and finds them again after a move", async (t) => {
  const url = await newSite(t, {
    "/": `<input id=name><input type=file><iframe src="{other}/frame"></iframe><a href="/popup" target=_blank>more</a>`,
    "/frame": `<button onclick="this.textContent = 'pressed'">press</button>`,
    "/popup": `<title>Popup</title>`,
  });
  const session = await newSession(t);
  const { browser, context, page } = await connect(t, session);
  await page.goto(url("/"));
  await page.fill("#name", "Ada");
  await page.frameLocator("iframe").getByText("press").click();
  await page.setInputFiles("[type=file]", import.meta.filename);
  assert.match(await page.evaluate(`document.querySelector("[type=file]").files[0].text()`), /^import assert/);
  assert.equal(await session.evaluate(`document.querySelector("#name").value`), "Ada");
  const [popup] = await Promise.all([page.waitForEvent("popup"), session.run({ action: "click", selector: "a" })]);
  await popup.waitForLoadState();
  assert.equal(await popup.title(), "Popup");
  await page.route("**/mocked", (route) => route.fulfill({ body: "mock" }));
  assert.equal(await page.evaluate(`fetch("/mocked").then((it) => it.text())`), "mock");
  assert.ok((await page.screenshot()).length > 1000);
  assert.ok((await (await context.newCDPSession(page)).send("Page.getLayoutMetrics")).cssLayoutViewport);
  await context.addCookies([{ name: "who", value: "ada", url: url("/") }]);

  await Promise.all([once(browser, "disconnected"), session.command("move")]);
  const again = await connect(t, session);
  const pages = again.context.pages();
  assert.deepEqual(pages.map((it) => it.url()).sort(), [url("/"), url("/popup")]);
  const form = pages.find((it) => it.url() === url("/"));
  assert.deepEqual([await form.inputValue("#name"), await form.evaluate("document.cookie")], ["Ada", "who=ada"]);

  for (const page of pages) await page.close();
  await again.browser.close();
  await session.command("move");
  await session.goto(url("/popup"));
  assert.equal(await session.evaluate("document.hasFocus()"), true);
});

test("downloads before, during and after a connection land in the workspace, and the client hears of its own", async (t) => {
  const url = await newSite(t, { "/": `<a href="/a.csv">get</a>` });
  const session = await newSession(t);
  const byBatch = async () =>
    (await session.run({ action: "click", selector: "a" }, { action: "wait", download: true })).path;
  const byClient = async (page) => {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("a")]);
    assert.deepEqual([download.suggestedFilename(), await download.failure()], ["a.csv", null]);
  };
  await session.goto(url("/"));
  assert.equal(await byBatch(), "downloads/a.csv");
  const { browser, page } = await connect(t, session);
  let heard = 0;
  page.on("download", () => heard++);
  await byClient(page);
  const apart = await (await browser.newContext()).newPage();
  await apart.goto(url("/"));
  await byClient(apart);
  await browser.close();
  assert.deepEqual([heard, await byBatch()], [1, "downloads/a (3).csv"]);
  assert.equal(await session.evaluate("document.hasFocus()"), true);
  assert.equal((await session.run({ action: "tabs" })).tabs.length, 1);
});

test("it connects while a dialog is open, and answers the dialog that it means", async (t) => {
  const session = await newSession(t);
  await session.goto((await newSite(t, { "/": `<button onclick="answer = confirm('Sure?')">ask</button>` }))("/"));
  await session.run({ action: "click", selector: "button" });
  const { page } = await connect(t, session);
  assert.equal(await page.evaluate("answer"), false);
  await page.evaluate("alert('with no listener')");
  page.on("dialog", (dialog) => (dialog.type() === "prompt" ? dialog.accept("yes") : dialog.dismiss()));
  assert.deepEqual(await page.evaluate("[1, 2, 3].map(() => (alert('first'), prompt('second')))"), [
    "yes",
    "yes",
    "yes",
  ]);

  await session.command("handover", { reason: "A question" });
  await page.evaluate("setTimeout(() => (answer = prompt('for the person')))");
  await eventually(() => session.run({ action: "dialog", accept: true, text: "mine" }), undefined);
  assert.equal(await page.evaluate("answer"), "mine");
});
