// From nothing to a loaded page in a browser of its own.

import assert from "node:assert/strict";

import { bothDoors } from "../lib/fleet.js";
import { fasterThan } from "../lib/targets.js";

/** @typedef {(url: string) => Promise<{ title: () => Promise<string>, close: () => Promise<unknown> }>} Start */

/**
 * @param {(start: Start, url: string, stage: import("../lib/stage.js").Stage) => import("../lib/measure.js").Trial} trial
 * @returns {Record<string, import("../lib/measure.js").Contender>}
 */
function contenders(trial) {
  /** @param {import("../lib/stage.js").Stage} stage @param {Start} start */
  const using = async (stage, start) => trial(start, await stage.site.url("/login"), stage);
  /** @param {boolean} tuned @returns {import("../lib/measure.js").Contender} */
  const bare = (tuned) => (stage) =>
    using(stage, async (url) => {
      const tab = await stage.bareCdp(tuned);
      await tab.goto(url);
      return { title: () => tab.evaluate("document.title"), close: () => tab.close() };
    });
  return {
    ...bothDoors(async (stage, door) => {
      const fleet = await stage.fleet();
      return using(stage, async (url) => {
        const session = await fleet.create(door);
        const { title } = await session.goto(url);
        return { title: async () => title, close: () => session.command("release") };
      });
    }),
    Playwright: (stage) =>
      using(stage, async (url) => {
        const page = await stage.playwrightPage();
        await page.goto(url);
        return { title: () => page.title(), close: async () => page.context().browser()?.close() };
      }),
    Puppeteer: (stage) =>
      using(stage, async (url) => {
        const page = await stage.puppeteerPage();
        await page.goto(url);
        return { title: () => page.title(), close: () => page.browser().close() };
      }),
    "bare CDP": bare(false),
    "bare CDP, Drover's flags": bare(true),
  };
}

/** @param {Awaited<ReturnType<Start>>} browser */
async function finish(browser) {
  const title = await browser.title();
  await browser.close();
  return title;
}

/** @type {import("../lib/measure.js").Case[]} */
export default [
  {
    name: "start: first page",
    about: "A new browser and its first page. Drover takes the browser from its warm pool, which is full.",
    rounds: 30,
    contenders: contenders((start, url) => ({
      run: () => start(url),
      check: async (browser) => assert.equal(await finish(browser), "Sign in"),
    })),
    targets: [fasterThan(4, "Playwright", "Puppeteer")],
  },
  ...[1, 4].map((lanes) => ({
    name: `start: 40 sessions, ${lanes} at a time`,
    about: "Browsers are opened, used and closed with no rest. Twenty go first, untimed, and use up any warm pool.",
    brief: true,
    rounds: 5,
    contenders: contenders((start, url, stage) => {
      /** @param {number} count */
      const sessions = (count) =>
        Promise.all(
          Array.from({ length: lanes }, async () => {
            const titles = [];
            while (titles.length < count / lanes) titles.push(await finish(await start(url)));
            return titles;
          }),
        );
      return {
        before: () => sessions(stage.size(20, 0)),
        run: () => sessions(stage.size(40, 4)),
        check: (titles) => assert.deepEqual(titles.flat(), Array(stage.size(40, 4)).fill("Sign in")),
      };
    }),
    targets: [fasterThan(2, "Playwright", "Puppeteer")],
  })),
];
