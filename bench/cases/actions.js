// Acting on a page. Drover's times include the trip through its door and the commit before its reply.

import assert from "node:assert/strict";
import { VIEWPORT } from "../lib/chrome.js";
import { everybody, login } from "../lib/drivers.js";
import { atMostTimes, fasterThan, within } from "../lib/targets.js";

const ROWS = [...Array(10).keys()];
const FORM = `<script>clicked = []</script>${ROWS.map(
  (row) =>
    `<p><input id="field${row}"> <button id="save${row}" onclick="clicked.push(field${row}.value)">Save</button></p>`,
).join("")}`;
const ARTICLE = `<h1 id="heading">Sheep</h1>${"<p>Sheep were driven to market along <a href='/'>green lanes</a>, at twelve miles a day.</p>".repeat(25)}`;
const EMPTY = "<title>Empty</title>";

const FILLING = "Ten fields filled, and ten buttons clicked. Playwright and Puppeteer use locators.";
const SIGNING_IN = "Open a form, fill two fields, submit it, and read the page that follows.";
const AFAR = "A round trip to the fleet, or to the peer's Chrome, takes 20 ms.";
const NEARBY_ONLY = ["agent-browser", "bare CDP", "bare CDP, Drover's flags"];

/** @type {Parameters<typeof everybody>[1]} */
const filling = async (driver) => ({
  run: (round) =>
    driver.perform(
      ROWS.flatMap((row) => [
        ["fill", `#field${row}`, `${round}.${row}`],
        ["click", `#save${row}`],
      ]),
    ),
  check: async (_, round) =>
    assert.deepEqual(
      await driver.evaluate("clicked.splice(0)"),
      ROWS.map((row) => `${round}.${row}`),
    ),
});

/** @type {Parameters<typeof everybody>[1]} */
async function signingIn(driver, stage) {
  const url = await stage.site.url("/login");
  return {
    run: (round) => driver.perform(login(url, `u${round}`)),
    check: (who, round) => assert.equal(who, `u${round}`),
  };
}

/** @type {import("../lib/measure.js").Case[]} */
export default [
  {
    name: "actions: evaluate",
    about: "One `evaluate` of a number.",
    rounds: 1000,
    brief: true,
    contenders: everybody(
      EMPTY,
      async (driver) => ({
        run: (round) => driver.evaluate(`${round}`),
        check: (value, round) => assert.equal(value, round),
      }),
      ["agent-browser"],
    ),
    targets: [within(2, "bare CDP")],
  },
  {
    name: "actions: 10 × (fill, click)",
    about: FILLING,
    rounds: 30,
    contenders: everybody(FORM, filling),
    targets: [fasterThan(5, "Playwright", "Puppeteer"), fasterThan(2, "agent-browser")],
  },
  {
    name: "actions: login",
    about: SIGNING_IN,
    rounds: 30,
    contenders: everybody(EMPTY, signingIn),
    targets: [fasterThan(1.5, "Playwright", "Puppeteer", "agent-browser"), atMostTimes(1.15, { base: "bare CDP" })],
  },
  {
    name: "distance: 10 × (fill, click)",
    about: `${FILLING} ${AFAR}`,
    rounds: 5,
    distanceMs: 20,
    contenders: everybody(FORM, filling, NEARBY_ONLY),
    targets: [fasterThan(10, "Playwright"), fasterThan(10, "Puppeteer")],
  },
  {
    name: "distance: login",
    about: `${SIGNING_IN} ${AFAR}`,
    rounds: 10,
    distanceMs: 20,
    contenders: everybody(EMPTY, signingIn, NEARBY_ONLY),
    targets: [fasterThan(10, "Playwright"), fasterThan(10, "Puppeteer")],
  },
  {
    name: "actions: screenshot",
    about: "A PNG of the viewport, after a change to the page. Puppeteer and bare CDP use `optimizeForSpeed`.",
    rounds: 30,
    contenders: everybody(ARTICLE, async (driver) => {
      let last = Buffer.alloc(0);
      return {
        before: (round) => driver.evaluate(`heading.textContent = "Round ${round}"`),
        run: () => driver.screenshot(),
        check(bytes) {
          const png = Buffer.from(bytes);
          assert.deepEqual({ width: png.readUInt32BE(16), height: png.readUInt32BE(20) }, VIEWPORT);
          assert.ok(!png.equals(last), "the picture is stale");
          last = png;
        },
      };
    }),
    targets: [fasterThan(1.5, "Playwright", "Puppeteer", "agent-browser")],
  },
];
