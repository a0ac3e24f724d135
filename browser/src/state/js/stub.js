/**
 * @typedef {object} StubOrder
 * @property {string} origin The origin whose storage is meant.
 * @property {[string, string][]} [local] Items to write.
 * @property {[string, string][]} [session]
 * @property {StorageDigest} [known] Asks how localStorage differs from this digest.
 * @property {number} [waitMs] How long to wait for a change first.
 */

/** An empty page that the worker serves in a site's name, to reach that site's storage without asking the site. */
class StubPage {
  #mirror = new StorageMirror("localStorage");
  #changed = new Promise((resolve) => addEventListener("storage", resolve));
  /** @type {Map<string, Promise<MessagePort>>} */
  #frames = new Map();

  #parsed = new Promise((resolve) => {
    if (document.readyState !== "loading") resolve(undefined);
    document.addEventListener("DOMContentLoaded", resolve);
  });

  constructor() {
    if (window !== top) this.#serveTop();
  }

  /** @param {string} text Why this page stays in the place of the real one. */
  async explain(text) {
    await this.#parsed;
    document.body.textContent = text;
  }

  /**
   * @param {StubOrder} order
   * @returns {Promise<StorageDelta | null>}
   */
  async run({ origin, local = [], session = [], known, waitMs }) {
    await this.#parsed;
    if (origin !== window.origin) throw new Error("the page has another origin");
    for (const [key, value] of session) sessionStorage.setItem(key, value);
    const fresh = local.filter(([key, value]) => localStorage.getItem(key) !== value);
    for (const [key, value] of fresh) localStorage.setItem(key, value);
    if (fresh.length > 0) await this.#stored(fresh.length);
    if (waitMs) await Promise.race([this.#changed, new Promise((resolve) => setTimeout(resolve, waitMs))]);
    return known ? this.#mirror.read(known) : null;
  }

  /**
   * Runs an order in a frame, whose storage is partitioned by this page's site.
   * @param {string} url
   * @param {StubOrder} order
   */
  async runFramed(url, order) {
    await this.#parsed;
    const port = await this.#frame(url);
    const reply = await new Promise((resolve) => {
      port.onmessage = (event) => resolve(event.data);
      port.postMessage(order);
    });
    if (reply.error) throw new Error(reply.error);
    return reply.value;
  }

  /**
   * Resolves once Chrome's storage service has the writes just made: only then does it tell other documents.
   * Otherwise a page in another process could start without them, and closing this one could drop them.
   * @param {number} count
   */
  #stored(count) {
    const frame = document.documentElement.appendChild(document.createElement("iframe"));
    return new Promise((resolve) => {
      frame.contentWindow?.addEventListener("storage", (event) => {
        if (event.storageArea === frame.contentWindow?.localStorage && --count === 0) resolve(undefined);
      });
      void frame.contentWindow?.localStorage;
    });
  }

  /** @param {string} url */
  #frame(url) {
    const opening =
      this.#frames.get(url) ??
      new Promise((resolve) => {
        const { origin } = new URL(url);
        addEventListener("message", (event) => event.origin === origin && resolve(event.ports[0]));
        const frame = document.createElement("iframe");
        frame.src = url;
        // A frame of the top's own site is partitioned only when something foreign lies between them.
        if (origin === window.origin) frame.src = `data:text/html,${encodeURIComponent(frame.outerHTML)}`;
        document.documentElement.append(frame);
      });
    this.#frames.set(url, opening);
    return opening;
  }

  #serveTop() {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) =>
      this.run(data).then(
        (value) => port1.postMessage({ value }),
        (error) => port1.postMessage({ error: error.name }),
      );
    top?.postMessage(null, "*", [port2]);
  }
}
