// Puts a loopback server at a distance. It has a thread of its own, so that a busy client does not add to the delay.

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { Worker, isMainThread, parentPort, workerData } from "node:worker_threads";

export class Distance {
  #thread;
  #url;

  /** @param {string} url @param {number} roundTripMs */
  constructor(url, roundTripMs) {
    this.#url = new URL(url);
    this.#thread = new Worker(new URL(import.meta.url), {
      workerData: { port: Number(this.#url.port), oneWayMs: roundTripMs / 2 },
    });
  }

  /** The server's URL from afar. */
  async url() {
    [this.#url.port] = await once(this.#thread, "message");
    return this.#url.href.replace(/\/$/, "");
  }

  close() {
    return this.#thread.terminate();
  }
}

/** Timers of one length fire in order. @param {import("node:net").Socket} from @param {import("node:net").Socket} to */
function delay(from, to) {
  from.on("data", (bytes) => setTimeout(() => to.write(bytes), workerData.oneWayMs));
  from.on("close", () => setTimeout(() => to.end(), workerData.oneWayMs)).on("error", () => {});
}

if (!isMainThread) {
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: "127.0.0.1", port: workerData.port, noDelay: true });
    delay(client, upstream);
    delay(upstream, client);
  });
  server.listen(0, "127.0.0.1", () => {
    parentPort?.postMessage(/** @type {import("node:net").AddressInfo} */ (server.address()).port);
  });
}
