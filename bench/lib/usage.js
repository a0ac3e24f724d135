// What a fleet's processes use, as /proc and Redis tell it.

import { execFile } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { promisify } from "node:util";

/**
 * @typedef {import("./fleet.js").Fleet} Fleet
 * @typedef {"dispatcher" | "workers" | "jails" | "Chrome" | "Redis" | "NATS"} Role
 * @typedef {{ pid: number, parent: number, role?: Role, ms: number, reapedMs: number }} Process
 */

/** @type {Role[]} */
export const ROLES = ["dispatcher", "workers", "jails", "Chrome", "Redis", "NATS"];
/** @type {[RegExp, Role][]} The first that a command line matches is its role. */
const SIGNS = [
  [/^\S*bwrap |^\S+ jail-init /, "jails"],
  [/^\S*chrom/, "Chrome"],
  [/^\S*redis-server/, "Redis"],
  [/^\S*nats-server/, "NATS"],
  [/^\S+ dispatcher\b/, "dispatcher"],
  [/^\S+ worker\b/, "workers"],
];
const TICK_MS = 10;

/** A process may end at any moment. @template T @param {() => T} read */
function unlessGone(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** @param {number | string} pid @param {string} file */
const proc = (pid, file) => unlessGone(() => readFileSync(`/proc/${pid}/${file}`, "latin1")) ?? "";

/** @param {number} pid */
export const commandLine = (pid) => proc(pid, "cmdline").split("\0");

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** All that descend from `drover dev`. @param {Fleet} fleet @param {Role} [role] @returns {Process[]} */
export function processes(fleet, role) {
  const all = readdirSync("/proc")
    .filter(Number)
    .map((pid) => {
      const stat = proc(pid, "stat").replace(/.*\) /s, "").split(" ").map(Number);
      const [ms, reapedMs] = [11, 13].map((at) => (stat[at] + stat[at + 1]) * TICK_MS);
      return { pid: Number(pid), parent: stat[1], ms, reapedMs };
    });
  const family = all.filter(({ parent }) => parent === fleet.pid);
  for (const { pid } of family) family.push(...all.filter(({ parent }) => parent === pid));
  return family
    .map((member) => {
      const command = commandLine(member.pid).join(" ");
      return { ...member, role: SIGNS.find(([sign]) => sign.test(command))?.[1] };
    })
    .filter((member) => !role || member.role === role);
}

/**
 * The milliseconds of CPU time that each role spends during `work`. Children that have ended count as Chrome.
 * @param {Fleet} fleet @param {() => Promise<unknown>} work @returns {Promise<Record<Role, number>>}
 */
export async function cpuDuring(fleet, work) {
  const spent = () => {
    const all = processes(fleet);
    const reaped = sum(all.map(({ reapedMs }) => reapedMs || 0));
    const own = (/** @type {Role} */ role) => sum(all.filter((one) => one.role === role).map(({ ms }) => ms));
    return ROLES.map((role) => own(role) + (role === "Chrome" ? reaped : 0));
  };
  const before = spent();
  await work();
  return /** @type {any} */ (Object.fromEntries(spent().map((ms, index) => [ROLES[index], ms - before[index]])));
}

/** In MB: private memory, and a fair share of what is shared but is no file. @param {Process[]} some */
export function memory(some) {
  const sizes = some.flatMap(({ pid }) => [...proc(pid, "smaps_rollup").matchAll(/^Pss_(?:Anon|Shmem): +(\d+)/gm)]);
  return (sum(sizes.map(([, size]) => Number(size))) * 1024) / 1e6;
}

/** @param {Process[]} some */
export function descriptors(some) {
  return sum(some.map(({ pid }) => unlessGone(() => readdirSync(`/proc/${pid}/fd`).length) ?? 0));
}

/** One command's answer. @param {Fleet} fleet @param {string[]} words */
export async function redis(fleet, ...words) {
  const { port, password } = new URL(fleet.access.redisUrl);
  const options = { env: { ...process.env, REDISCLI_AUTH: password }, maxBuffer: 1 << 28 };
  return (await promisify(execFile)("redis-cli", ["-p", port, ...words], options)).stdout.trim();
}

/** One figure of Redis's INFO. @param {Fleet} fleet @param {string} name */
export async function redisInfo(fleet, name) {
  return Number(new RegExp(`^${name}:([\\d.]+)`, "m").exec(await redis(fleet, "INFO"))?.[1]);
}

/** The files under a folder. @param {string} folder */
export function filesIn(folder) {
  const entries = unlessGone(() => readdirSync(folder, { recursive: true, withFileTypes: true })) ?? [];
  return entries.filter((entry) => entry.isFile()).map((entry) => `${entry.parentPath}/${entry.name}`);
}

/**
 * What each of `count` pieces of `work` costs: microseconds of a role's CPU time, and calls of Redis's scripts.
 * @param {Fleet} fleet @param {number} count @param {() => Promise<unknown>} work
 */
export async function costOf(fleet, count, work) {
  const scripts = async () => Number(/evalsha:calls=(\d+)/.exec(await redis(fleet, "INFO", "commandstats"))?.[1]);
  const before = await scripts();
  let wallMs = 0;
  const cpu = await cpuDuring(fleet, async () => {
    const started = performance.now();
    await work();
    wallMs = performance.now() - started;
  });
  const calls = ((await scripts()) - before) / count;
  return { us: (/** @type {Role} */ role) => (cpu[role] * 1000) / count, calls, perSecond: (count / wallMs) * 1000 };
}
