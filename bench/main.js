// Runs the cases of every file in cases/, and prints a table for each.

import { readdirSync } from "node:fs";
import { cpus, loadavg, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { chromeVersion } from "./lib/chrome.js";
import { measure } from "./lib/measure.js";
import { report } from "./lib/report.js";
import { SETUP_OPTIONS, SMOKE_WARNING, setupOf } from "./lib/setup.js";

const USAGE = `Usage: bench/run [FILTER...] [options]

Runs the cases whose names hold one of the filters, or all of them.

  --list         Name the cases, and run none
  --quick        A fifth of the rounds
  --rounds N     Exactly N rounds
  --smoke        One round at tiny sizes, to see that each case works; its figures mean nothing
  --drover PATH  The binary to measure, in place of a fresh release build
  --chrome PATH  The headless shell that every contender runs`;

const { values: flags, positionals: filters } = parseArgs({
  allowPositionals: true,
  options: {
    ...SETUP_OPTIONS,
    list: { type: "boolean" },
    quick: { type: "boolean" },
    rounds: { type: "string" },
  },
});

/** @param {string} message @returns {never} */
function refuse(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

/** @param {import("./lib/measure.js").Case} benchmark */
function roundsOf({ rounds }) {
  if (flags.rounds) return Number(flags.rounds);
  if (flags.smoke) return 1;
  return flags.quick ? Math.max(2, Math.ceil(rounds / 5)) : rounds;
}

async function loadCases() {
  const folder = new URL("cases/", import.meta.url);
  /** @type {import("./lib/measure.js").Case[]} */
  const cases = [];
  for (const file of readdirSync(folder).sort()) cases.push(...(await import(new URL(file, folder).href)).default);
  return cases.filter(({ name }) => !filters.length || filters.some((filter) => name.includes(filter)));
}

/** @param {import("./lib/measure.js").Case[]} cases */
async function run(cases) {
  const setup = setupOf(flags);
  const machine = `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`${machine}, load ${loadavg()[0].toFixed(1)}. ${chromeVersion(setup.chrome)}. Node ${process.version}.`);
  if (flags.smoke) console.log(SMOKE_WARNING);
  /** @type {Map<string, import("./lib/measure.js").Outcome>} */
  const outcomes = new Map();
  for (const benchmark of cases) {
    const outcome = await measure(benchmark, roundsOf(benchmark), setup);
    outcomes.set(benchmark.name, outcome);
    console.log(report(flags.smoke ? { ...benchmark, targets: [] } : benchmark, outcomes));
    // A peer may well give up on a large case. Drover may not.
    if (outcome.rows.some(({ label, error }) => error && (flags.smoke || label.startsWith("Drover"))))
      process.exitCode = 1;
  }
}

if (flags.rounds && !/^[1-9]\d*$/.test(flags.rounds)) refuse("--rounds takes a positive whole number");
const cases = await loadCases();
if (flags.help) console.log(USAGE);
else if (!cases.length) refuse(`no case's name holds ${filters.join(" or ")}; see --list`);
else if (flags.list) console.log(cases.map(({ name }) => name).join("\n"));
else await run(cases);
