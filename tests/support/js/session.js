// For tests that drive Drover with JavaScript clients. A Rust test starts the fleet, and names it in the environment.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

export const PATIENCE_MS = 60_000;

export async function call(method, path, body) {
  const { HTTP_URL, API_KEY } = process.env;
  const request = { method, headers: { "x-api-key": API_KEY }, body: body && JSON.stringify(body) };
  const reply = await (await fetch(HTTP_URL + path, request)).json();
  assert.equal(reply.error?.code, undefined, reply.error?.message);
  return reply;
}

/** A new session, which is released at the end of the test. */
export async function newSession(t, fields) {
  const created = await call("POST", "/v1/sessions", { timeout: 3600, keepAlive: true, ...fields });
  const path = `/v1/sessions/${created.id}`;
  const command = (name, body) => call("POST", `${path}/${name}`, body);
  t.after(() => command("release"));
  const run = async (...actions) => {
    const last = (await command("actions", { actions })).results.at(-1);
    assert.ok(last.ok, JSON.stringify(last));
    return last.value;
  };
  const evaluate = (expression) => run({ action: "evaluate", expression });
  return {
    ...created,
    command,
    run,
    evaluate,
    goto: (url) => run({ action: "goto", url }),
    get: () => call("GET", path),
  };
}

/** Serves HTML by path, and a download at any path that ends in `.csv`. Gives a function from a path to its URL. */
export async function newSite(t, pages) {
  const server = createServer((request, response) => {
    const [path] = request.url.split("?");
    if (path.endsWith(".csv")) return response.writeHead(200, { "content-disposition": "attachment" }).end("a,b\n");
    const html = pages[path]?.replaceAll("{other}", url("", "localhost"));
    response.writeHead(html ? 200 : 404, { "content-type": "text/html; charset=utf-8" }).end(`<!doctype html>${html}`);
  });
  const url = (path, host = "127.0.0.1") => `http://${host}:${server.address().port}${path}`;
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return url;
}

/** Asks until the answer is the expected one. For what sends no event. */
export async function eventually(ask, expected) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(25)) {
    try {
      return assert.deepEqual(await ask(), expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
