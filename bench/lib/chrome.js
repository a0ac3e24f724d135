// The one Chrome that every contender runs.

import { execFileSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { commandLine, processes } from "./usage.js";

export const VIEWPORT = { width: 1280, height: 720 };

/** Playwright turns Chrome's sandbox off by default, so the other peers get the same head start. Drover keeps it on. */
export const PEER_ARGS = ["--no-sandbox"];

/** For a Chrome that no library launches. */
export const BARE_ARGS = [
  ...PEER_ARGS,
  `--window-size=${VIEWPORT.width},${VIEWPORT.height}`,
  "--enable-features=CDPScreenshotNewSurface",
];

/** The flags by which a Chrome is tied to its jail. */
const JAILED = /^--(remote-debugging-pipe|user-data-dir|proxy-|host-resolver-rules|enable-logging)/;

/**
 * The flags that a fleet gives its Chromes, for one that has no jail and no sandbox.
 * @param {import("./fleet.js").Fleet} fleet
 */
export async function flagsOf(fleet) {
  const session = await fleet.create("NATS");
  const lines = processes(fleet, "jails").map(({ pid }) => commandLine(pid));
  await session.command("release");
  const line = lines.find((args) => args.includes("--remote-debugging-pipe"));
  if (!line) throw new Error("the fleet runs no Chrome");
  const own = line.slice(line.indexOf("jail-init")).filter((arg) => arg.startsWith("--") && !JAILED.test(arg));
  return [...PEER_ARGS, ...own];
}

/** Prefers Debian's binary to its wrapper script, as Drover does. */
export function findChrome() {
  const folders = ["/usr/lib/chromium", ...(process.env.PATH ?? "").split(delimiter)];
  const names = ["chromium-headless-shell", "chrome-headless-shell"];
  const found = folders.flatMap((folder) => names.map((name) => join(folder, name))).find(existsSync);
  if (!found) throw new Error("chromium-headless-shell is not installed");
  return realpathSync(found);
}

/** @param {string} chrome */
export function chromeVersion(chrome) {
  return execFileSync(chrome, ["--version"], { encoding: "utf8" }).trim();
}
