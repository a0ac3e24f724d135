// 100 live sessions on one machine, doing nothing.

import { setTimeout as sleep } from "node:timers/promises";
import { figure } from "../lib/report.js";
import { ROLES, cpuDuring, memory, processes } from "../lib/usage.js";
import { many, signIn } from "./lib/work.js";

/** @type {import("./main.js").Benchmark} */
export default {
  about: "100 sessions that have signed in, on one worker with the default autosave, left alone for 30 s.",
  async run(start) {
    const stage = start(["--workers", "1", "--capacity", "100"]);
    const [fleet, login] = [await stage.fleet(), await signIn(stage, "ada")];
    const sessions = await many(stage.size(100, 3), 2, async () => {
      const session = await fleet.create("NATS");
      await session.run(...login);
      return session;
    });
    // A change goes to the blob store within a minute. Only then is there nothing left to do.
    await sleep(stage.size(65_000, 0));
    const span = stage.size(30_000, 500);
    const cpu = await cpuDuring(fleet, () => sleep(span));
    const rows = ROLES.map((role) => {
      const some = processes(fleet, role);
      return [role, `${some.length}`, figure((cpu[role] / span) * 100), figure(memory(some))];
    });
    const own = ((cpu.dispatcher + cpu.workers + cpu.jails) / span) * 100;
    const kept = await many(sessions.length, 1, async (index) => {
      const { status, recoveries } = await sessions[index].get();
      return status === "RUNNING" && recoveries === 0 && (await sessions[index].run(login[4])) === "ada";
    });
    return {
      rows: [["", "processes", "% of a core", "MB"], ...rows],
      targets: {
        "no lease is lost": kept.every(Boolean),
        [`dispatcher, workers and jails under 2% of a core (${figure(own)}%)`]: own < 2,
      },
    };
  },
};
