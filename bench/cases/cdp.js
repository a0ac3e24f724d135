// What the relay costs a CDP client, against the same client on Chrome's own WebSocket. And the live view's delay.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { sessionAt } from "../lib/fleet.js";
import { Socket } from "../lib/socket.js";
import { atMostTimes, within } from "../lib/targets.js";

const [RELAY, DIRECT] = ["Drover (connectUrl)", "Chrome's own socket"];
const ECHO = `<body style="margin: 0; background: #000" onkeydown="document.body.style.background = event.key === 'w' ? '#fff' : '#000'">`;

/**
 * @param {(stage: import("../lib/stage.js").Stage, url: string) => Promise<import("../lib/measure.js").Trial>} contender
 * @returns {Record<string, import("../lib/measure.js").Contender>}
 */
function bothWays(contender) {
  return {
    [RELAY]: async (stage) => {
      const session = await (await stage.fleet()).create("HTTP", { keepAlive: true });
      return contender(stage, (await session.get()).connectUrl);
    },
    [DIRECT]: async (stage) => contender(stage, await stage.chromeSocket()),
  };
}

/** Runs in the viewer's page, and resolves once the picture is white, or black. */
const UNTIL_DRAWN = `(white) => new Promise((resolve) => {
  const canvas = document.querySelector("#screen").getContext("2d");
  canvas.drawImage = (...given) => {
    CanvasRenderingContext2D.prototype.drawImage.apply(canvas, given);
    if (canvas.getImageData(9, 9, 1, 1).data[0] > 127 === white) resolve(white);
  };
})`;

/** @type {import("../lib/measure.js").Case[]} */
export default [
  {
    name: "cdp: round trip",
    about: "One `Runtime.evaluate` of a number, from a bare WebSocket client.",
    rounds: 2000,
    brief: true,
    contenders: bothWays(async (stage, url) => {
      const socket = await Socket.onPage(url);
      stage.defer(() => socket.close());
      return {
        run: (round) => socket.send("Runtime.evaluate", { expression: `${round}` }),
        check: ({ result }, round) => assert.equal(result.value, round),
      };
    }),
    targets: [within(0.5, DIRECT, RELAY)],
  },
  {
    name: "cdp: Playwright script",
    about: "Playwright, by `connectOverCDP`: open a form, fill two fields, submit it, and read the page that follows.",
    rounds: 50,
    contenders: bothWays(async (stage, url) => {
      const browser = await chromium.connectOverCDP(url);
      stage.defer(() => browser.close());
      const [page, login] = [browser.contexts()[0].pages()[0], await stage.site.url("/login")];
      return {
        async run(round) {
          await page.goto(login);
          await page.fill("#user", `u${round}`);
          await page.fill("#password", "a password");
          await page.click("#submit");
          return page.textContent("#who");
        },
        check: (who, round) => assert.equal(who, `u${round}`),
      };
    }),
    targets: [atMostTimes(1.1, { label: RELAY, base: DIRECT })],
  },
  {
    name: "live view: key to frame",
    about: "From a key pressed in the live view until its page has drawn the frame that shows the result.",
    rounds: 100,
    contenders: {
      "Drover (liveUrl)": async (stage) => {
        const session = await sessionAt(stage, "HTTP", await stage.site.page(ECHO));
        const viewer = await stage.playwrightPage();
        await viewer.goto((await session.get()).liveUrl);
        await viewer.locator("#screen").waitFor();
        /** @type {Promise<unknown>} */
        let drawn;
        return {
          async before(round) {
            drawn = viewer.evaluate(`(${UNTIL_DRAWN})(${round % 2 === 0})`);
            await viewer.evaluate("0");
          },
          run: async (round) => (await Promise.all([drawn, viewer.keyboard.press(round % 2 ? "b" : "w")]))[0],
          check: (white, round) => assert.equal(white, round % 2 === 0),
        };
      },
    },
  },
];
