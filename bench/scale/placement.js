// Placement in a small fleet and in a large one.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { figure } from "../lib/report.js";
import { NO_BROWSERS, simulate } from "./lib/simulator.js";
import { costOf } from "../lib/usage.js";
import { many } from "./lib/work.js";

const AT_ONCE = 32;

/** @param {import("../lib/stage.js").Stage} stage @param {import("./main.js").Options} options @param {number} workers @param {number} room */
async function fill(stage, options, workers, room) {
  const fleet = await simulate(stage, options, { workers, capacity: room / workers });
  const seconds = stage.size(10, 1);
  const idle = () => costOf(fleet, seconds, () => sleep(seconds * 1000));
  const empty = await idle();
  /** @type {Map<string, number>} */
  const held = new Map();
  const create = async () => {
    const { workerId } = await fleet.send("NATS", "session.create", "POST /v1/sessions", {});
    held.set(workerId, (held.get(workerId) ?? 0) + 1);
  };
  const half = await costOf(fleet, room / 2, () => many(room / 2, AT_ONCE, create));
  const [least, most] = [held.size < workers ? 0 : Math.min(...held.values()), Math.max(...held.values())];
  let refused = 0;
  await many(room / 2, AT_ONCE, () => create().catch(() => refused++));
  await many(refused, 1, create);
  const full = await idle();
  const refusal = await costOf(fleet, 100, () => many(100, 4, () => assert.rejects(create(), /no_capacity/)));
  await stage.close();
  return {
    spread: most - least,
    refused,
    cost: half.us("dispatcher") + half.us("Redis"),
    column: {
      "sessions on a worker, at half full": `${least} to ${most}`,
      "a create: dispatcher µs": figure(half.us("dispatcher")),
      "a create: Redis µs": figure(half.us("Redis")),
      "creates refused while room was left": `${refused}`,
      "a refusal when full: dispatcher µs": figure(refusal.us("dispatcher")),
      "idle and empty: Redis, % of a core": figure(empty.us("Redis") / 1e4),
      "idle and full: Redis, % of a core": figure(full.us("Redis") / 1e4),
      "a live session: Redis µs each second": figure((full.us("Redis") - empty.us("Redis")) / room),
    },
  };
}

/** @type {import("./main.js").Benchmark} */
export default {
  about: `Simulated workers with room for 4,000 sessions in all are filled, ${AT_ONCE} creates at once.`,
  async run(start, options) {
    const [room, workers] = options.smoke ? [40, 20] : [4000, 200];
    const small = await fill(start(NO_BROWSERS), options, 10, room);
    const large = await fill(start(NO_BROWSERS), options, workers, room);
    const others = Object.values(large.column);
    return {
      rows: [
        ["", "10 workers", `${workers} workers`],
        ...Object.entries(small.column).map((row, at) => [...row, others[at]]),
      ],
      targets: {
        "no worker has more than 2 sessions above another": large.spread <= 2,
        "no create is refused while there is room": !large.refused,
        "a create costs at most a half more": large.cost < small.cost * 1.5,
      },
    };
  },
};
