// The queue: taking jobs in, starting them, listing them, and running many.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { bothDoors } from "../lib/fleet.js";
import { DROVER, atMostTimes, fasterThan, under } from "../lib/targets.js";

/** @typedef {import("../lib/fleet.js").Fleet} Fleet @typedef {import("../lib/stage.js").Stage} Stage */

const ONE_PLACE = ["--workers", "1", "--capacity", "1"];
const AT_ONCE = 4;
const INVOICE = [
  { action: "goto", url: "http://127.0.0.1:9/invoices" },
  { action: "fill", selector: "#month", value: "March" },
  { action: "click", selector: "text=Download" },
];

/** Calls `work` `count` times, `width` at once. @template T @param {number} count @param {number} width @param {() => Promise<T>} work */
async function many(count, width, work) {
  /** @type {T[]} */
  const results = [];
  let left = count;
  const lane = async () => {
    while (left-- > 0) results.push(await work());
  };
  await Promise.all(Array.from({ length: width }, lane));
  return results;
}

/** By JetStream, or by the HTTP door. @param {Fleet} fleet @param {import("../lib/fleet.js").Door} door @param {object} job */
async function submit(fleet, door, job) {
  if (door === "HTTP") return fleet.send(door, "", "POST /v1/jobs", job);
  const stored = await fleet.nats.request("drover.jobs.default.submit", JSON.stringify(job), { timeout: 60_000 });
  assert.match(stored.string(), /"seq":\s*[1-9]/);
}

/** @param {Fleet} fleet @returns {Promise<number>} */
async function queued(fleet) {
  return (await fleet.send("NATS", "job.list", "GET /v1/jobs", { status: "QUEUED", limit: 1 })).total;
}

/** Returns once the jobs are in the queue. @param {Fleet} fleet @param {import("../lib/fleet.js").Door} door @param {number} count */
async function enqueue(fleet, door, count) {
  const wanted = (await queued(fleet)) + count;
  await many(count, 64, () => submit(fleet, door, { actions: INVOICE }));
  while ((await queued(fleet)) < wanted) await sleep(5);
  return wanted;
}

/** Gives a function that runs a job, and waits for its final event. @param {Fleet} fleet @param {import("../lib/fleet.js").Door} door */
async function runner(fleet, door) {
  /** @type {Map<string, (job: any) => void>} */
  const waiting = new Map();
  fleet.nats.subscribe("drover.events.default.job.*", {
    callback(_, message) {
      const { data } = /** @type {any} */ (message.json());
      waiting.get(data.id)?.(data);
      waiting.delete(data.id);
    },
  });
  await fleet.nats.flush();
  return async (/** @type {object} */ job) => {
    const id = randomUUID();
    const ended = new Promise((resolve) => waiting.set(id, resolve));
    await submit(fleet, door, { id, ...job });
    return ended;
  };
}

/** A fleet whose one place is taken by the session `desk`, with `backlog` jobs that wait for it. @param {Stage} stage @param {number} backlog */
async function fullFleet(stage, backlog) {
  const fleet = await stage.fleet();
  await fleet.create("NATS", { name: "desk" });
  if (backlog && !(await queued(fleet))) await enqueue(fleet, "NATS", stage.size(backlog, 200));
  return fleet;
}

/** @param {number} backlog @returns {import("../lib/measure.js").Case[]} */
function behind(backlog) {
  const beside = backlog > 100 ? " 100,000 other jobs wait for room." : "";
  /** @param {string} name */
  const common = (name) => ({
    name: beside ? `${name}, beside a backlog` : name,
    rounds: 200,
    brief: true,
    flags: ONE_PLACE,
    targets: beside ? [atMostTimes(1.25, { baseCase: name })] : [],
  });
  const one = common("jobs: one");
  return [
    {
      ...one,
      about: `A job that evaluates 1 + 1 in a running session, from its submission to its final event.${beside}`,
      targets: [...one.targets, under(10)],
      contenders: bothDoors(async (stage, door) => {
        const run = await runner(await fullFleet(stage, backlog), door);
        return {
          run: () => run({ sessionId: "desk", actions: [{ action: "evaluate", expression: "1 + 1" }] }),
          check: (job) => assert.equal(job.results[0].value, 2),
        };
      }),
    },
    {
      ...common("jobs: list"),
      about: `The newest 50 jobs.${beside}`,
      contenders: bothDoors(async (stage, door) => {
        const fleet = await fullFleet(stage, backlog);
        return {
          run: () => fleet.send(door, "job.list", "GET /v1/jobs"),
          check: (page) => assert.equal(page.data.length, 50),
        };
      }),
    },
  ];
}

/** @param {string[]} titles */
const allLoaded = (titles) => assert.deepEqual(new Set(titles), new Set(["Sign in"]));

/** @type {import("../lib/measure.js").Case[]} */
export default [
  {
    name: "jobs: intake",
    about: "10,000 jobs, 64 at once, until all are in the queue. NATS is JetStream here.",
    rounds: 5,
    flags: ONE_PLACE,
    contenders: bothDoors(async (stage, door) => {
      const fleet = await fullFleet(stage, 0);
      return {
        run: () => enqueue(fleet, door, stage.size(10_000, 100)),
        check: async (wanted) => assert.equal(await queued(fleet), wanted),
      };
    }),
    targets: [under(5000)],
  },
  ...behind(100),
  ...behind(100_000),
  {
    name: "jobs: 40 of one page",
    about: `Forty jobs that load a page, ${AT_ONCE} at once, each in a browser of its own.`,
    rounds: 5,
    contenders: {
      async [DROVER](stage) {
        const [run, url] = [await runner(await stage.fleet(), "NATS"), await stage.site.url("/login")];
        const job = { actions: [{ action: "goto", url }], concurrency: { key: "pages", limit: AT_ONCE } };
        const count = stage.size(40, 2);
        return { run: () => many(count, count, async () => (await run(job)).results[0].value.title), check: allLoaded };
      },
      async Playwright(stage) {
        const url = await stage.site.url("/login");
        const visit = async () => {
          const page = await stage.playwrightPage();
          await page.goto(url);
          const title = await page.title();
          await page.context().browser()?.close();
          return title;
        };
        return { run: () => many(stage.size(40, 2), AT_ONCE, visit), check: allLoaded };
      },
    },
    targets: [fasterThan(1, "Playwright")],
  },
];
