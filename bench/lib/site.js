// The site that every contender visits. It has a thread of its own, so that serving it does not slow a peer's library.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Worker, isMainThread, parentPort } from "node:worker_threads";

const LOGIN = `<!doctype html><title>Sign in</title><form method="post" action="/login">
<input id="user" name="user"><input id="password" name="password" type="password"><button id="submit">Sign in</button></form>`;

/** Has `/login`, `/account` (whose `#who` names the user), `/download/NAME`, and the pages that cases add. */
export class Site {
  #thread = new Worker(new URL(import.meta.url));
  #port = once(this.#thread, "message");
  #pages = 0;

  /** @param {string} path */
  async url(path) {
    return `http://127.0.0.1:${await this.#port}${path}`;
  }

  /** Adds a page, and gives its URL. @param {string} html */
  page(html) {
    return this.file(`<!doctype html>${html}`);
  }

  /** Adds any text, and gives its URL. @param {string} body */
  async file(body) {
    const url = await this.url(`/page/${this.#pages++}`);
    await fetch(url, { method: "PUT", body });
    return url;
  }

  close() {
    return this.#thread.terminate();
  }
}

function serve() {
  const pages = new Map([["/login", LOGIN]]);
  const server = createServer(async (request, response) => {
    const path = request.url ?? "";
    response.setHeader("content-type", "text/html; charset=utf-8");
    if (request.method === "PUT") {
      pages.set(path, await text(request));
      response.end();
    } else if (request.method === "POST") {
      const user = encodeURIComponent(new URLSearchParams(await text(request)).get("user") ?? "");
      response.writeHead(303, { location: "/account", "set-cookie": `user=${user}; HttpOnly` }).end();
    } else if (path.startsWith("/account")) {
      const user = /\buser=(\w+)/.exec(request.headers.cookie ?? "")?.[1] ?? "nobody";
      response.end(`<!doctype html><title>Account</title><h1 id="who">${user}</h1>`);
    } else if (path.startsWith("/download/")) {
      response.writeHead(200, { "content-type": "text/plain", "content-disposition": "attachment" }).end("a download");
    } else {
      response.writeHead(pages.has(path) ? 200 : 404).end(pages.get(path));
    }
  });
  server.keepAliveTimeout = 0;
  server.listen(0, "127.0.0.1", () => {
    parentPort?.postMessage(/** @type {import("node:net").AddressInfo} */ (server.address()).port);
  });
}

if (!isMainThread) serve();
