// The floor: Chrome over its pipe, with no checks, no jail and nothing saved.

import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";

export class BareCdp {
  #chrome;
  #ended;
  /** Emits each reply under its id, and each event under its method. */
  #messages = new EventEmitter();
  #lastId = 0;
  /** @type {string | undefined} */
  #sessionId;

  /** @param {string} chrome @param {string} profile @param {string[]} flags */
  constructor(chrome, profile, flags) {
    const args = [...flags, "--remote-debugging-pipe", `--user-data-dir=${profile}`];
    this.#chrome = spawn(chrome, args, {
      env: { ...process.env, TZ: "UTC" },
      stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
    });
    this.#ended = once(this.#chrome, "exit");
    let partial = "";
    /** @type {import("node:stream").Readable} */ (this.#chrome.stdio[4]).setEncoding("utf8").on("data", (chunk) => {
      const pieces = String(chunk).split("\0");
      pieces[0] = partial + pieces[0];
      partial = pieces.pop() ?? "";
      for (const message of pieces.map((piece) => JSON.parse(piece)))
        this.#messages.emit(`${message.id ?? message.method}`, message);
    });
  }

  async ready() {
    const { targetId } = await this.send("Target.createTarget", { url: "about:blank" });
    this.#sessionId = (await this.send("Target.attachToTarget", { targetId, flatten: true })).sessionId;
    await this.send("Page.enable");
    return this;
  }

  /** @param {string} method @param {object} params */
  async send(method, params = {}) {
    const id = ++this.#lastId;
    const commands = /** @type {import("node:stream").Writable} */ (this.#chrome.stdio[3]);
    commands.write(`${JSON.stringify({ id, method, params, sessionId: this.#sessionId })}\0`);
    const [{ result, error }] = await once(this.#messages, `${id}`);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  /** Does something that loads a page, and waits for the page. @param {() => Promise<unknown>} cause */
  async loading(cause) {
    await Promise.all([once(this.#messages, "Page.loadEventFired"), cause()]);
  }

  /** @param {string} url */
  goto(url) {
    return this.loading(() => this.send("Page.navigate", { url }));
  }

  /** @param {string} expression */
  async evaluate(expression) {
    return (await this.send("Runtime.evaluate", { expression, returnByValue: true, awaitPromise: true })).result.value;
  }

  /** @param {string} selector @param {string} text */
  async fill(selector, text) {
    await this.evaluate(
      `{ const field = document.querySelector(${JSON.stringify(selector)}); field.focus(); field.select(); }`,
    );
    await this.send("Input.insertText", { text });
  }

  /** @param {string} selector */
  async click(selector) {
    const box = await this.evaluate(
      `document.querySelector(${JSON.stringify(selector)}).getBoundingClientRect().toJSON()`,
    );
    const at = { x: box.x + box.width / 2, y: box.y + box.height / 2, button: "left", clickCount: 1 };
    await Promise.all(
      ["mousePressed", "mouseReleased"].map((type) => this.send("Input.dispatchMouseEvent", { type, ...at })),
    );
  }

  async close() {
    this.#chrome.kill("SIGKILL");
    await this.#ended;
  }
}
