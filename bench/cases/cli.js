// What a call of the command line adds to its request: starting, reading its flags, finding the fleet, connecting.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readlinkSync } from "node:fs";
import { dirname } from "node:path";
import { within } from "../lib/targets.js";

const CLI = "Drover (command line)";
const HTTP = "Drover (HTTP), already connected";
const SPAWN = "Starting /bin/true, for scale";

/** @param {string} program @param {string[]} args @param {NodeJS.ProcessEnv} env */
function call(program, args, env) {
  const { status, stdout, stderr } = spawnSync(program, args, { env, encoding: "utf8" });
  assert.equal(status, 0, stderr);
  return stdout;
}

/**
 * @param {string} name
 * @param {string[]} words Of a command that prints `expected`, before `--session`.
 * @param {(session: import("../lib/fleet.js").Session) => Promise<unknown>} request The same, over HTTP.
 * @param {string} expected
 * @returns {import("../lib/measure.js").Case}
 */
function beside(name, words, request, expected) {
  /** @param {unknown} result */
  const check = (result) => assert.ok(JSON.stringify(result).includes(expected));
  return {
    name: `cli: ${name}`,
    about: `\`drover ${words.join(" ")}\`, which finds the running \`drover dev\`, from Node's spawn to its exit.`,
    rounds: 300,
    brief: true,
    contenders: {
      [CLI]: async (stage) => {
        const fleet = await stage.fleet();
        const binary = readlinkSync(`/proc/${(await fleet.workers())[0].pid}/exe`);
        const args = [...words, "--session", (await fleet.create("HTTP")).id];
        return { run: async () => call(binary, args, { XDG_STATE_HOME: dirname(fleet.dir) }), check };
      },
      [HTTP]: async (stage) => {
        const session = await (await stage.fleet()).create("HTTP");
        return { run: () => request(session), check };
      },
      [SPAWN]: async () => ({ run: async () => call("/bin/true", [], {}), check: (text) => assert.equal(text, "") }),
    },
    targets: [within(10, HTTP, CLI)],
  };
}

export default [
  beside("run", ["run", "evaluate", "6*7"], (session) => session.evaluate("6*7"), "42"),
  beside("session get", ["session", "get"], (session) => session.get(), "RUNNING"),
];
