// Whether anything gets slower as paused sessions pile up.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { figure } from "../lib/report.js";
import { NO_BROWSERS, simulate } from "./lib/simulator.js";
import { costOf, redisInfo } from "../lib/usage.js";
import { comesTrue, many } from "./lib/work.js";

/** @typedef {import("../lib/fleet.js").Fleet} Fleet */

/** Its cost is bounded, not flat: one request reads up to 5,000 records. */
const FRUITLESS = "list with a q that nothing matches";

/** @param {Fleet} fleet @param {object} query */
const list = (fleet, query) => fleet.send("NATS", "session.list", "GET /v1/sessions", query);

/** @param {import("../lib/stage.js").Stage} stage @param {import("./main.js").Options} options @param {number} paused */
async function costs(stage, options, paused) {
  const fleet = await stage.fleet();
  const empty = await redisInfo(fleet, "used_memory");
  await simulate(stage, options, { paused });
  const bytes = ((await redisInfo(fleet, "used_memory")) - empty) / paused;
  const [{ id, createdAt }] = (await list(fleet, { limit: 10 })).data.slice(-1);
  /** @type {Record<string, number>} */
  const spent = {};
  /** @param {string} name @param {number} count @param {() => Promise<unknown>} work @param {import("../lib/usage.js").Role[]} others */
  const time = async (name, count, work, ...others) => {
    const { us } = await costOf(fleet, count, work);
    spent[name] = others.reduce((total, role) => total + us(role), us("dispatcher") + us("Redis"));
  };
  /** @param {string} name @param {number} times @param {() => Promise<unknown>} one */
  const repeat = (name, times, one) => time(name, stage.size(times, 2), () => many(stage.size(times, 2), 4, one));
  const full = async (/** @type {object} */ query) => assert.equal((await list(fleet, query)).data.length, 50);

  await time("the sweeps of one idle second", stage.size(20, 1), () => sleep(stage.size(20_000, 1000)));
  await repeat("list", 400, () => full({}));
  await repeat("list by status, a later page", 400, () => full({ status: "PAUSED", after: id }));
  await repeat("list by time", 400, () => full({ from: "2020-01-01T00:00:00Z", to: "2200-01-01T00:00:00Z" }));
  await repeat("list with a q that many match", 100, () => full({ q: "ticket" }));
  await repeat(FRUITLESS, 20, () => list(fleet, { q: "none such", to: createdAt }));
  const overdue = stage.size(1000, 20);
  const purge = async () => {
    await simulate(stage, options, { overdue });
    assert.ok(await comesTrue(async () => !(await list(fleet, { status: "COMPLETED", limit: 1 })).total, 300, 200));
  };
  const started = performance.now();
  await time("store a session, and sweep it after its retention", overdue, purge, "workers");
  const sweptPerSecond = (overdue / (performance.now() - started)) * 1000;
  await simulate(stage, options, { workers: 1 });
  await repeat("create and release", 1000, async () => (await fleet.create("NATS")).command("release"));
  await stage.close();
  return { spent, bytes, sweptPerSecond };
}

/** @type {import("./main.js").Benchmark} */
export default {
  about: "Microseconds of the dispatcher's and Redis's CPU time, with 100 and with 100,000 paused sessions stored.",
  async run(start, options) {
    const few = await costs(start(NO_BROWSERS), options, 100);
    const lots = await costs(start(NO_BROWSERS), options, options.smoke ? 200 : 100_000);
    const names = Object.keys(few.spent);
    const ratio = (/** @type {string} */ name) => lots.spent[name] / few.spent[name];
    return {
      rows: [
        ["", "100", "100,000", "ratio"],
        ...names.map((name) => [name, figure(few.spent[name]), figure(lots.spent[name]), figure(ratio(name))]),
      ],
      targets: {
        "create, list and the sweeps cost at most a half more": names.every(
          (name) => name === FRUITLESS || ratio(name) < 1.5,
        ),
        "so does a search that finds nothing": ratio(FRUITLESS) < 1.5,
      },
      notes: [
        `A paused session takes ${lots.bytes.toFixed(0)} bytes of Redis.`,
        `One dispatcher and one worker swept ${lots.sweptPerSecond.toFixed(0)} sessions a second.`,
      ],
    };
  },
};
