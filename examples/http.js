// The HTTP door, for the other examples.

import process from "node:process";

const { DROVER_URL = "http://127.0.0.1:7070", DROVER_API_KEY = "" } = process.env;

/**
 * Posts to a route under /v1/sessions, and gives the reply.
 * @param {string} path
 * @param {object} body
 * @returns {Promise<any>}
 */
export async function drover(path, body) {
  const request = { method: "POST", headers: { "x-api-key": DROVER_API_KEY }, body: JSON.stringify(body) };
  const response = await fetch(`${DROVER_URL}/v1/sessions${path}`, request);
  const reply = /** @type {any} */ (await response.json());
  if (!response.ok) throw new Error(`${reply.error.code}: ${reply.error.message}`);
  return reply;
}
