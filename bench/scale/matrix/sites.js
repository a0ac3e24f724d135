// Real sites, as their packages ship them, at a usual size and at about ten times that.

import { readFile } from "node:fs/promises";
import { extname, join } from "node:path";
import { text } from "node:stream/consumers";
import { serve } from "../lib/work.js";

const UNPACKED = join(import.meta.dirname, "../../../target/tools/sites");
/** @type {Record<string, string>} */
const FOLDERS = {
  python: "/usr/share/doc/python3/html",
  swagger: `${UNPACKED}/swagger-ui-dist`,
  todo: `${UNPACKED}/todomvc/examples/backbone`,
};
/** @type {Record<string, string>} */
const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml" };

/** An API with `count` operations, the first of which takes a file. @param {number} count */
function openApi(count) {
  const responses = { 200: { description: "Done" } };
  const schema = { type: "object", properties: { scan: { type: "string", format: "binary" } } };
  const requestBody = { content: { "multipart/form-data": { schema } } };
  const path = (/** @type {unknown} */ _, /** @type {number} */ number) => [
    `/flocks/${number}`,
    { post: { operationId: `op${number}`, summary: `Count flock ${number}`, responses, requestBody } },
  ];
  const [info, servers] = [{ title: "Flocks", version: "1" }, [{ url: "/a" }, { url: "/b" }]];
  return { openapi: "3.0.3", info, servers, paths: Object.fromEntries(Array.from({ length: count }, path)) };
}

/** In the place of the package's own, which names a host on the internet. */
function startSwagger() {
  const { SwaggerUIBundle } = /** @type {any} */ (window);
  const url = `/api/${new URLSearchParams(location.search).get("operations")}`;
  SwaggerUIBundle({ url, dom_id: "#swagger-ui", validatorUrl: null, tryItOutEnabled: true });
}

/** A model that answers at once, so that only Drover's share of `step` and `extract` is timed. @param {string} question */
function completion(question) {
  const answer = question.includes("You operate")
    ? { next: { action: "scroll", deltaY: 1 } }
    : { data: { title: "a" } };
  return { choices: [{ message: { content: JSON.stringify(answer) } }] };
}

/** Gives the origin. @param {import("../../lib/stage.js").Stage} stage */
export function serveSites(stage) {
  return serve(stage, async (request, response) => {
    const [, site, ...path] = new URL(request.url ?? "", "http://site").pathname.split("/");
    if (site === "api") return response.end(JSON.stringify(openApi(Number(path[0]))));
    if (site === "model") return response.end(JSON.stringify(completion(await text(request))));
    if (site === "hook") return response.end();
    if (path[0] === "swagger-initializer.js") return response.end(`(${startSwagger})()`);
    const body = site in FOLDERS && (await readFile(join(FOLDERS[site], ...path)).catch(() => undefined));
    const type = TYPES[extname(path.at(-1) ?? "")] ?? "application/octet-stream";
    response.writeHead(body ? 200 : 404, { "content-type": type, "cache-control": "max-age=3600" }).end(body || "");
  });
}

/** @param {string} origin @param {number} scale 1 or 10 */
export const docsUrl = (origin, scale) => `${origin}/python/library/${scale === 1 ? "queue" : "multiprocessing"}.html`;

/** @typedef {"docs" | "todos" | "swagger"} SiteName */

/** The actions that open each site. @type {Record<SiteName, (origin: string, scale: number) => object[]>} */
export const OPENINGS = {
  docs: (origin, scale) => [{ action: "goto", url: docsUrl(origin, scale) }],
  todos: (origin, scale) => [
    { action: "goto", url: `${origin}/todo/index.html` },
    {
      action: "evaluate",
      expression: `for (let n = app.todos.length; n < ${20 * scale}; n++) app.todos.create({title: "Task " + n, order: n}); 0`,
    },
  ],
  swagger: (origin, scale) => [
    { action: "goto", url: `${origin}/swagger/index.html?operations=${10 * scale}` },
    { action: "click", selector: "#operations-default-op0 .opblock-summary-control" },
    { action: "wait", selector: "input[type=file]" },
  ],
};
