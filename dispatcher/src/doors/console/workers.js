// The list of workers, which only an operator sees.

/**
 * @typedef {object} WorkerRow
 * @property {string} id
 * @property {string} host
 * @property {number} pid
 * @property {string} version
 * @property {number} capacity
 * @property {number} sessions
 * @property {boolean} draining
 * @property {boolean} healthy
 */

/** @param {WorkerRow} worker */
const workerState = ({ healthy, draining }) => (!healthy ? "unhealthy" : draining ? "draining" : "serving");

/** @type {ListView<WorkerRow>} */
const WORKERS_VIEW = {
  title: "Workers",
  forOperators: true,
  empty: ["No worker is running", "drover worker"],
  filters: { Serving: "serving", Draining: "draining", Unhealthy: "unhealthy" },
  columns: ["Worker", "Status", "Load", "Version"],

  // The door gives them all at once.
  async load(door, { status, after = "", limit }) {
    /** @type {{data: WorkerRow[]}} */
    const { data } = await door.read("workers");
    const matching = data.filter((worker) => !status || workerState(worker) === status);
    const rest = matching.filter(({ id }) => id > after).sort((a, b) => (a.id < b.id ? -1 : 1));
    return {
      data: rest.slice(0, limit),
      next: rest.length > limit ? rest[limit - 1].id : null,
      total: matching.length,
    };
  },

  cells(worker) {
    const { sessions, capacity } = worker;
    const state = workerState(worker);
    const load = { value: `${sessions}`, max: `${capacity}`, "aria-label": "Load" };
    const bar = tag(sessions < capacity ? "progress.good" : "progress.waiting", load);
    return [
      [tag("strong.line", {}, worker.id), aside(`${worker.host}, process ${worker.pid}`)],
      [badge(state, { serving: "good", draining: "waiting", unhealthy: "bad" }[state])],
      [tag("div.beside", {}, bar, `${sessions} of ${capacity}`)],
      [worker.version],
    ];
  },

  actions({ id: name, draining }) {
    const warning = "It gets no new sessions. Its own move to other workers, or are paused where there is no room.";
    return draining
      ? [{ verb: "Undrain", done: "Undrained", name, request: ["POST", `workers/${name}/undrain`] }]
      : [{ verb: "Drain", done: "Draining", warning, name, request: ["POST", `workers/${name}/drain`] }];
  },
};
