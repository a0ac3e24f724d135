// `drover dev`, and its two doors through stock clients.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { connect } from "@nats-io/transport-node";

/** @typedef {"NATS" | "HTTP"} Door */

const DEADLINE_MS = 600_000;

export class Fleet {
  #process;
  #ended;
  access = { httpUrl: "", apiKey: "", natsUrl: "", natsToken: "", redisUrl: "" };
  /** @type {import("@nats-io/transport-node").NatsConnection | undefined} */
  #nats;

  /** @param {string} binary @param {string} folder @param {string[]} flags */
  constructor(binary, folder, flags) {
    this.dir = join(folder, "dev");
    const args = ["dev", "--json", "--listen", "127.0.0.1:0", "--dir", this.dir, ...flags];
    const env = { DROVER_LOG: "error", ...process.env, XDG_STATE_HOME: folder };
    this.#process = spawn(binary, args, { env, stdio: ["ignore", "pipe", "inherit"] });
    this.pid = this.#process.pid ?? 0;
    this.#ended = once(this.#process, "exit");
  }

  /** @param {(url: string) => Promise<string>} reach Gives the URL by which the client reaches a door. */
  async ready(reach = async (url) => url) {
    const failed = this.#ended.then(() => Promise.reject(new Error("drover dev did not start")));
    const [line] = await Promise.race([once(createInterface(this.#process.stdout), "line"), failed]);
    const access = JSON.parse(line);
    this.access = { ...access, httpUrl: await reach(access.httpUrl), natsUrl: await reach(access.natsUrl) };
    this.#nats = await connect({ servers: this.access.natsUrl, token: this.access.natsToken });
    return this;
  }

  get nats() {
    if (!this.#nats) throw new Error("the fleet is not ready");
    return this.#nats;
  }

  /** @param {Door} door @param {object} [fields] */
  async create(door, fields) {
    const { id } = await this.send(door, "session.create", "POST /v1/sessions", { timeout: 3600, ...fields });
    return new Session(this, door, id);
  }

  /** @returns {Promise<{ id: string, pid: number }[]>} */
  async workers() {
    return (await this.send("HTTP", "", "GET /v1/workers")).data;
  }

  /** @param {Door} door @param {string} subject @param {string} route @param {object} [body] */
  async send(door, subject, route, body) {
    const payload = body && JSON.stringify(body);
    const reply = await follow(
      await (door === "NATS" ? this.#overNats(subject, payload) : this.#overHttp(route, payload)),
    );
    if (reply.error) throw new Error(`${route}: ${reply.error.code}: ${reply.error.message}`);
    return reply;
  }

  /**
   * A request whose body and response are streams.
   * @param {string} method @param {string} path @param {Iterable<Buffer>} [body]
   * @returns {Promise<import("node:http").IncomingMessage>}
   */
  async stream(method, path, body = []) {
    const sent = request(this.access.httpUrl + path, { method, headers: { "x-api-key": this.access.apiKey } });
    return (await once(Readable.from(body, { objectMode: false }).pipe(sent), "response"))[0];
  }

  async close() {
    await this.#nats?.close();
    this.#process.kill();
    await this.#ended;
  }

  /** @param {string} subject @param {string} [payload] */
  async #overNats(subject, payload) {
    return (await this.#nats?.request(`drover.v1.default.${subject}`, payload, { timeout: DEADLINE_MS }))?.json();
  }

  /** @param {string} route @param {string} [payload] */
  async #overHttp(route, payload) {
    const [method, path] = route.split(" ");
    const headers = { "x-api-key": this.access.apiKey, "content-type": "application/json" };
    const [response] = await once(request(this.access.httpUrl + path, { method, headers }).end(payload), "response");
    return json(response);
  }
}

export class Session {
  /** @param {Fleet} fleet @param {Door} door @param {string} id */
  constructor(fleet, door, id) {
    this.fleet = fleet;
    this.door = door;
    this.id = id;
  }

  /** @param {string} name @param {object} body */
  command(name, body = {}) {
    return this.fleet.send(this.door, `session.${this.id}.${name}`, `POST /v1/sessions/${this.id}/${name}`, body);
  }

  get() {
    return this.fleet.send(this.door, `session.${this.id}.get`, `GET /v1/sessions/${this.id}`);
  }

  /** Runs a batch, and gives its last value. @param {object[]} actions */
  async run(...actions) {
    const last = (await this.command("actions", { actions })).results.at(-1);
    if (!last.ok) throw new Error(`${last.action}: ${last.code}: ${last.error}`);
    return follow(last.value);
  }

  /** @param {string} url */
  goto(url) {
    return this.run({ action: "goto", url });
  }

  /** @param {string} expression */
  evaluate(expression) {
    return this.run({ action: "evaluate", expression, timeoutMs: DEADLINE_MS });
  }
}

/** Fetches what was too large for NATS, which is part of its cost. @param {any} value @returns {Promise<any>} */
async function follow(value) {
  return value?.ref?.url ? (await fetch(value.ref.url)).json() : value;
}

/**
 * The same contender through each door.
 * @param {(stage: import("./stage.js").Stage, door: Door) => Promise<import("./measure.js").Trial>} contender
 * @returns {Record<string, import("./measure.js").Contender>}
 */
export function bothDoors(contender) {
  return { "Drover (NATS)": (stage) => contender(stage, "NATS"), "Drover (HTTP)": (stage) => contender(stage, "HTTP") };
}

/** A new session that shows `url`. @param {import("./stage.js").Stage} stage @param {Door} door @param {string} url @param {object} [fields] */
export async function sessionAt(stage, door, url, fields) {
  const session = await (await stage.fleet()).create(door, fields);
  await session.goto(url);
  return session;
}
