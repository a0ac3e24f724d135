// Small parts that several loads are made of.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {import("../../lib/fleet.js").Fleet} Fleet @typedef {import("../../lib/stage.js").Stage} Stage */

/** Sessions reach nothing but this machine, whatever a page names. */
export const LOOPBACK_ONLY = { allowedDomains: ["127.0.0.1"] };

/** Calls `work` `count` times, `width` at once. @template T @param {number} count @param {number} width @param {(index: number) => Promise<T>} work */
export async function many(count, width, work) {
  /** @type {T[]} */
  const results = [];
  let next = 0;
  const lane = async () => {
    for (let index = next++; index < count; index = next++) results[index] = await work(index);
  };
  await Promise.all(Array.from({ length: width }, lane));
  return results;
}

/** Whether `holds` came true in time. @param {() => Promise<unknown>} holds @param {number} seconds */
export async function comesTrue(holds, seconds, everyMs = 20) {
  for (const end = Date.now() + seconds * 1000; Date.now() < end; await sleep(everyMs)) if (await holds()) return true;
  return false;
}

/** Serves on loopback until the stage closes, and gives the origin. @param {Stage} stage @param {import("node:http").RequestListener} answer */
export async function serve(stage, answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  stage.defer(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** Gives a function that submits a job, and waits for the Job in its webhook. @param {Stage} stage */
export async function jobRunner(stage) {
  /** @type {Map<string, (job: any) => void>} */
  const waiting = new Map();
  const url = await serve(stage, async (request, response) => {
    const { data } = /** @type {any} */ (await json(request));
    waiting.get(data.id)?.(data);
    waiting.delete(data.id);
    response.end();
  });
  return async (/** @type {import("../../lib/fleet.js").Door} */ door, /** @type {object} */ fields) => {
    const id = randomUUID();
    const ended = new Promise((resolve) => waiting.set(id, resolve));
    await (await stage.fleet()).send(door, "job.submit", "POST /v1/jobs", { id, webhook: { url }, ...fields });
    return ended;
  };
}

/** Signs in at the bench's site. @param {Stage} stage @param {string} user */
export async function signIn(stage, user) {
  return [
    { action: "goto", url: await stage.site.url("/login") },
    { action: "fill", selector: "#user", value: user },
    { action: "fill", selector: "#password", value: "a password" },
    { action: "click", selector: "#submit" },
    { action: "evaluate", expression: "who.textContent" },
  ];
}
