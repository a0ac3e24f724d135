// What one case runs on: a site, a fleet and the peers' browsers, each started on first use and all closed at the end.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { AgentBrowser } from "./agent-browser.js";
import { BareCdp } from "./cdp.js";
import { BARE_ARGS, flagsOf, PEER_ARGS, VIEWPORT } from "./chrome.js";
import { Distance } from "./distance.js";
import { Fleet } from "./fleet.js";
import { Site } from "./site.js";
import { ListeningChrome } from "./socket.js";

/** @typedef {{ drover: string, chrome: string, smoke: boolean }} Setup */

export class Stage {
  /** @type {string[]} Printed under the case's table. */
  notes = [];
  /** @type {(() => unknown)[]} */
  #cleanUps = [];
  /** @type {Promise<Fleet> | undefined} */
  #fleet;
  /** @type {Promise<string[]> | undefined} */
  #tuned;
  #folder = mkdtempSync(join(tmpdir(), "drover-bench-"));
  #setup;
  #flags;
  #distanceMs;
  #interrupt = () => this.close().finally(() => process.exit(130));

  /**
   * @param {Setup} setup
   * @param {string[]} flags For `drover dev`.
   * @param {number} distanceMs The round trip to the fleet, and to the pages of Playwright and Puppeteer, which then use CDP.
   */
  constructor(setup, flags, distanceMs = 0) {
    this.#distanceMs = distanceMs;
    this.#setup = setup;
    this.#flags = flags;
    this.defer(() => rmSync(this.#folder, { recursive: true, force: true, maxRetries: 5 }));
    this.site = this.#own(new Site());
    process.on("SIGINT", this.#interrupt).on("SIGTERM", this.#interrupt);
  }

  /** A case's size, or `tiny` in a smoke run. @param {number} real @param {number} tiny */
  size(real, tiny) {
    return this.#setup.smoke ? Math.min(real, tiny) : real;
  }

  /** Runs at the end of the case, last first. @param {() => unknown} cleanUp */
  defer(cleanUp) {
    this.#cleanUps.push(cleanUp);
  }

  fleet() {
    const { drover, chrome } = this.#setup;
    return (this.#fleet ??= this.#own(new Fleet(drover, this.#subfolder(), ["--chrome", chrome, ...this.#flags])).ready(
      (url) => this.#reach(url),
    ));
  }

  async playwright() {
    if (this.#distanceMs) return this.#own(await chromium.connectOverCDP(await this.#reach(await this.chromeSocket())));
    return this.#own(
      await chromium.launch({ executablePath: this.#setup.chrome, handleSIGINT: false, handleSIGTERM: false }),
    );
  }

  async playwrightPage() {
    return (await this.playwright()).newPage({ viewport: VIEWPORT });
  }

  /** The page that a new browser starts with. */
  async puppeteerPage() {
    const launch = { executablePath: this.#setup.chrome, args: PEER_ARGS, defaultViewport: VIEWPORT, pipe: true };
    const browser = this.#own(
      this.#distanceMs
        ? await puppeteer.connect({
            browserWSEndpoint: await this.#reach(await this.chromeSocket()),
            defaultViewport: VIEWPORT,
          })
        : await puppeteer.launch({ ...launch, headless: "shell", handleSIGINT: false, handleSIGTERM: false }),
    );
    return (await browser.pages())[0];
  }

  agentBrowser() {
    return this.#own(new AgentBrowser(this.#setup.chrome, this.#subfolder()));
  }

  /** @param {boolean} tuned With Drover's flags, in place of a stock Chrome's. */
  async bareCdp(tuned = false) {
    const flags = tuned ? await this.#tunedFlags() : BARE_ARGS;
    return this.#own(new BareCdp(this.#setup.chrome, this.#subfolder(), flags)).ready();
  }

  /** The WebSocket of a Chrome that nothing else is attached to. */
  async chromeSocket() {
    return this.#own(new ListeningChrome(this.#setup.chrome, this.#subfolder(), await this.#tunedFlags())).url();
  }

  async close() {
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) {
      await Promise.resolve()
        .then(cleanUp)
        .catch((error) => this.notes.push(`A clean-up failed: ${error}`));
    }
    process.off("SIGINT", this.#interrupt).off("SIGTERM", this.#interrupt);
  }

  /** @param {string} url */
  async #reach(url) {
    return this.#distanceMs ? this.#own(new Distance(url, this.#distanceMs)).url() : url;
  }

  #tunedFlags() {
    return (this.#tuned ??= this.fleet().then(flagsOf));
  }

  #subfolder() {
    return mkdtempSync(join(this.#folder, "/"));
  }

  /** @template {{ close(): unknown }} T @param {T} resource */
  #own(resource) {
    this.defer(() => resource.close());
    return resource;
  }
}
