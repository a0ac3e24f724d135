// CDP on a WebSocket: a Chrome that serves it, and a bare client.

import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import WebSocket from "ws";

export class ListeningChrome {
  #chrome;
  #ended;

  /** @param {string} chrome @param {string} profile @param {string[]} flags */
  constructor(chrome, profile, flags) {
    const args = [...flags, "--remote-debugging-port=0", `--user-data-dir=${profile}`, "about:blank"];
    this.#chrome = spawn(chrome, args, { stdio: ["ignore", "ignore", "pipe"] });
    this.#ended = once(this.#chrome, "exit");
  }

  async url() {
    for await (const line of createInterface(this.#chrome.stderr)) {
      const [url] = /ws:\/\/\S+/.exec(line) ?? [];
      if (!url) continue;
      setImmediate(() => this.#chrome.stderr.resume());
      return url;
    }
    throw new Error("Chrome did not start");
  }

  async close() {
    this.#chrome.kill();
    await this.#ended;
  }
}

export class Socket {
  #socket;
  #answers = new EventEmitter();
  #lastId = 0;
  /** @type {string | undefined} */
  #sessionId;

  /** @param {string} url */
  constructor(url) {
    this.#socket = new WebSocket(url, { perMessageDeflate: false }).on("message", (/** @type {Buffer} */ data) => {
      const message = JSON.parse(`${data}`);
      this.#answers.emit(`${message.id}`, message);
    });
  }

  /** Connected, and attached to the first tab. @param {string} url */
  static async onPage(url) {
    const socket = new Socket(url);
    await once(socket.#socket, "open");
    const [{ targetId }] = (await socket.send("Target.getTargets", { filter: [{ type: "page" }] })).targetInfos;
    socket.#sessionId = (await socket.send("Target.attachToTarget", { targetId, flatten: true })).sessionId;
    return socket;
  }

  /** @param {string} method @param {object} params */
  async send(method, params) {
    this.#socket.send(JSON.stringify({ id: ++this.#lastId, method, params, sessionId: this.#sessionId }));
    const [{ result, error }] = await once(this.#answers, `${this.#lastId}`);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  close() {
    this.#socket.terminate();
  }
}
