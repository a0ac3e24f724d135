// The console once a key is accepted: the summary, and the one list that the URL's fragment names.

/** @typedef {{status?: string, q?: string, after?: string, limit: number}} ListQuery */

/** @template Row @typedef {{data: Row[], next: string | null, total: number | null}} ListPage */

/** @typedef {{after: string, skipped: number}} ListCursor Where a page begins, and how many rows came before. */

/**
 * @typedef {object} RowCommand
 * @property {string} verb
 * @property {string} done
 * @property {string} name
 * @property {string} [warning] With one, the person is asked first.
 * @property {[method: string, path: string]} request
 */

/**
 * @template Row
 * @typedef {object} ListView
 * @property {string} title
 * @property {[what: string, command: string]} empty
 * @property {string[]} columns
 * @property {Record<string, string>} [filters] The `status` for each label.
 * @property {boolean} [searchable]
 * @property {boolean} [forOperators]
 * @property {(door: Door, query: ListQuery) => Promise<ListPage<Row>>} load
 * @property {(row: Row) => Piece[][]} cells
 * @property {(row: Row) => (RowCommand | HTMLElement | false | "" | null)[]} actions
 */

/** @type {[string, ListView<any>][]} */
const LIST_VIEWS = Object.entries({
  sessions: SESSIONS_VIEW,
  jobs: JOBS_VIEW,
  logins: LOGINS_VIEW,
  workers: WORKERS_VIEW,
});
const BOARD_ROWS = 25;
const BOARD_REFRESH_MS = { least: 2000, most: 30_000 };

/** @param {string} list @param {Record<string, string | undefined>} query */
function fragmentOf(list, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return given.length ? `#${list}?${new URLSearchParams(given)}` : `#${list}`;
}

class Board {
  #door;
  #views;
  #operator;
  #refused;
  /** @type {ListCursor[]} Of each page from the second to the one that is shown. */
  #cursors = [];
  /** @type {Set<string>} The rows on which a command is running. */
  #working = new Set();
  /** @type {ListPage<{id: string}> | undefined} */
  #page;
  /** Counts refreshes, so that the reply to an older one is dropped. */
  #turn = 0;
  #timer = 0;

  /** @param {Door} door @param {boolean} operator @param {(why: string) => void} refused Called if the key stops working. */
  constructor(door, operator, refused) {
    this.#door = door;
    this.#operator = operator;
    this.#refused = refused;
    this.#views = LIST_VIEWS.filter(([, view]) => operator || !view.forOperators);
    const search = part("#search", HTMLInputElement);
    let typing = 0;
    search.oninput = () => {
      const { list, status } = this.#place;
      const from = location.hash;
      const go = () => location.hash === from && location.replace(fragmentOf(list, { status, q: search.value }));
      clearTimeout(typing);
      typing = setTimeout(go, 250);
    };
    part("#previous", HTMLElement).onclick = () => this.#turnTo(this.#cursors.slice(0, -1));
    part("#next", HTMLElement).onclick = () => {
      if (!this.#page?.next) return;
      this.#turnTo([...this.#cursors, { after: this.#page.next, skipped: this.#skipped + this.#page.data.length }]);
    };
    document.onvisibilitychange = () => this.#refresh();
    this.navigate();
  }

  get #skipped() {
    return this.#cursors.at(-1)?.skipped ?? 0;
  }

  get #place() {
    const [path, query] = location.hash.slice(1).split("?");
    const [list, view] = this.#views.find(([list]) => list === path) ?? this.#views[0];
    const { status, q } = Object.fromEntries(new URLSearchParams(query));
    return { list, view, status: view.filters && status, q: view.searchable ? q : undefined };
  }

  /** Shows the first page of what the fragment names. */
  navigate() {
    const { list, view, status, q } = this.#place;
    /** @param {string} label @param {string} href @param {boolean} current */
    const link = (label, href, current) => tag("a", { href, "aria-current": current && "page" }, label);
    const views = this.#views.map(([other, { title }]) => link(title, fragmentOf(other), other === list));
    const filters = Object.entries({ All: undefined, ...view.filters }).map(([label, wanted]) =>
      link(label, fragmentOf(list, { status: wanted, q }), wanted === status),
    );
    const headings = view.columns.map((column) => tag("th", {}, column));
    redraw(part("#views", HTMLElement), views);
    redraw(part("#filters", HTMLElement), filters);
    redraw(part("thead", HTMLElement), [tag("tr", {}, ...headings, tag("th", { "aria-label": "Commands" }))]);
    const search = part("#search", HTMLInputElement);
    search.hidden = !view.searchable;
    if (search !== document.activeElement) search.value = q ?? "";
    part("#tools", HTMLElement).hidden = !view.filters;
    document.title = `${view.title} · Drover`;
    this.#turnTo([]);
  }

  /** @param {ListCursor[]} cursors */
  #turnTo(cursors) {
    this.#cursors = cursors;
    this.#page = undefined;
    this.#drawList();
    this.#refresh();
  }

  async #refresh() {
    clearTimeout(this.#timer);
    if (document.hidden) return;
    const [turn, started, { view, status, q }] = [++this.#turn, performance.now(), this.#place];
    const query = { status, q, after: this.#cursors.at(-1)?.after, limit: BOARD_ROWS };
    const [page, tiles] = await Promise.allSettled([view.load(this.#door, query), this.#tiles()]);
    if (turn !== this.#turn || view !== this.#place.view) return;
    const failure = [page, tiles].find((outcome) => outcome.status === "rejected")?.reason;
    if (failure?.code === "unauthorized") return this.#refused(failure.message);
    if (page.status === "fulfilled") this.#page = page.value;
    // A page of a search may be empty. Any other has lost its last row.
    if (!q && this.#page?.data.length === 0 && this.#cursors.length) return this.#turnTo(this.#cursors.slice(0, -1));
    if (tiles.status === "fulfilled") redraw(part("#tiles", HTMLElement), tiles.value);
    const trouble = part("#trouble", HTMLElement);
    trouble.hidden = !failure;
    redraw(trouble, failure ? [new Text(`Not up to date: ${messageOf(failure)}. Trying again.`)] : []);
    this.#drawList();
    // A search reads every record, so a list that is slow to make is asked for less often.
    const { least, most } = BOARD_REFRESH_MS;
    const pause = Math.min(Math.max(least, 5 * (performance.now() - started)), most);
    this.#timer = setTimeout(() => this.#refresh(), pause);
  }

  #tiles() {
    /** @param {string} label @param {string} href @param {string} figure */
    const tile = (label, href, figure) => tag("a.card", { href }, tag("small", {}, label), tag("strong", {}, figure));
    /** @param {string} label @param {string} list @param {string} status */
    const count = async (label, list, status) => {
      const { total } = await this.#door.read(list, { status, limit: 1 });
      return tile(label, fragmentOf(list, { status }), total.toLocaleString("en"));
    };
    const room = async () => {
      /** @type {{data: WorkerRow[]}} */
      const { data } = await this.#door.read("workers");
      const serving = data.filter((worker) => workerState(worker) === "serving");
      const free = serving.reduce((sum, { capacity, sessions }) => sum + Math.max(0, capacity - sessions), 0);
      return tile("Free slots", fragmentOf("workers"), free.toLocaleString("en"));
    };
    return Promise.all([
      count("Running sessions", "sessions", "RUNNING"),
      count("Paused sessions", "sessions", "PAUSED"),
      count("Queued jobs", "jobs", "QUEUED"),
      count("Failed jobs", "jobs", "FAILED"),
      ...(this.#operator ? [room()] : []),
    ]);
  }

  #drawList() {
    const [page, { view, status, q }] = [this.#page, this.#place];
    const rows = (page?.data ?? []).map((row) => {
      const controls = view.actions(row).map((it) => (!it || it instanceof Node ? it : this.#button(row.id, it)));
      const cells = [...view.cells(row), controls].map((pieces) => tag("td", {}, ...pieces));
      return tag("tr", { "data-key": row.id }, ...cells);
    });
    redraw(part("tbody", HTMLElement), rows);

    const [what, command] = view.empty;
    const first = [tag("strong", {}, what), tag("p.quiet", {}, "Start with ", tag("code", {}, command))];
    const further = page?.next ? "Nothing matches so far. Next looks at older ones." : "Nothing matches";
    const none = status || q ? [tag("strong", {}, further)] : first;
    const waiting = part("#trouble", HTMLElement).hidden ? "Loading" : "Not loaded";
    const empty = part("#empty", HTMLElement);
    empty.hidden = rows.length > 0;
    redraw(empty, page ? none : [tag("p.quiet", {}, waiting)]);

    const total = page?.total == null ? "" : ` of ${page.total.toLocaleString("en")}`;
    const range = `${this.#skipped + 1}–${this.#skipped + rows.length}${total}`;
    redraw(part("#range", HTMLElement), rows.length ? [new Text(range)] : []);
    part("#previous", HTMLButtonElement).disabled = !this.#cursors.length;
    part("#next", HTMLButtonElement).disabled = !page?.next;
    part("#list footer", HTMLElement).hidden = !rows.length && !this.#cursors.length && !page?.next;
  }

  /** @param {string} id @param {RowCommand} command */
  #button(id, command) {
    const onclick = () => this.#run(id, command);
    return tag("button.plain", { onclick, disabled: this.#working.has(id), "data-key": command.verb }, command.verb);
  }

  /** @param {string} id @param {RowCommand} command */
  async #run(id, { verb, done, name, warning, request }) {
    if (warning && !(await isConfirmed(verb, name, warning))) return;
    this.#working.add(id);
    this.#drawList();
    try {
      await this.#door.send(...request);
      showNotice(`${done} ${name}`);
    } catch (error) {
      showNotice(`${verb} ${name}: ${messageOf(error)}`, true);
    }
    await this.#refresh();
    this.#working.delete(id);
    this.#drawList();
  }
}
