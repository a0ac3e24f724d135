// The one Chrome that every contender runs.

import { execFileSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";

export const VIEWPORT = { width: 1280, height: 720 };

/** Playwright turns Chrome's sandbox off by default, so the other peers get the same head start. Drover keeps it on. */
export const PEER_ARGS = ["--no-sandbox"];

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
