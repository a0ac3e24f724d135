// What the egress proxy, the domain lists and headers cost a page with many resources.

import assert from "node:assert/strict";
import { atMostTimes } from "../lib/targets.js";

const DIRECT = "Bare CDP, no proxy";
const OPEN = "Drover, no lists";
const LISTED = "Drover, allowedDomains";

/** A hundred patterns, of which the last is the site's. */
const DOMAINS = [...Array.from({ length: 99 }, (_, number) => `*.site${number}.test`), "127.0.0.1"];

/**
 * @param {import("../lib/stage.js").Stage} stage
 * @param {{ goto(url: string): Promise<unknown>, evaluate(expression: string): Promise<any> }} browser
 * @returns {Promise<import("../lib/measure.js").Trial>}
 */
async function loading(stage, browser) {
  const count = stage.size(200, 5);
  const scripts = await Promise.all(Array.from({ length: count }, () => stage.site.file("loaded++;".padEnd(4096))));
  const tags = scripts.map((url) => `<script async src="${url}"></script>`);
  const url = await stage.site.page(`<script>loaded = 0</script>${tags.join("")}`);
  return {
    before: () => browser.goto("about:blank"),
    run: () => browser.goto(url),
    check: async () => assert.equal(await browser.evaluate("loaded"), count),
  };
}

/** @param {object} settings @returns {import("../lib/measure.js").Contender} */
const drover = (settings) => async (stage) => loading(stage, await (await stage.fleet()).create("NATS", settings));

/** @type {import("../lib/measure.js").Case[]} */
export default [
  {
    name: "egress: a page of 200 resources",
    about: "Opens a page with 200 scripts of 4 KiB, none cached. Drover's rows include its sandbox, events and commit.",
    rounds: 40,
    contenders: {
      [LISTED]: drover({ allowedDomains: DOMAINS }),
      [OPEN]: drover({}),
      "Drover, both lists": drover({ allowedDomains: DOMAINS, allowedResourceDomains: ["cdn.test"] }),
      "Drover, headers for all": drover({ headers: { "*": { "x-team": "wool" } } }),
      [DIRECT]: async (stage) => {
        const chrome = await stage.bareCdp();
        // As Drover does, for its event log. What is left between the two is the proxy, the jail and the commit.
        await chrome.send("Network.enable", { maxTotalBufferSize: 0, maxResourceBufferSize: 0 });
        return loading(stage, chrome);
      },
    },
    targets: [atMostTimes(1.1, { label: LISTED, base: OPEN }), atMostTimes(1.1, { label: LISTED, base: DIRECT })],
  },
];
