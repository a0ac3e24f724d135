// The socket to the session, which outlasts moves, pauses and restarts.

/**
 * @typedef {{ type: string, message: string, defaultValue?: string }} RemoteDialog
 * @typedef {{ id: string, url: string, title: string, loading: boolean, crashed: boolean, shown: boolean,
 *   current: boolean, unreachable: boolean, dialog: RemoteDialog | null, asked: number }} RemoteTab
 * @typedef {{ type: "tabs", tabs: RemoteTab[], canGoBack: boolean, canGoForward: boolean }} TabsMessage
 * @typedef {{ type: "menu", selected: number, place: number[] | null,
 *   options: { index: number, label: string, group: string | null, disabled: boolean }[] }} MenuMessage
 * @typedef {{ type: "session", id: string, name: string | null, attention: { reason: string } | null }} SessionMessage
 * @typedef {TabsMessage | MenuMessage | SessionMessage
 *   | { type: "frame", jpeg: Blob, drawn: () => void }
 *   | { type: "size", width: number, height: number }
 *   | { type: "page", cursor: string, selection: string }
 *   | { type: "notice", text: string }
 *   | { type: "link", state: LinkState, reason?: string }} ViewMessage
 * @typedef {"connecting" | "live" | "paused" | "ended" | "revoked"} LinkState
 */

/** @type {Record<number, LinkState>} The close codes after which connecting again at once would not help. */
const LINK_STATES = { 4002: "paused", 4003: "ended", 4006: "revoked" };
const LINK_TRY_LATER = 1013;
/** The worker speaks every 4 s. A resume may take longer before its first word. */
const LINK_SILENCE_MS = { first: 60_000, later: 12_000 };

class SessionLink {
  /** @type {WebSocket | undefined} */
  #socket;
  #timer = 0;
  #failures = 0;
  #hear;

  /** @param {(message: ViewMessage) => void} hear */
  constructor(hear) {
    this.#hear = hear;
  }

  /** Only the person resumes a paused session, by opening the page or by asking. @param {boolean} resume */
  connect(resume) {
    const url = new URL(location.href);
    [url.protocol, url.hash] = [url.protocol.replace("http", "ws"), ""];
    url.searchParams.set("resume", `${resume}`);
    this.#abandon();
    const socket = (this.#socket = new WebSocket(url));
    let heard = false;
    const watch = (/** @type {number} */ ms) => this.#after(ms, () => this.#closed(0, "", resume && !heard));
    watch(LINK_SILENCE_MS.first);
    socket.onclose = ({ code, reason }) => this.#closed(code, reason, resume && !heard);
    socket.onmessage = ({ data }) => {
      if (!heard) this.#hear({ type: "link", state: "live" });
      [heard, this.#failures] = [true, 0];
      watch(LINK_SILENCE_MS.later);
      const drawn = () => socket === this.#socket && this.send({ type: "drawn" });
      this.#hear(data instanceof Blob ? { type: "frame", jpeg: data, drawn } : JSON.parse(data));
    };
  }

  /** Input that cannot go now is dropped: it was meant for a picture that is no longer true. @param {object} input */
  send(input) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return;
    this.#socket.send(JSON.stringify(input, (_, value) => (typeof value === "string" ? value.toWellFormed() : value)));
  }

  /** @param {number} code @param {string} reason @param {boolean} resume */
  #closed(code, reason, resume) {
    this.#abandon();
    const state = LINK_STATES[code] ?? "connecting";
    this.#hear({ type: "link", state, reason: code === LINK_TRY_LATER ? reason : undefined });
    const backoff = Math.min(3000, 100 * (2 ** this.#failures++ - 1)) * (0.5 + Math.random());
    if (state === "connecting") this.#after(backoff, () => this.connect(resume));
    if (state === "paused") this.#after(2000, () => this.connect(false));
  }

  #abandon() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
  }

  /** @param {number} ms @param {() => void} work */
  #after(ms, work) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(work, ms);
  }
}
