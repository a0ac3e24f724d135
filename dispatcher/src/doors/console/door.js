// The HTTP door, as the console calls it. Paths are relative, so that a proxy may serve Drover below a prefix.

const DOOR_PATIENCE_MS = { read: 20_000, change: 120_000 };

class DoorError extends Error {
  /** @param {string} message @param {string} [code] Absent if Drover did not answer. */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

class Door {
  #key;

  /** @param {string} key */
  constructor(key) {
    this.#key = key;
  }

  /** @param {string} path @param {Record<string, string | number | undefined>} [query] @returns {Promise<any>} */
  read(path, query = {}) {
    const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : []));
    return this.send("GET", `${path}?${new URLSearchParams(given)}`);
  }

  /** @param {string} method @param {string} path @returns {Promise<any>} */
  async send(method, path) {
    // No header could carry such a key.
    if (!/^[!-~]+$/.test(this.#key)) throw new DoorError("this API key is not known", "unauthorized");
    const signal = AbortSignal.timeout(DOOR_PATIENCE_MS[method === "GET" ? "read" : "change"]);
    const request = fetch(`v1/${path}`, { method, signal, cache: "no-store", headers: { "x-api-key": this.#key } });
    const response = await request.catch(() => Promise.reject(new DoorError("the dispatcher does not answer")));
    const reply = await response.json().catch(() => undefined);
    if (response.ok && reply) return reply;
    throw new DoorError(reply?.error?.message ?? `the reply had status ${response.status}`, reply?.error?.code);
  }
}

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : `${error}`);
