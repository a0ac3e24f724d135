// The shell, and files through the HTTP door.

import assert from "node:assert/strict";
import { createCipheriv, createHash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { bothDoors } from "../lib/fleet.js";
import { under } from "../lib/targets.js";

const MB = 2 ** 20;
const SHELL = { browser: false, shell: true };

/** Bytes that never repeat, made as they are sent. @param {number} megabytes @param {import("node:crypto").Hash} hash */
function* noise(megabytes, hash) {
  const [cipher, zeros] = [createCipheriv("aes-128-ctr", randomBytes(16), randomBytes(16)), Buffer.alloc(MB)];
  for (let sent = 0; sent < megabytes; sent++) {
    const piece = cipher.update(zeros);
    hash.update(piece);
    yield piece;
  }
}

/** @param {import("../lib/stage.js").Stage} stage */
async function largeFile(stage) {
  const session = await (await stage.fleet()).create("HTTP", SHELL);
  const [path, megabytes] = [`/v1/sessions/${session.id}/files?path=large`, stage.size(1024, 2)];
  let digest = "";
  return {
    session,
    async write() {
      const hash = createHash("sha256");
      const reply = await json(await session.fleet.stream("PUT", path, noise(megabytes, hash)));
      assert.deepEqual(reply, { path: "large", size: megabytes * MB });
      digest = hash.digest("hex");
    },
    async read() {
      const hash = createHash("sha256");
      for await (const piece of await session.fleet.stream("GET", path)) hash.update(piece);
      return hash.digest("hex");
    },
    /** @param {string} found */
    check: (found) => assert.equal(found, digest),
  };
}

/** Notes, at the end of the case, how far each process's peak memory rose. @param {import("../lib/stage.js").Stage} stage */
async function watchMemory(stage) {
  /** @param {number} pid @param {string} file */
  const about = (pid, file) => readFileSync(`/proc/${pid}/${file}`, "latin1");
  /** @param {number} pid @param {string} field */
  const number = (pid, field) => Number(about(pid, "status").match(`${field}:\\s*(\\d+)`)?.[1]);
  const dev = number((await (await stage.fleet()).workers())[0].pid, "PPid");
  const children = about(dev, `task/${dev}/children`).trim().split(" ").map(Number);
  for (const role of ["dispatcher", "worker"]) {
    const pids = children.filter((pid) => about(pid, "cmdline").split("\0")[1] === role);
    const before = pids.map((pid) => number(pid, "VmRSS"));
    stage.defer(() => {
      const growth = Math.max(...pids.map((pid, at) => number(pid, "VmHWM") - before[at])) / 1024;
      const verdict = growth < 200 ? "met" : "MISSED";
      stage.notes.push(`Target, a ${role}'s memory grows by under 200 MB: ${growth.toFixed(0)} MB, ${verdict}`);
    });
  }
}

/** @param {(round: number) => string} command @returns {Record<string, import("../lib/measure.js").Contender>} */
const exec = (command) =>
  bothDoors(async (stage, door) => {
    const session = await (await stage.fleet()).create(door, SHELL);
    await session.command("exec", { command: "true" });
    return {
      run: (round) => session.command("exec", { command: command(round) }),
      check: ({ exitCode }) => assert.equal(exitCode, 0),
    };
  });

/** @type {import("../lib/measure.js").Case[]} */
export default [
  {
    name: "shell: exec true",
    about: "A warm `exec` of `true`, with its intent and its commit.",
    rounds: 300,
    brief: true,
    contenders: exec(() => "true"),
    targets: [under(10)],
  },
  {
    name: "shell: exec that writes a file",
    about: "A warm `exec` whose reply waits for the commit of one small file.",
    rounds: 100,
    brief: true,
    contenders: exec((round) => `echo ${round} >note`),
  },
  {
    name: "files: 1 GB in and out",
    about: "One file of random bytes over HTTP. A write includes its commit. The client hashes it as it passes.",
    rounds: 2,
    contenders: {
      "Drover, write": async (stage) => {
        await watchMemory(stage);
        const file = await largeFile(stage);
        return { run: file.write, check: async () => file.check(await file.read()) };
      },
      "Drover, read": async (stage) => {
        const file = await largeFile(stage);
        await file.write();
        return { run: file.read, check: file.check };
      },
      "Drover, read after release": async (stage) => {
        const file = await largeFile(stage);
        await file.write();
        await file.session.command("release");
        return { run: file.read, check: file.check };
      },
    },
  },
];
