// Every command and action, through each door, on a usual input and on ten times that.

import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { percentile, quiet } from "../lib/measure.js";
import { figure } from "../lib/report.js";
import { sum } from "../lib/usage.js";
import { LOOPBACK_ONLY } from "./lib/work.js";
import actions from "./matrix/actions.js";
import commands from "./matrix/commands.js";
import { EVERYTHING, send } from "./matrix/doors.js";
import { OPENINGS, serveSites } from "./matrix/sites.js";

/**
 * @typedef {object} Scene
 * @property {import("../lib/fleet.js").Session} session
 * @property {(subject: string, fields?: object) => Promise<any>} send
 * @property {string} origin Of the sites.
 * @property {number} scale 1 or 10.
 * @property {number} round
 * @property {import("playwright-core").Page} [page] In the columns of CDP.
 * @property {any} [made] What `before` gave.
 *
 * @typedef {object} Row Only `run` or `cdp` is timed.
 * @property {string} name
 * @property {import("./matrix/sites.js").SiteName} site
 * @property {boolean} [takesBrowser] Each round waits for the refill of the warm pool.
 * @property {(scene: Scene) => Promise<unknown>} [before]
 * @property {(scene: Scene) => Promise<unknown>} run
 * @property {(page: import("playwright-core").Page, scene: Scene) => Promise<unknown>} [cdp]
 * @property {(scene: Scene, result: any) => Promise<unknown>} [after]
 */

const DOORS = /** @type {const} */ (["NATS", "HTTP", "CDP"]);
const SCALES = [1, 10];
const MOST_ROUNDS = 9;
/** A cell begins no round once it has taken this long, so a slow one has fewer. */
const CELL_MS = 350;
const CELL_DEADLINE_MS = 30_000;

/** The median, without the first round unless that is the only one. @param {Row} row @param {Scene} scene @param {() => Promise<unknown>} run @param {number} rounds */
async function time(row, scene, run, rounds) {
  const times = [];

  for (scene.round = 0; scene.round < rounds; scene.round++) {
    scene.made = await row.before?.(scene);
    if (row.takesBrowser && rounds > 1) await quiet();
    const started = performance.now();
    const result = await run();
    times.push(performance.now() - started);
    await row.after?.(scene, result);
    if (sum(times) > (scene.round ? 1 : 3) * CELL_MS) break;
  }
  return percentile(times.slice(times.length > 1 ? 1 : 0), 0.5);
}

/**
 * One session goes through the rows of one site. Gives each one's time, or its failure.
 * @param {import("../lib/stage.js").Stage} stage @param {string} origin @param {Row[]} rows @param {(typeof DOORS)[number]} door @param {number} scale
 */
async function column(stage, origin, rows, door, scale) {
  const session = await (await stage.fleet()).create(door === "CDP" ? "NATS" : door, { ...LOOPBACK_ONLY, shell: true });
  await session.run(...OPENINGS[rows[0].site](origin, scale));
  const browser = door === "CDP" ? await chromium.connectOverCDP((await session.get()).connectUrl) : undefined;
  const page = browser?.contexts()[0].pages()[0];
  /** @type {Scene} */
  const scene = { session, send: (subject, fields) => send(session, subject, fields), origin, scale, round: 0, page };
  /** @type {Map<Row, number | Error>} */
  const cells = new Map();
  for (const row of rows) {
    const run = async () => (page ? row.cdp?.(page, scene) : row.run(scene));
    const late = sleep(CELL_DEADLINE_MS, new Error("it took too long"), { ref: false });
    cells.set(
      row,
      await Promise.race([time(row, scene, run, stage.size(MOST_ROUNDS, 1)).catch((error) => error), late]),
    );
  }
  await browser?.close();
  await session.command("release");
  return cells;
}

/** @type {import("./main.js").Benchmark} */
export default {
  about: "Median milliseconds. CDP is Playwright on `connectUrl`, which waits for no commit.",
  async run(start, { only = "" }) {
    const all = [...actions, ...commands];
    const missing = EVERYTHING.filter((name) => !all.some((row) => row.name.split(",")[0] === name));
    if (missing.length) throw new Error(`the matrix has no row for ${missing.join(", ")}`);
    const rows = all.filter(({ name }) => new RegExp(only).test(name));
    const origin = await serveSites(start([]));
    const stage = start(["--model-url", `${origin}/model`, "--model", "instant"]);

    const lines = new Map(rows.map((row) => [row, [row.name, row.site]]));
    /** @type {string[]} */
    const failures = [];
    for (const door of DOORS) {
      for (const scale of SCALES) {
        const cells = new Map();
        for (const site of Object.keys(OPENINGS)) {
          const some = rows.filter((row) => row.site === site && (door !== "CDP" || row.cdp));
          if (some.length)
            (await column(stage, origin, some, door, scale)).forEach((cell, row) => cells.set(row, cell));
        }
        for (const [row, line] of lines) {
          const cell = cells.get(row);
          line.push(typeof cell === "number" ? figure(cell) : cell ? "failed" : "");
          if (cell instanceof Error) failures.push(`${row.name}, ${door} ×${scale}: ${cell.message.split("\n")[0]}`);
        }
      }
    }
    if (failures.length) process.exitCode = 1;
    // Half again on top of tenfold is noise.
    const steep = [...lines.values()].filter((line) =>
      [2, 4].every((at) => Number(line[at + 1]) > 15 * Number(line[at])),
    );
    return {
      rows: [["", "site", ...DOORS.flatMap((door) => [door, `${door} ×10`])], ...lines.values()],
      targets: { "nothing grows faster than its input": !steep.length },
      notes: [...steep.map(([name]) => `Grows faster than its input: ${name}`), ...failures],
    };
  },
};
