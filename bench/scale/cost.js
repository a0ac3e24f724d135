// What real sessions cost each part of a fleet.

import { statSync } from "node:fs";
import { figure } from "../lib/report.js";
import { costOf, filesIn, redisInfo, sum } from "../lib/usage.js";
import { many, signIn } from "./lib/work.js";

/** @type {import("./main.js").Benchmark} */
export default {
  about: "What one of each adds up to, with real browsers on a small site. Times are milliseconds of CPU time.",
  async run(start) {
    const stage = start(["--workers", "1", "--capacity", "20", "--warm", "0"]);
    const [fleet, login, count] = [await stage.fleet(), await signIn(stage, "ada"), stage.size(20, 2)];
    await (await fleet.create("NATS")).command("release");
    let messages = 0;
    fleet.nats.subscribe(">", { callback: () => void messages++ });
    const levels = async () => [
      messages,
      await redisInfo(fleet, "total_commands_processed"),
      await redisInfo(fleet, "aof_current_size"),
      await redisInfo(fleet, "used_memory_dataset"),
      sum(filesIn(`${fleet.dir}/store`).map((file) => statSync(file, { throwIfNoEntry: false })?.size ?? 0)),
    ];
    const head = ["", "Chrome", "worker", "dispatcher", "Redis", "Redis scripts", "NATS messages"];
    const rows = [[...head, "Redis commands", "AOF bytes", "Redis bytes", "stored bytes"]];
    /** @template T @param {string} name @param {number} times @param {(index: number) => Promise<T>} one */
    const measure = async (name, times, one) => {
      const before = await levels();
      /** @type {T[]} */
      let results = [];
      const { us, calls } = await costOf(fleet, times, async () => (results = await many(times, 4, one)));
      const [sent, ...grown] = (await levels()).map((level, at) => (level - before[at]) / times);
      const cpu = [us("Chrome") + us("jails"), us("workers"), us("dispatcher"), us("Redis")].map((time) => time / 1000);
      // A jail that is killed takes its processes' CPU time with it.
      const known = (/** @type {number} */ value) => (value < 0 ? "" : figure(value));
      rows.push([name, ...[...cpu, calls, sent].map(known), ...grown.map((amount) => amount.toFixed(0))]);
      return results;
    };
    const sessions = await measure("create", count, () => fleet.create("NATS"));
    await measure("sign in: 5 actions, 2 pages", count, (index) => sessions[index].run(...login));
    const batch = (/** @type {number} */ index) => sessions[index % count].evaluate(`localStorage.n = ${index}`);
    await measure("a batch of 1 action that changes state", count * 100, batch);
    for (const name of ["pause", "resume", "release"])
      await measure(name, count, (index) => sessions[index].command(name));
    return { rows, notes: ["The dispatcher's idle polls are in the figures, and weigh most in the slow rows."] };
  },
};
