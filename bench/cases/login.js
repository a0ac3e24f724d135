// From a saved login to a page that shows it.

import assert from "node:assert/strict";
import { VIEWPORT } from "../lib/chrome.js";
import { bothDoors } from "../lib/fleet.js";
import { fasterThan } from "../lib/targets.js";

const READ = `document.querySelector("#who").textContent + ":" + localStorage.length`;

/**
 * @param {import("../lib/stage.js").Stage} stage
 * @param {number} items How many localStorage items the login has beside its cookie.
 */
async function login(stage, items) {
  const url = await stage.site.url("/account");
  const { hostname: domain, origin } = new URL(url);
  const sameSite = /** @type {const} */ ("Lax");
  const cookie = {
    name: "user",
    value: "ada",
    domain,
    path: "/",
    expires: -1,
    httpOnly: true,
    secure: false,
    sameSite,
  };
  const localStorage = Array.from({ length: items }, (_, n) => ({ name: `key${n}`, value: "x".repeat(200) }));
  return { url, storageState: { cookies: [cookie], origins: items ? [{ origin, localStorage }] : [] } };
}

/** @param {string} name @param {number} items @returns {import("../lib/measure.js").Case} */
function firstPage(name, items) {
  return {
    name: `login: ${name}`,
    about: `A new browser with a saved cookie and ${items} localStorage items, and its first page, which reads them.`,
    rounds: 30,
    contenders: {
      ...bothDoors(async (stage, door) => {
        const [fleet, { url, storageState }] = await Promise.all([stage.fleet(), login(stage, items)]);
        const { id } = await fleet.send(door, "context.create", "POST /v1/contexts", { storageState });
        return {
          async run() {
            const session = await fleet.create(door, { context: { id } });
            return {
              session,
              shown: await session.run({ action: "goto", url }, { action: "evaluate", expression: READ }),
            };
          },
          async check({ session, shown }) {
            await session.command("release");
            assert.equal(shown, `ada:${items}`);
          },
        };
      }),
      async Playwright(stage) {
        const { url, storageState } = await login(stage, items);
        return {
          async run() {
            const browser = await stage.playwright();
            const page = await browser.newPage({ viewport: VIEWPORT, storageState });
            await page.goto(url);
            return { browser, shown: await page.evaluate(READ) };
          },
          async check({ browser, shown }) {
            await browser.close();
            assert.equal(shown, `ada:${items}`);
          },
        };
      },
    },
    targets: [fasterThan(2, "Playwright")],
  };
}

export default [firstPage("first page", 20), firstPage("first page, cookies only", 0)];
