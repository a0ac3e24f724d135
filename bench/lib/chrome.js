// The one Chrome that every contender runs.

import { execFileSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";

export const VIEWPORT = { width: 1280, height: 720 };

/** Playwright turns Chrome's sandbox off by default, so the other peers get the same head start. Drover keeps it on. */
export const PEER_ARGS = ["--no-sandbox"];

/** For a Chrome that no library launches. */
export const BARE_ARGS = [
  ...PEER_ARGS,
  `--window-size=${VIEWPORT.width},${VIEWPORT.height}`,
  "--enable-features=CDPScreenshotNewSurface",
];

/** The same, with those of Drover's flags that make pages load faster. */
export const TUNED_ARGS = [
  ...BARE_ARGS,
  "--enable-features=CDPScreenshotNewSurface,NetworkServiceInProcess2",
  "--disable-features=RenderDocument,PaintHolding",
  "--disable-back-forward-cache",
  "--in-process-gpu",
];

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
