// Acting on a page. Drover's times include the trip through its door and the commit before its reply.

import assert from "node:assert/strict";
import { VIEWPORT } from "../lib/chrome.js";
import { everybody, login } from "../lib/drivers.js";
import { fasterThan, within } from "../lib/targets.js";

const ROWS = [...Array(10).keys()];
const FORM = `<script>clicked = []</script>${ROWS.map(
  (row) =>
    `<p><input id="field${row}"> <button id="save${row}" onclick="clicked.push(field${row}.value)">Save</button></p>`,
).join("")}`;
const ARTICLE = `<h1 id="heading">Sheep</h1>${"<p>Sheep were driven to market along <a href='/'>green lanes</a>, at twelve miles a day.</p>".repeat(25)}`;

/** @type {import("../lib/measure.js").Case[]} */
export default [
  {
    name: "actions: evaluate",
    about: "One `evaluate` of a number.",
    rounds: 1000,
    brief: true,
    contenders: everybody(
      "<title>Empty</title>",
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
    about: "Ten fields filled, and ten buttons clicked. Playwright and Puppeteer use locators.",
    rounds: 30,
    contenders: everybody(FORM, async (driver) => ({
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
    })),
    targets: [fasterThan(5, "Playwright", "Puppeteer"), fasterThan(2, "agent-browser")],
  },
  {
    name: "actions: login",
    about: "Open a form, fill two fields, submit it, and read the page that follows.",
    rounds: 30,
    contenders: everybody("<title>Empty</title>", async (driver, stage) => {
      const url = await stage.site.url("/login");
      return {
        run: (round) => driver.perform(login(url, `u${round}`)),
        check: (who, round) => assert.equal(who, `u${round}`),
      };
    }),
    targets: [fasterThan(1.5, "Playwright", "Puppeteer", "agent-browser")],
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
