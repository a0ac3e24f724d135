// agent-browser's batch command, run as its native binary to spare it the start of its Node wrapper.

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { PEER_ARGS, VIEWPORT } from "./chrome.js";

const BINARY = join(
  import.meta.dirname,
  `../../node_modules/@agent-browser/cli-linux-${process.arch}-gnu/bin/agent-browser`,
);

export class AgentBrowser {
  #env;

  /** @param {string} chrome @param {string} folder */
  constructor(chrome, folder) {
    this.folder = folder;
    this.#env = {
      PATH: process.env.PATH,
      HOME: folder,
      TMPDIR: folder,
      AGENT_BROWSER_EXECUTABLE_PATH: chrome,
      AGENT_BROWSER_ARGS: PEER_ARGS.join(),
      // Its daemon detaches. This ends it even if the benchmark is killed.
      AGENT_BROWSER_IDLE_TIMEOUT_MS: "120000",
    };
  }

  /** @param {string} url */
  open(url) {
    return this.batch(["open", url], ["set", "viewport", `${VIEWPORT.width}`, `${VIEWPORT.height}`]);
  }

  /** Gives the last command's result. @param {string[][]} commands */
  async batch(...commands) {
    const call = promisify(execFile)(BINARY, ["batch", "--bail", "--json"], { env: this.#env, cwd: this.folder });
    call.child.stdin?.end(JSON.stringify(commands));
    return JSON.parse((await call).stdout).at(-1).result;
  }

  /** @param {string} expression */
  async evaluate(expression) {
    return (await this.batch(["eval", expression])).result;
  }

  close() {
    return this.batch(["close"]);
  }
}
