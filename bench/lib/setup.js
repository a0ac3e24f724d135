// The options that every benchmark takes.

import { findChrome } from "./chrome.js";

export const SETUP_OPTIONS = /** @type {const} */ ({
  chrome: { type: "string" },
  drover: { type: "string", default: `${process.env.CARGO_TARGET_DIR ?? "target"}/release/drover` },
  help: { type: "boolean" },
  smoke: { type: "boolean", default: false },
});

/** @param {{ drover: string, chrome?: string, smoke: boolean }} flags @returns {import("./stage.js").Setup} */
export const setupOf = ({ drover, chrome = findChrome(), smoke }) => ({ drover, chrome, smoke });

export const SMOKE_WARNING = "This is a smoke run at tiny sizes. Its figures mean nothing.";
