// Carrying a signed-in session to another browser, until its pages can be read there.

import assert from "node:assert/strict";
import { VIEWPORT } from "../lib/chrome.js";
import { bothDoors, sessionAt } from "../lib/fleet.js";
import { fasterThan } from "../lib/targets.js";

const SIGN_IN = `fetch("/login", { method: "POST", body: "user=ada" }).then(() => localStorage.setItem("theme", "dark"))`;
const WHO = `who.textContent + " " + localStorage.getItem("theme")`;

/**
 * Runs in the page. Writes that many records of 64 KiB of random bytes, then gives a checksum of all that are there.
 * @param {number} records
 */
async function useDatabase(records) {
  /** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
  const done = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
  const opening = indexedDB.open("bench");
  opening.onupgradeneeded = () => opening.result.createObjectStore("records");
  const database = await done(opening);
  /** @param {IDBTransactionMode} mode */
  const store = (mode) => database.transaction("records", mode).objectStore("records");
  for (let key = 0; key < records; key++)
    await done(store("readwrite").put(crypto.getRandomValues(new Uint8Array(65536)), key));
  let checksum = 0;
  for (const key of await done(store("readonly").getAllKeys())) {
    for (const byte of await done(store("readonly").get(key))) checksum = (checksum * 31 + byte) | 0;
  }
  database.close();
  return checksum;
}

/**
 * @param {{ tabs?: number, megabytes?: number, byPausing?: boolean }} state
 * @returns {Record<string, import("../lib/measure.js").Contender>}
 */
function contenders({ tabs = 1, megabytes = 0, byPausing = false }) {
  /** @param {import("../lib/stage.js").Stage} stage */
  const urlsOn = (stage) =>
    Promise.all(Array.from({ length: stage.size(tabs, 2) }, (_, tab) => stage.site.url(`/account?${tab}`)));

  /**
   * Signs in, and fills the database. Before each move one record changes, so that no round has nothing to save.
   * @param {import("../lib/stage.js").Stage} stage
   * @param {(expression: string) => Promise<any>} evaluate
   */
  async function prepare(stage, evaluate) {
    /** @param {number} records */
    const database = async (records) => megabytes && evaluate(`(${useDatabase})(${records})`);
    await evaluate(SIGN_IN);
    let checksum = await database(stage.size(megabytes * 16, 2));
    return {
      before: async () => (checksum = await database(1)),
      /** @param {string} who */
      verify: async (who) => assert.deepEqual([who, await database(0)], ["ada dark", checksum]),
    };
  }

  return {
    ...bothDoors(async (stage, door) => {
      const [first, ...others] = await urlsOn(stage);
      const session = await sessionAt(stage, door, first);
      for (const url of others) await session.run({ action: "newTab", url });
      const { before, verify } = await prepare(stage, (expression) => session.evaluate(expression));
      let { workerId } = await session.get();
      async function carry() {
        if (byPausing)
          return [(await session.command("pause")).status, (await session.command("resume")).status].join();
        const from = workerId;
        ({ workerId } = (await session.command("move")).session);
        return workerId === from ? "stayed" : "moved";
      }
      return {
        before,
        run: async () => [await carry(), await session.evaluate(WHO)],
        async check([how, who]) {
          assert.equal(how, byPausing ? "PAUSED,RUNNING" : "moved");
          await verify(who);
          const open = (await session.run({ action: "tabs" })).tabs;
          assert.deepEqual(
            open.map((/** @type {any} */ tab) => [tab.url, tab.title]),
            [first, ...others].map((url) => [url, "Account"]),
          );
        },
      };
    }),
    async Playwright(stage) {
      const urls = await urlsOn(stage);
      /** @param {import("playwright-core").BrowserContextOptions["storageState"]} [storageState] */
      async function open(storageState) {
        const context = await (await stage.playwright()).newContext({ viewport: VIEWPORT, storageState });
        await Promise.all(urls.map(async (url) => (await context.newPage()).goto(url)));
        return context;
      }
      let context = await open();
      /** @param {string} expression */
      const evaluate = (expression) => context.pages()[0].evaluate(expression);
      const { before, verify } = await prepare(stage, evaluate);
      return {
        before,
        async run() {
          const source = context;
          context = await open(await source.storageState({ indexedDB: megabytes > 0 }));
          return [source, await evaluate(WHO)];
        },
        async check([source, who]) {
          await source.browser().close();
          await verify(who);
        },
      };
    },
  };
}

const ABOUT =
  "Drover moves to the other worker. Playwright takes `storageState` into a new browser and opens the same URLs.";

/** @type {import("../lib/measure.js").Case[]} */
export default [
  { name: "move: 1 tab", about: ABOUT, rounds: 20, contenders: contenders({}), targets: [fasterThan(2, "Playwright")] },
  {
    name: "move: pause and resume",
    about: ABOUT.replace("moves to the other worker", "pauses and resumes"),
    rounds: 20,
    contenders: contenders({ byPausing: true }),
    targets: [fasterThan(2, "Playwright")],
  },
  { name: "move: 10 tabs", about: ABOUT, rounds: 10, contenders: contenders({ tabs: 10 }) },
  ...[
    { megabytes: 1, rounds: 10, factor: 2 },
    { megabytes: 50, rounds: 5, factor: 5 },
  ].map(({ megabytes, rounds, factor }) => ({
    name: `move: ${megabytes} MB of IndexedDB`,
    about: `${ABOUT} Drover has saved the data with its earlier replies.`,
    rounds,
    contenders: contenders({ megabytes }),
    targets: [fasterThan(factor, "Playwright")],
  })),
  {
    name: "move: 500 MB of IndexedDB",
    about:
      "Drover moves to the other worker. Playwright's `storageState` outgrows Node's longest string, and ends the process.",
    rounds: 3,
    contenders: Object.fromEntries(
      Object.entries(contenders({ megabytes: 500 })).filter(([name]) => name !== "Playwright"),
    ),
  },
];
