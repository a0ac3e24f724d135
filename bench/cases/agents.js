// What Drover adds to a model's own time: a step, a computer-use action and an MCP call, each beside the plain batch.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { sessionAt } from "../lib/fleet.js";

/** @typedef {import("../lib/stage.js").Stage} Stage @typedef {import("../lib/fleet.js").Session} Session */

const LINKS = Array.from({ length: 100 }, (_, row) => `<p>Wool of kind ${row}: <a href="/wool/${row}">Details</a>`);
const PAGE = `<button style="width: 200px; height: 80px" onclick="clicks++">Buy</button>
<script>clicks = 0</script>${LINKS.join("")}`;
const CLICK = { action: "click", selector: "button" };

/** An endpoint that answers at once: click the first element. */
const model = createServer(async (request, response) => {
  const { messages } = /** @type {any} */ (await json(request));
  const content = JSON.stringify({ next: { action: "click", selector: /@e\d+/.exec(messages[1].content)?.[0] } });
  response.end(JSON.stringify({ choices: [{ message: { content } }] }));
});
model.on("connection", (socket) => socket.unref());
await once(model.listen(0, "127.0.0.1").unref(), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (model.address());

/**
 * A contender whose every turn clicks the button once.
 * @param {(session: Session, stage: Stage) => Promise<() => Promise<unknown>>} prepare
 * @returns {import("../lib/measure.js").Contender}
 */
const clicking = (prepare) => async (stage) => {
  const session = await sessionAt(stage, "HTTP", await stage.site.page(PAGE));
  const run = await prepare(session, stage);
  return { run, check: async (_, round) => assert.equal(await session.evaluate("clicks"), round + 1) };
};

/** @param {object[]} actions */
const batch = (...actions) => clicking(async (session) => () => session.run(...actions));

/** Starts `drover mcp`, which finds the stage's fleet, and gives a function that calls a tool. @param {Stage} stage */
async function mcp(stage) {
  const fleet = await stage.fleet();
  const [{ pid }] = await fleet.workers();
  const env = { DROVER_LOG: "error", ...process.env, DROVER_URL: undefined, XDG_STATE_HOME: dirname(fleet.dir) };
  const server = spawn(`/proc/${pid}/exe`, ["mcp"], { env, stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(server, "exit");
  stage.defer(() => (server.stdin.end(), ended));
  const replies = createInterface(server.stdout)[Symbol.asyncIterator]();
  let id = 0;
  /** @param {object} message */
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  /** @param {string} method @param {object} params */
  const ask = async (method, params) => {
    send({ id: ++id, method, params });
    const { value } = await replies.next();
    assert.ok(value, "drover mcp has ended");
    return JSON.parse(value).result;
  };
  const clientInfo = { name: "bench", version: "1" };
  await ask("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  send({ method: "notifications/initialized" });
  return (/** @type {string} */ name, /** @type {object} */ fields) => ask("tools/call", { name, arguments: fields });
}

/** @type {import("../lib/measure.js").Case[]} */
export default [
  {
    name: "agents: step",
    about: "Clicks a button on a page of 100 links. The model is a local script that answers at once.",
    rounds: 100,
    brief: true,
    flags: ["--model-url", `http://127.0.0.1:${port}/v1`, "--model", "scripted"],
    contenders: {
      "Drover, step": batch({ action: "step", instruction: "buy" }),
      "Drover, step with a variable": batch({ action: "step", instruction: "buy %n%", variables: { n: "42" } }),
      "Drover, elements and click": batch({ action: "elements" }, CLICK),
    },
  },
  {
    name: "agents: computer",
    about: "Clicks at a point, and takes a picture 1,024 pixels wide.",
    rounds: 100,
    brief: true,
    contenders: {
      "Drover, computer": clicking(
        async (session) => () =>
          session.command("computer", { action: "left_click", coordinate: [40, 40], maxWidth: 1024 }),
      ),
      "Drover, click and screenshot": batch(
        { action: "click", x: 50, y: 50 },
        { action: "screenshot", maxWidth: 1024 },
      ),
    },
  },
  {
    name: "agents: MCP call",
    about: "Clicks a button through `drover mcp` on stdio, and through the HTTP door that it uses.",
    rounds: 200,
    brief: true,
    contenders: {
      "Drover, MCP": clicking(async (session, stage) => {
        const call = await mcp(stage);
        return () => call("actions", { session: session.id, actions: [CLICK] });
      }),
      "Drover, HTTP": batch(CLICK),
    },
  },
];
