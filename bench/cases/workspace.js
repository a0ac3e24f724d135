// Sessions with large workspaces. The files are written straight into the session's folder on the worker.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { createReadStream, existsSync, readFileSync } from "node:fs";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { sessionAt } from "../lib/fleet.js";
import { DROVER, atMostTimes } from "../lib/targets.js";

/** @typedef {{ files: number, bytes: number }} Shape */

const MB = 2 ** 20;
const SHAPES = {
  "10 MB": { files: 10, bytes: MB },
  "1 GB": { files: 16, bytes: 64 * MB },
  "50,000 files": { files: 50_000, bytes: 1024 },
};

/**
 * A session whose workspace holds random files, all committed.
 * @param {import("../lib/stage.js").Stage} stage
 * @param {Shape} shape
 */
async function filled(stage, { files, bytes }) {
  const session = await sessionAt(stage, "NATS", await stage.site.url("/account"), { autosaveIntervalMs: 0 });
  // A download marks the folder as this session's.
  const mark = `${session.id}.txt`;
  await session.run(
    { action: "goto", url: await stage.site.url(`/download/${mark}`) },
    { action: "wait", download: true },
  );
  await watchMemory(stage);

  /** @param {string} [former] */
  async function locate(former) {
    const found = await findWorkspaces(session.fleet.dir, 4);
    const own = found.filter((folder) => folder !== former && existsSync(join(folder, "downloads", mark)));
    assert.equal(own.length, 1, "the session has one workspace");
    return own[0];
  }
  let folder = await locate();
  /** @type {Map<string, string>} */
  const digests = new Map();

  /** @param {string} path @param {number} size */
  async function write(path, size) {
    const data = randomBytes(size);
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), data);
    digests.set(path, createHash("sha256").update(data).digest("hex"));
  }

  /** Checks every file in the folder that the session has moved to. */
  async function verifyMoved() {
    folder = await locate(folder);
    for (const [path, digest] of digests) {
      const hash = createHash("sha256");
      for await (const chunk of createReadStream(join(folder, path))) hash.update(chunk);
      assert.equal(hash.digest("hex"), digest, path);
    }
  }

  for (let file = 0; file < stage.size(files, 20); file++)
    await write(`data/${file % 100}/${file}`, stage.size(bytes, 4096));
  await session.evaluate("0");
  return { session, write, verifyMoved };
}

/** @param {string} folder @param {number} depth @returns {Promise<string[]>} */
async function findWorkspaces(folder, depth) {
  // A browser's folders may be removed during the search.
  const entries = depth ? await readdir(folder, { withFileTypes: true }).catch(() => []) : [];
  const below = entries
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => (name === "workspace" ? [join(folder, name)] : findWorkspaces(join(folder, name), depth - 1)));
  return (await Promise.all(below)).flat();
}

/** @type {WeakSet<object>} */
const watched = new WeakSet();

/** Notes, at the end of the case, how far a worker's peak memory rose from now. @param {import("../lib/stage.js").Stage} stage */
async function watchMemory(stage) {
  if (watched.has(stage)) return;
  watched.add(stage);
  /** @param {number} pid @param {string} field */
  const kilobytes = (pid, field) =>
    Number(readFileSync(`/proc/${pid}/status`, "latin1").match(`${field}:\\s*(\\d+)`)?.[1]);
  const workers = (await (await stage.fleet()).workers()).map(({ pid }) => ({ pid, before: kilobytes(pid, "VmRSS") }));
  stage.defer(() => {
    const growth = Math.max(...workers.map(({ pid, before }) => kilobytes(pid, "VmHWM") - before)) / 1024;
    stage.notes.push(
      `Target, a worker's memory grows by under 200 MB: ${growth.toFixed(0)} MB, ${growth < 200 ? "met" : "MISSED"}`,
    );
  });
}

/** @param {Shape} shape @returns {import("../lib/measure.js").Contender} */
const commit = (shape) => async (stage) => {
  const { session, write } = await filled(stage, shape);
  let { checkpointAt } = await session.get();
  return {
    before: () => write("note", 100),
    run: () => session.evaluate("0"),
    async check() {
      const former = checkpointAt;
      ({ checkpointAt } = await session.get());
      assert.notEqual(checkpointAt, former, "the batch made no commit");
    },
  };
};

/** @type {import("../lib/measure.js").Case[]} */
export default [
  ...Object.entries(SHAPES).map(([name, shape]) => ({
    name: `workspace: move with ${name}`,
    about: "A move to the other worker, with one small file changed since the last commit.",
    rounds: name === "10 MB" ? 10 : 3,
    contenders: {
      /** @type {import("../lib/measure.js").Contender} */
      [DROVER]: async (stage) => {
        const { session, write, verifyMoved } = await filled(stage, shape);
        return { before: () => write("note", 100), run: () => session.command("move"), check: verifyMoved };
      },
    },
  })),
  {
    name: "workspace: commit one small change",
    about: "An empty batch, whose reply waits for the commit of one file of 100 bytes.",
    rounds: 20,
    contenders: Object.fromEntries(Object.entries(SHAPES).map(([name, shape]) => [`Drover, ${name}`, commit(shape)])),
    targets: [atMostTimes(2, { label: "Drover, 1 GB", base: "Drover, 10 MB" })],
  },
];
