import assert from "node:assert/strict";
import { test } from "node:test";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { PATIENCE_MS, eventually, newSession, newSite } from "../support/js/session.js";

async function connect(t, session) {
  const browser = await puppeteer.connect({ browserWSEndpoint: session.connectUrl });
  t.after(() => browser.disconnect());
  const [page] = await browser.pages();
  page.setDefaultTimeout(PATIENCE_MS);
  return { browser, page };
}

test("it shares a page with Playwright and with batches, and leaves the session's viewport as it was", async (t) => {
  const url = await newSite(t, { "/": `<input><script>localStorage.seen = 1</script>` });
  const session = await newSession(t, { viewport: { width: 1000, height: 700 }, userAgent: "Sheepdog" });
  const { browser, page } = await connect(t, session);
  const playwright = await chromium.connectOverCDP(session.connectUrl);
  t.after(() => playwright.close());
  const made = [];
  browser.on("targetcreated", (target) => made.push(target.url()));
  await page.goto(url("/", "localhost"));
  await page.goto(url("/"));
  await page.type("input", "one");
  await playwright.contexts()[0].pages()[0].locator("input").pressSequentially(" two");
  await session.run({ action: "type", text: " three" });
  assert.equal(await page.$eval("input", (input) => input.value), "one two three");
  assert.deepEqual([made, (await browser.pages()).length], [[], 1]);

  const second = await browser.newPage();
  await second.goto(url("/"));
  assert.equal((await session.run({ action: "tabs" })).tabs.length, 2);
  await second.close();
  assert.equal(await session.evaluate("innerWidth"), 800);
  await Promise.all([browser.close(), playwright.close()]);
  await eventually(() => session.evaluate("[innerWidth, innerHeight, navigator.userAgent]"), [1000, 700, "Sheepdog"]);
  assert.equal((await session.get()).recoveries, 0);
});

test("it connects while a dialog is open, and uploads only from the workspace", async (t) => {
  const url = await newSite(t, { "/": `<a href="/a.csv">get</a><input type=file><p onclick="confirm('Sure?')">ask` });
  const session = await newSession(t);
  await session.goto(url("/"));
  await session.run({ action: "click", selector: "a" }, { action: "wait", download: true });
  await session.run({ action: "click", selector: "p" });
  const input = await (await connect(t, session)).page.$("input");
  await assert.rejects(input.uploadFile("/workspace/missing.csv"), /not a file in \/workspace/);
  await input.uploadFile("/workspace/downloads/a.csv");
  assert.equal(await input.evaluate((element) => element.files[0].text()), "a,b\n");
});

test("closing the last tab does not end full Chromium", async (t) => {
  const session = await newSession(t, { engine: "chrome", allowedDomains: [] });
  await (await connect(t, session)).page.close();
  assert.deepEqual([await session.evaluate("1 + 1"), (await session.get()).recoveries], [2, 0]);
});
