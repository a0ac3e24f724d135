// What an idle session on a small page costs in memory.

import { setTimeout as sleep } from "node:timers/promises";
import { figure } from "../lib/report.js";
import { memory, processes } from "../lib/usage.js";
import { many } from "./lib/work.js";

/** @type {import("./main.js").Benchmark} */
export default {
  about: "What each of 20 more sessions adds to the fleet's proportional set size, 10 s after it opened a small page.",
  async run(start) {
    const stage = start(["--workers", "1", "--capacity", "30", "--warm", "0"]);
    const [fleet, url] = [await stage.fleet(), await stage.site.url("/login")];
    /** @param {number} count */
    async function afterOpening(count) {
      await many(count, 1, async () => (await fleet.create("NATS")).goto(url));
      await sleep(stage.size(10_000, 0));
      const chrome = memory(processes(fleet, "Chrome"));
      return { chrome, drover: memory(processes(fleet)) - chrome };
    }
    const count = stage.size(20, 1);
    // The first ones bring in the files that all share.
    const [before, after] = [await afterOpening(stage.size(5, 1)), await afterOpening(count)];
    const [chrome, drover] = [(after.chrome - before.chrome) / count, (after.drover - before.drover) / count];
    return {
      rows: [
        ["", "MB a session"],
        ["Chrome", figure(chrome)],
        ["Drover, its jail, Redis and NATS", figure(drover)],
      ],
      targets: { "under 55 MB": chrome + drover < 55, "of which Drover under 2 MB": drover < 2 },
    };
  },
};
