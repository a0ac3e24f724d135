// Runs the benchmarks of scale, and prints a table for each.

import { parseArgs } from "node:util";

import { table } from "../lib/report.js";
import { SETUP_OPTIONS, SMOKE_WARNING, setupOf } from "../lib/setup.js";
import { Stage } from "../lib/stage.js";

/**
 * @typedef {object} Options
 * @property {boolean} smoke
 * @property {number} minutes
 * @property {number} rest
 * @property {string} [only]
 * @property {string} [simulator]
 *
 * @typedef {object} Findings
 * @property {string[][]} rows The first is the table's head.
 * @property {Record<string, boolean>} [targets] Whether each was met.
 * @property {string[]} [notes]
 *
 * @typedef {object} Benchmark
 * @property {string} about
 * @property {(start: (flags: string[]) => Stage, options: Options) => Promise<Findings>} run `start` takes the flags of
 *   `drover dev`.
 */

const NAMES = ["idle", "memory", "relay", "stored", "placement", "cost", "matrix", "soak"];
const USAGE = `Usage: bench/run scale [NAME...] [options]

Runs those named, or all: ${NAMES.join(", ")}.

  --minutes N       How long the soak's load lasts (30)
  --rest SECONDS    The pause after each piece of the soak's load (1)
  --only TEXT       The rows of the matrix whose names match this regular expression
  --smoke           Tiny sizes, to see that each works; its figures mean nothing
  --drover PATH     The binary to measure, in place of a fresh release build
  --simulator PATH  A build of bench/scale/simulate, in place of a fresh one
  --chrome PATH     The headless shell`;

const { values: flags, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    ...SETUP_OPTIONS,
    minutes: { type: "string", default: "30" },
    only: { type: "string" },
    rest: { type: "string", default: "1" },
    simulator: { type: "string" },
  },
});

/** @param {string} name @param {Options} options */
async function run(name, options) {
  /** @type {Benchmark} */
  const benchmark = (await import(`./${name}.js`)).default;
  const setup = setupOf(flags);
  /** @type {Stage[]} */
  const stages = [];
  try {
    const findings = await benchmark.run((flags) => stages[stages.push(new Stage(setup, flags)) - 1], options);
    const [head, ...body] = findings.rows;
    const targets = Object.entries(findings.targets ?? {});
    const verdicts = flags.smoke ? [] : targets.map(([goal, met]) => `Target, ${goal}: ${met ? "met" : "MISSED"}`);
    const remarks = [...verdicts, ...(findings.notes ?? [])].map((line) => `- ${line}`);
    console.log(["", `## ${name}`, benchmark.about, "", ...table(head, body), "", ...remarks].join("\n"));
  } finally {
    for (const stage of stages) await stage.close();
  }
}

const options = { ...flags, minutes: Number(flags.minutes), rest: Number(flags.rest) };
if (flags.help) {
  console.log(USAGE);
} else if (names.some((name) => !NAMES.includes(name)) || !(options.minutes > 0 && options.rest >= 0)) {
  console.error(USAGE);
  process.exitCode = 2;
} else {
  if (flags.smoke) console.log(SMOKE_WARNING);
  for (const name of names.length ? names : NAMES) await run(name, options);
}
