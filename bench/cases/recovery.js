// What the promise costs: a commit before each reply, and the time to recover from a worker's death.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { sessionAt } from "../lib/fleet.js";
import { DROVER, under, within } from "../lib/targets.js";

const LEASE_TTL = 5;

/** @param {(round: number) => number} valueIn @returns {import("../lib/measure.js").Contender} */
const settingACookie = (valueIn) => async (stage) => {
  const session = await sessionAt(stage, "NATS", await stage.site.url("/account"));
  return {
    run: (round) => session.evaluate(`document.cookie = "round=${valueIn(round)}"; document.cookie`),
    check: (cookie, round) => assert.equal(cookie, `round=${valueIn(round)}`),
  };
};

/** @param {number} count @returns {import("../lib/measure.js").Contender} */
const recovering = (count) => async (stage) => {
  const fleet = await stage.fleet();
  const sessions = [await sessionAt(stage, "NATS", await stage.site.url("/account"))];
  while (sessions.length < stage.size(count, 2))
    sessions.push(await sessionAt(stage, "NATS", await stage.site.url("/account")));
  let victim = { id: "", pid: 0 };
  return {
    async before(round) {
      let workers;
      while ((workers = (await fleet.workers()).filter(({ pid }) => pid !== victim.pid)).length < 2) await sleep(50);
      victim = workers[0];
      for (const session of sessions) {
        if ((await session.get()).workerId !== victim.id) await session.command("move", { workerId: victim.id });
        await session.evaluate(`localStorage.setItem("round", ${round})`);
      }
    },
    async run() {
      process.kill(victim.pid, "SIGKILL");
      // A batch that reached the worker as it died would have an unknown outcome.
      while (existsSync(`/proc/${victim.pid}`)) await sleep(1);
      return Promise.all(sessions.map((session) => session.evaluate(`localStorage.getItem("round")`)));
    },
    check: (values, round) => assert.deepEqual(new Set(values), new Set([`${round}`])),
  };
};

/** @type {import("../lib/measure.js").Case[]} */
export default [
  {
    name: "recovery: commit a cookie",
    about: "A batch that changes a cookie, beside one that sets it to the value that it has.",
    rounds: 500,
    brief: true,
    contenders: { [DROVER]: settingACookie((round) => round), "Drover, no change": settingACookie(() => 0) },
    targets: [within(3, "Drover, no change")],
  },
  ...[1, 20].map((count) => ({
    name: `recovery: ${count} ${count > 1 ? "sessions" : "session"}`,
    about: `From \`kill -9\` of a worker until all of its sessions have answered a batch. A lease lasts ${LEASE_TTL} s.`,
    rounds: 5,
    flags: ["--capacity", "20", "--lease-ttl", `${LEASE_TTL}`],
    contenders: { [DROVER]: recovering(count) },
    targets: count > 1 ? [] : [under((LEASE_TTL + 1) * 1000)],
  })),
];
