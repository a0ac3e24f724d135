// Any command of the published schemas, by its subject, through either door.

import { readFileSync } from "node:fs";
import { buffer, json } from "node:stream/consumers";

/** @param {string} name */
const schema = (name) => JSON.parse(readFileSync(new URL(`../../../schemas/${name}.json`, import.meta.url), "utf8"));

const operations = Object.entries(schema("openapi").paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, { operationId }]) => [operationId, { method: method.toUpperCase(), path }]),
);
const routes = Object.fromEntries(operations);
// Over HTTP, a list of files is a read with one more parameter.
routes.sessionFilesList = { ...routes.sessionFilesRead, extra: { list: 1 } };

/** @type {Map<string, { address: string, method: string, path: string, extra?: object }>} */
const COMMANDS = new Map();
for (const [name, { address }] of Object.entries(schema("asyncapi").channels)) {
  const subject = /^(?:drover\.v1\.\{namespace\}|drover-admin\.v1)\.(.*)/.exec(address ?? "")?.[1];
  if (subject) COMMANDS.set(subject, { address: address.replace("{namespace}", "default"), ...routes[name] });
}

/** @type {string[]} Every command's subject, and every action's name. */
export const EVERYTHING = [...COMMANDS.keys(), ...schema("json/Batch").$defs.ActionKind.enum];

/**
 * @param {import("../../lib/fleet.js").Session} session Gives the door, and the id unless `fields` has one.
 * @param {string} subject
 * @param {Record<string, any>} fields `data` is a file's bytes.
 */
export async function send({ fleet, door, id: own }, subject, { id = own, data, ...fields } = {}) {
  const command = COMMANDS.get(subject);
  if (!command?.path) throw new Error(`the schemas have no command ${subject} at both doors`);
  let reply;
  if (door === "NATS") {
    const body = JSON.stringify({ ...fields, data: data?.toString("base64") });
    reply = (await fleet.nats.request(command.address.replace("{id}", id), body, { timeout: 120_000 })).json();
    if (reply.ref) reply = await (await fetch(reply.ref.url)).json();
  } else {
    const inBody = ["POST", "PATCH"].includes(command.method);
    const query = inBody ? "" : `?${new URLSearchParams({ ...fields, ...command.extra })}`;
    const body = inBody ? [Buffer.from(JSON.stringify(fields))] : data && [data];
    const response = await fleet.stream(command.method, command.path.replace("{id}", id) + query, body);
    reply = await (response.headers["content-type"] === "application/json" ? json : buffer)(response);
  }
  if (reply.error?.requestId) throw new Error(`${subject}: ${reply.error.code}: ${reply.error.message}`);
  const failed =
    subject.startsWith("session") &&
    reply.results?.find((/** @type {any} */ one) => !one.ok && one.code !== "confirmation_required");
  if (failed) throw new Error(`${subject}: ${failed.code}: ${failed.error}`);
  return reply;
}
