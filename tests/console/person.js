// A person at the console, in a browser of their own.

import assert from "node:assert/strict";
import { after } from "node:test";
import { chromium } from "playwright-core";
import { findChrome } from "../../bench/lib/chrome.js";
import { PATIENCE_MS, eventually } from "../support/js/session.js";

const browser = await chromium.launch({ executablePath: findChrome() });
after(() => browser.close());

/** The test fails if the page throws, breaks its policy, or puts a key in the URL of a request. */
export async function openConsole(t, fragment) {
  const context = await browser.newContext({ viewport: { width: 1100, height: 620 } });
  context.setDefaultTimeout(PATIENCE_MS);
  const [page, faults] = [await context.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => {
    const [url] = request.url().split("#");
    if ([process.env.API_KEY, "shop-key"].some((key) => url.includes(key))) faults.push(url);
  });
  t.after(() => context.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(`${process.env.HTTP_URL}/${fragment}`);

  const row = (name) => page.getByRole("row").filter({ has: page.getByText(name, { exact: true }) });
  const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
  return {
    page,
    row,
    press,
    follow: (name) => page.getByRole("link", { name, exact: true }).click(),
    sees: (text, within = page) => within.getByText(text).first().waitFor(),
    lists: (names) => eventually(() => page.locator("tbody .name").allTextContents(), names),
    async confirm(name, verb) {
      await press(row(name), verb);
      await press(page.getByRole("dialog"), verb);
    },
    async picture(name) {
      const folder = process.env.DROVER_TEST_PICTURES;
      for (const colorScheme of folder ? ["dark", "light"] : []) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png` });
      }
    },
  };
}
