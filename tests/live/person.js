// A person at the live view, in a browser of their own.

import { after } from "node:test";
import { chromium } from "playwright-core";
import { findChrome } from "../../bench/lib/chrome.js";
import { PATIENCE_MS, eventually } from "../support/js/session.js";

const browser = await chromium.launch({ executablePath: findChrome() });
after(() => browser.close());

/** The window is smaller than the session's, so the picture is scaled. */
export async function openView(t, url, options) {
  const permissions = ["clipboard-read", "clipboard-write"];
  const context = await browser.newContext({ viewport: { width: 1000, height: 700 }, permissions, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  t.after(() => context.close());
  const page = await context.newPage();
  page.on("pageerror", (error) => t.test("the page throws nothing", () => Promise.reject(error)));
  await page.goto(url);

  /** Where a point of the remote page is in the window. */
  const spot = async (x, y) => {
    await page.locator("#screen").waitFor();
    const box = await page.locator("#screen").boundingBox();
    const scale = box.width / (await page.locator("#screen").evaluate((it) => it.style.getPropertyValue("--width")));
    return [box.x + x * scale, box.y + y * scale];
  };
  const colourAt = ([x, y]) => {
    const [red, green, blue] = document.querySelector("#screen").getContext("2d").getImageData(x, y, 1, 1).data;
    return `#${[red, green, blue].map((value) => (value > 127 ? "f" : "0")).join("")}`;
  };
  return {
    page,
    spot,
    click: async (x, y, options) => page.mouse.click(...(await spot(x, y)), options),
    /** Waits until the picture has this colour, such as `#0f0`, near its lower right corner. */
    sees: (colour) => eventually(() => page.evaluate(colourAt, [1200, 700]), colour),
    tabs: (titles) => eventually(() => page.getByRole("tab").allTextContents(), titles),
    async picture(name) {
      const folder = process.env.DROVER_TEST_PICTURES;
      if (folder) await page.screenshot({ path: `${folder}/${name}.png` });
    },
  };
}
