// Times a case's contenders in turns, so that a change in the machine's mood falls on all of them alike.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Stage } from "./stage.js";

/**
 * @typedef {object} Trial One contender's part in a round. Only `run` is timed.
 * @property {(round: number) => Promise<unknown>} [before]
 * @property {(round: number) => Promise<any>} run
 * @property {(result: any, round: number) => unknown} check Throws unless the work was really done.
 *
 * @typedef {(stage: Stage) => Promise<Trial>} Contender
 *
 * @typedef {object} Case
 * @property {string} name
 * @property {string} about What is timed.
 * @property {number} rounds
 * @property {Record<string, Contender>} contenders Ratios are to the first.
 * @property {import("./targets.js").Target[]} [targets]
 * @property {string[]} [flags] For `drover dev`.
 * @property {number} [distanceMs] The round trip between each client and its browser.
 * @property {boolean} [brief] A turn leaves no work behind, so the next need not wait for a quiet machine.
 *
 * @typedef {{ label: string, times: number[], error?: string }} Row
 * @typedef {{ rows: Row[], notes: string[] }} Outcome
 */

const TURN_DEADLINE_MS = 600_000;

/**
 * @param {Case} benchmark
 * @param {number} rounds
 * @param {import("./stage.js").Setup} setup
 * @returns {Promise<Outcome>}
 */
export async function measure(benchmark, rounds, setup) {
  const stage = new Stage(setup, benchmark.flags ?? [], benchmark.distanceMs);
  /** @type {(Row & { trial?: Trial })[]} */
  const rows = Object.keys(benchmark.contenders).map((label) => ({ label, times: [] }));
  const warmUps = setup.smoke ? 0 : Math.ceil(rounds / 10);
  try {
    for (const row of rows) await attempt(row, async () => (row.trial = await benchmark.contenders[row.label](stage)));
    for (let round = 0; round < warmUps + rounds; round++) {
      const first = round % rows.length;
      for (const row of [...rows.slice(first), ...rows.slice(0, first)]) {
        const { trial } = row;
        if (!trial || row.error) continue;
        await attempt(row, async () => {
          await trial.before?.(round);
          if (!benchmark.brief && !setup.smoke) await quiet();
          const started = performance.now();
          const result = await trial.run(round);
          const took = performance.now() - started;
          await trial.check(result, round);
          if (round >= warmUps) row.times.push(took);
        });
      }
    }
  } finally {
    await stage.close();
  }
  return { rows, notes: stage.notes };
}

/**
 * A contender that fails is out of the case, and its row says why.
 * @param {Row} row
 * @param {() => Promise<unknown>} work
 */
async function attempt(row, work) {
  const finished = new AbortController();
  const deadline = sleep(TURN_DEADLINE_MS, null, finished).then(() => Promise.reject(new Error("it took too long")));
  try {
    await Promise.race([work(), deadline]);
  } catch (error) {
    row.error = String(error).replace(/\s+/g, " ").slice(0, 300);
  } finally {
    finished.abort();
  }
}

/** Waits, for up to 3 s, until the last turn's clean-up and the refill of Drover's warm pool are over. */
export async function quiet() {
  const busyTicks = () => {
    const [user, nice, system] = readFileSync("/proc/stat", "latin1").split(/\s+/, 4).slice(1).map(Number);
    return user + nice + system;
  };
  for (let window = 0; window < 50; window++) {
    const before = busyTicks();
    await sleep(60);
    if (busyTicks() - before <= 1) return;
  }
}

/**
 * By nearest rank, so that with under 100 rounds p99 is the slowest.
 * @param {number[]} times
 * @param {number} fraction
 */
export function percentile(times, fraction) {
  return times.toSorted((a, b) => a - b)[Math.ceil(times.length * fraction) - 1];
}
