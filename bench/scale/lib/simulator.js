// Simulated workers and stored sessions, by the program in ../simulate.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";

/** For a stage whose one real worker is only there because `drover dev` has to have one. */
export const NO_BROWSERS = ["--workers", "1", "--warm", "0"];

/** Its own speed is not measured, so it shares the tests' build. @returns {string} */
function build() {
  const words = ["test", "--locked", "--workspace", "--bench", "simulate", "--no-run", "--message-format", "json"];
  const lines = execFileSync("cargo", words, { stdio: ["ignore", "pipe", "inherit"], maxBuffer: 1 << 28 });
  const built = `${lines}`
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return built.find(({ target, executable }) => executable && target.name === "simulate").executable;
}

/**
 * Returns once they are in place. The real worker is drained, and so takes no session that runs.
 * @param {import("../../lib/stage.js").Stage} stage
 * @param {import("../main.js").Options} options
 * @param {{ workers?: number, capacity?: number, paused?: number, overdue?: number }} counts
 */
export async function simulate(stage, options, counts) {
  options.simulator ??= build();
  const fleet = await stage.fleet();
  await fleet.send(
    "HTTP",
    "",
    `POST /v1/workers/${(await fleet.workers()).find(({ id }) => id.startsWith("w-"))?.id}/drain`,
  );
  const { natsUrl, natsToken, redisUrl } = fleet.access;
  const flags = {
    ...counts,
    nats: natsUrl.replace("//", `//${natsToken}@`),
    redis: redisUrl,
    store: `${fleet.dir}/store`,
    "encryption-key": JSON.parse(readFileSync(`${fleet.dir}/credentials.json`, "utf8")).encryptionKey,
  };
  const words = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const simulator = spawn(options.simulator, words, { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(simulator, "exit");
  stage.defer(() => (simulator.stdin.end(), ended));
  await Promise.race([
    once(simulator.stdout, "data"),
    ended.then(() => Promise.reject(new Error("the simulator failed"))),
  ]);
  return fleet;
}
