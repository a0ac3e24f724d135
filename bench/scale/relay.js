// The dispatcher's own cost of a command.

import { NO_BROWSERS, simulate } from "./lib/simulator.js";
import { costOf } from "../lib/usage.js";
import { many } from "./lib/work.js";

const BATCH = [
  { action: "fill", selector: "#month", value: "March" },
  { action: "click", selector: "text=Download" },
];

/** @type {import("./main.js").Benchmark} */
export default {
  about:
    "20,000 commands through each door, 256 at once, to simulated workers that answer at once. Times are CPU time.",
  async run(start, options) {
    const stage = start(NO_BROWSERS);
    const fleet = await simulate(stage, options, { workers: 4, capacity: 64 });
    const count = stage.size(20_000, 300);
    const rows = [
      ["", "a second of the dispatcher's CPU", "dispatcher µs", "Redis µs", "NATS µs", "a second, by the clock"],
    ];
    /** @type {Record<string, boolean>} */
    const targets = {};
    for (const door of /** @type {const} */ (["NATS", "HTTP"])) {
      const sessions = await many(stage.size(128, 4), 8, () => fleet.create(door));
      /** @type {Record<string, (session: import("../lib/fleet.js").Session) => Promise<unknown>>} */
      const commands = { actions: (session) => session.run(...BATCH), get: (session) => session.get() };
      for (const [name, send] of Object.entries(commands)) {
        const load = (/** @type {number} */ count) =>
          many(count, 256, (index) => send(sessions[index % sessions.length]));
        await load(count / 10);
        const { us, perSecond } = await costOf(fleet, count, () => load(count));
        const figures = [1e6 / us("dispatcher"), us("dispatcher"), us("Redis"), us("NATS"), perSecond];
        rows.push([`${name}, ${door}`, ...figures.map((value) => value.toFixed(0))]);
        targets[`10,000 a second of ${name} over ${door}`] = figures[0] >= 10_000;
      }
    }
    return { rows, targets };
  },
};
