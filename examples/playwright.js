// Drives a session with Playwright, moves it to another worker, and carries on at the same URL.
//
//   npm install playwright-core
//   DROVER_URL=http://127.0.0.1:7070 DROVER_API_KEY=… node examples/playwright.js https://example.com

import process from "node:process";
import { chromium } from "playwright-core";
import { drover } from "./http.js";

// Without `keepAlive`, the session would end soon after Playwright leaves.
const { id, connectUrl } = await drover("", { keepAlive: true });

/** @param {(page: import("playwright-core").Page) => Promise<void>} use */
async function withPage(use) {
  const browser = await chromium.connectOverCDP(connectUrl);
  try {
    // Only the default context is saved, so use its page.
    await use(browser.contexts()[0].pages()[0]);
  } finally {
    await browser.close();
  }
}

try {
  await withPage(async (page) => {
    await page.goto(process.argv[2]);
    await page.evaluate(() => localStorage.setItem("note", "written before the move"));
  });
  await drover(`/${id}/move`, {});
  await withPage(async (page) => {
    await page.waitForLoadState();
    console.log(`${await page.title()}: ${await page.evaluate(() => localStorage.getItem("note"))}`);
  });
} finally {
  await drover(`/${id}/release`, {});
}
