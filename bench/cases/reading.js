// Reading large pages for a model.

import assert from "node:assert/strict";
import { bothDoors, sessionAt } from "../lib/fleet.js";
import { atMostTimes, fasterThan } from "../lib/targets.js";

const SIZES = [1_000, 10_000, 100_000];

/** Ten elements. @param {number} number */
const card = (
  number,
) => `<section><h2>Item ${number}</h2><p>Made of <b>wool</b>. <a href="/item/${number}">More on ${number}</a></p>
<ul><li>Warm</li><li>Dry</li></ul><input aria-label="Count of ${number}"><button>Buy ${number}</button></section>`;

/** @param {import("../lib/stage.js").Stage} stage @param {number} nodes */
async function catalogue(stage, nodes) {
  const cards = stage.size(nodes, 200) / 10;
  const url = await stage.site.page(Array.from({ length: cards }, (_, number) => card(number)).join(""));
  /** @param {string} text */
  const check = (text) => assert.equal(new Set(text.match(/More on \d+/g)).size, cards);
  return { url, check };
}

/**
 * @param {object} reading
 * @param {string} reading.action
 * @param {string} reading.about
 * @param {(value: any) => string} reading.text Of the action's value.
 * @param {string} reading.peer
 * @param {(body: import("playwright-core").Locator) => Promise<string>} reading.byPeer
 * @param {import("../lib/targets.js").Target[]} reading.targets
 * @returns {import("../lib/measure.js").Case[]}
 */
function atEachSize({ action, about, text, peer, byPeer, targets }) {
  /** @param {number} nodes */
  const name = (nodes) => `reading: ${action}, ${nodes.toLocaleString("en")} nodes`;
  return SIZES.map((nodes, index) => ({
    name: name(nodes),
    about,
    rounds: nodes < 100_000 ? 20 : 5,
    contenders: {
      ...bothDoors(async (stage, door) => {
        const { url, check } = await catalogue(stage, nodes);
        const session = await sessionAt(stage, door, url);
        return { run: async () => text(await session.run({ action })), check };
      }),
      async [peer](stage) {
        const { url, check } = await catalogue(stage, nodes);
        const page = await stage.playwrightPage();
        page.setDefaultTimeout(0);
        await page.goto(url);
        return { run: () => byPeer(page.locator("body")), check };
      },
    },
    // Ten times the nodes, with a fifth to spare for noise.
    targets: index ? [...targets, atMostTimes(12, { baseCase: name(SIZES[index - 1]) })] : targets,
  }));
}

export default [
  ...atEachSize({
    action: "content",
    about: "The page as Markdown. No peer has that, so the plain text of `innerText` stands beside it as a floor.",
    text: (value) => value.content,
    peer: "Playwright's innerText",
    byPeer: (body) => body.innerText(),
    targets: [],
  }),
  ...atEachSize({
    action: "elements",
    about: "What a model can act on. The ARIA snapshot also holds the page's other text.",
    text: (value) => JSON.stringify(value.elements),
    peer: "Playwright's ARIA snapshot",
    byPeer: (body) => body.ariaSnapshot(),
    targets: [fasterThan(2, "Playwright's ARIA snapshot")],
  }),
];
