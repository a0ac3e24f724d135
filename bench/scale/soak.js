// Mixed load for a long time, after which the fleet should hold no more than it did before.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Session } from "../lib/fleet.js";
import { figure } from "../lib/report.js";
import { Socket } from "../lib/socket.js";
import { descriptors, filesIn, memory, processes, redis } from "../lib/usage.js";
import { comesTrue, jobRunner, serve, signIn } from "./lib/work.js";

/** @typedef {import("../lib/fleet.js").Fleet} Fleet @typedef {import("../lib/fleet.js").Door} Door */

const FLAGS = ["--paused-retention", "30", "--ended-retention", "10"];
/** An allocator keeps some of what was freed. */
const MEMORY_SLACK = 1.25;
/** Longer than any retention above, than an outcome is kept, and than the warm pool takes to shrink. */
const SETTLING_SECONDS = 240;
const STORE_SOMETHING = `new Promise((done) => {
  localStorage.note = "x".repeat(2000);
  const opening = indexedDB.open("notes");
  opening.onupgradeneeded = () => opening.result.createObjectStore("all").put(new Uint8Array(50000), 1);
  opening.onsuccess = () => done(true);
})`;

/** Each piece makes its own sessions. Some are left for expiry and retention to remove. @param {import("../lib/stage.js").Stage} stage @returns {Promise<Record<string, (door: Door) => Promise<unknown>>>} */
async function pieces(stage) {
  const [fleet, runJob, login] = [await stage.fleet(), await jobRunner(stage), await signIn(stage, "ada")];
  const account = await stage.site.url("/account");
  const webhook = { url: await serve(stage, (_, response) => response.end()) };
  const signedIn = async (/** @type {Door} */ door, fields = {}) => {
    const session = await fleet.create(door, fields);
    assert.equal(await session.run(...login), "ada");
    return session;
  };
  const isAda = async (/** @type {Session} */ session) =>
    assert.equal(await session.run({ action: "goto", url: account }, login[4]), "ada");
  return {
    async batches(door) {
      const session = await signedIn(door, { webhook });
      for (const action of ["content", "elements", "screenshot", "newTab", "closeTab"]) await session.run({ action });
      await assert.rejects(session.run({ action: "click", selector: "#none", timeoutMs: 50 }));
      await session.command("release");
    },
    async "pause, move and fork"(door) {
      const session = await signedIn(door, { name: `n${randomUUID()}` });
      await session.evaluate(STORE_SOMETHING);
      for (const command of ["pause", "resume", "move"]) await session.command(command);
      const fork = new Session(fleet, door, (await session.command("fork")).id);
      await isAda(fork);
      await Promise.all([fork.command("release"), session.command("pause")]);
    },
    async "jobs and webhooks"(door) {
      assert.equal(
        (await runJob(door, { actions: login, concurrency: { key: randomUUID(), limit: 1 } })).status,
        "SUCCEEDED",
      );
    },
    async CDP(door) {
      const session = await signedIn(door, { timeout: 15 });
      const socket = await Socket.onPage((await session.get()).connectUrl);
      for (let call = 0; call < 20; call++)
        await socket.send("Runtime.evaluate", { expression: `localStorage.n = ${call}` });
      socket.close();
    },
    async "files and exec"(door) {
      const session = await fleet.create(door, { shell: true });
      const [path, bytes] = [`/v1/sessions/${session.id}/files?path=`, randomBytes(400_000)];
      await buffer(await fleet.stream("PUT", `${path}in.bin`, [bytes]));
      assert.equal((await session.command("exec", { command: "cp in.bin out.bin" })).exitCode, 0);
      assert.ok(bytes.equals(await buffer(await fleet.stream("GET", `${path}out.bin`))));
      await session.run(
        { action: "goto", url: await stage.site.url("/download/a.txt") },
        { action: "wait", download: true },
      );
      await session.command("release");
    },
    async "saved logins"(door) {
      const restore = { key: `k${randomUUID()}` };
      await (await signedIn(door, { restore })).command("release");
      const again = await fleet.create(door, { restore });
      await isAda(again);
      await again.command("release");
    },
  };
}

/** But for the receipts of writes to saved logins, which Redis expires after ten minutes. @param {Fleet} fleet */
async function keys(fleet) {
  return (await redis(fleet, "KEYS", "*")).split("\n").filter((key) => !key.startsWith("drover:context-commit:"));
}

/** @param {Fleet} fleet @returns {Promise<Record<string, number>>} */
async function holdings(fleet) {
  const [dispatcher, workers] = [processes(fleet, "dispatcher"), processes(fleet, "workers")];
  const scratch = readdirSync(fleet.dir).filter((name) => name.startsWith("worker-"));
  return {
    "dispatcher, MB": memory(dispatcher),
    "workers, MB": memory(workers),
    "dispatcher, descriptors": descriptors(dispatcher),
    "workers, descriptors": descriptors(workers),
    processes: processes(fleet).length,
    "scratch files": scratch.flatMap((name) => filesIn(`${fleet.dir}/${name}`)).length,
    "Redis keys": (await keys(fleet)).length,
    "stored objects": filesIn(`${fleet.dir}/store`).length,
  };
}

/** Waits until retention has removed what the load left, and the warm pool is small again. @param {Fleet} fleet */
async function settled(fleet) {
  const isBare = async () => !/:(session|op|context|job|hook):/.test(await redis(fleet, "KEYS", "*"));
  await comesTrue(isBare, SETTLING_SECONDS, 2000);
  let [last, since] = [0, 0];
  const isSteady = async () => {
    const count = processes(fleet).length;
    if (count !== last) [last, since] = [count, Date.now()];
    return Date.now() - since > 35_000;
  };
  await comesTrue(isSteady, SETTLING_SECONDS, 2000);
  return holdings(fleet);
}

/** @type {import("./main.js").Benchmark} */
export default {
  about: "What a fleet holds after a warm-up, at each quarter of a mixed load, and once retention has had its time.",
  async run(start, { minutes, rest, smoke }) {
    const stage = start(FLAGS);
    const [fleet, load] = [await stage.fleet(), Object.entries(await pieces(stage))];
    /** @type {string[]} */
    const failures = [];
    let done = 0;
    const next = async () => {
      const [name, piece] = load[done % load.length];
      const door = Math.floor(done++ / load.length) % 2 ? "HTTP" : "NATS";
      await piece(door).catch((error) => failures.push(`${name}: ${error}`));
    };
    while (done < load.length * stage.size(4, 1)) await next();
    const samples = [await (smoke ? holdings : settled)(fleet)];
    for (let quarter = 0; quarter < 4; quarter++) {
      for (const end = Date.now() + minutes * 15_000; !smoke && Date.now() < end; await sleep(rest * 1000))
        await next();
      samples.push(await holdings(fleet));
    }
    const [before, after] = [samples[0], await (smoke ? holdings : settled)(fleet)];
    const show = (/** @type {number} */ value) => (Number.isInteger(value) ? `${value}` : figure(value));
    const names = Object.keys(before);
    const grown = names.filter((name) => after[name] > before[name] * (name.endsWith("MB") ? MEMORY_SLACK : 1));
    const left = async () => [...(await keys(fleet)), ...filesIn(`${fleet.dir}/store`)];
    if (failures.length) process.exitCode = 1;
    return {
      rows: [
        ["", "before", "1/4", "2/4", "3/4", "4/4", "after"],
        ...names.map((name) => [name, ...[...samples, after].map((sample) => show(sample[name]))]),
      ],
      targets: { "every count is back where it began, and memory within a quarter of it": !grown.length },
      notes: [
        `${done} pieces of load in ${minutes} minutes, of which ${failures.length} failed.`,
        ...failures.slice(0, 10),
        ...(grown.length && !smoke
          ? [`Grown: ${grown.join("; ")}. Left: ${(await left()).slice(0, 40).join(" ")}`]
          : []),
      ],
    };
  },
};
