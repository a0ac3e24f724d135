// A row for each command. Its session shows TodoMVC, with 20 or 200 items in localStorage.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { comesTrue, LOOPBACK_ONLY, many } from "../lib/work.js";

/** @typedef {import("../matrix.js").Row} Row @typedef {import("../matrix.js").Scene} Scene */

/**
 * @param {string} name The subject, and after a comma what sets the row apart.
 * @param {object | ((scene: Scene) => object)} [fields] `id` among them takes the place of the session's.
 * @param {Partial<Row>} [more]
 * @returns {Row}
 */
function command(name, fields = {}, more = {}) {
  const run = (/** @type {Scene} */ scene) =>
    scene.send(name.split(",")[0], typeof fields === "function" ? fields(scene) : fields);
  return { name, site: "todos", run, ...more };
}

/** @param {string} subject @param {object} [fields] @returns {(scene: Scene) => Promise<any>} */
const sending =
  (subject, fields) =>
  ({ send }) =>
    send(subject, fields);
/** What `before` gave names the target. @param {Scene} scene */
const prepared = ({ made }) => ({ id: made.id });
/** @param {Scene} scene */
const metadata = ({ scale, round }) =>
  Object.fromEntries(Array.from({ length: 5 * scale }, (_, n) => [`key${n}`, `value ${round}`]));
/** @param {Scene} scene */
const cursors = ({ scale }) => Array(5 * scale).fill({ action: "cursor" });
/** @param {Scene} scene */
const file = ({ scale }) => ({ path: "data.bin", data: randomBytes(50_000 * scale) });
/** @param {Scene} scene */
const login = ({ scale, round }) => ({
  storageState: {
    cookies: Array.from({ length: 10 * scale }, (_, n) => ({
      name: `c${n}`,
      value: `${round}`,
      domain: "127.0.0.1",
      path: "/",
    })),
    origins: [],
  },
});
/** @param {Scene} scene */
const job = (scene) => ({
  sessionId: scene.session.id,
  actions: cursors(scene),
  webhook: { url: `${scene.origin}/hook` },
});
/** @param {Scene} scene */
const page = ({ scale }) => ({ limit: 5 * scale });

/** @param {Scene} scene @param {{ id: string }} submitted */
async function ended({ send }, { id }) {
  assert.ok(await comesTrue(async () => (await send("job.{id}.get", { id })).endedAt, 60, 5));
  return { id };
}

/** Makes sure, once, that a list has a full page. @param {string} subject @param {(scene: Scene) => Promise<unknown>} add @returns {Partial<Row>} */
const stocked = (subject, add) => ({
  before: async (scene) => many(Math.max(0, 5 * scene.scale - (await scene.send(subject)).total), 1, () => add(scene)),
});

/** @param {Scene} scene */
const endedJob = async (scene) => ended(scene, await scene.send("job.submit", job(scene)));
/** @param {Scene} scene */
const newContext = (scene) => scene.send("context.create", login(scene));
/** @param {Scene} scene */
const shellOnly = ({ send }) => send("session.create", { browser: false, shell: true });
/** @type {Partial<Row>} */
const RELEASED = { after: ({ send }, { id }) => send("session.{id}.release", { id }) };
/** @type {Partial<Row>} */
const WRITTEN = { before: (scene) => scene.send("session.{id}.files.write", file(scene)) };
/** @param {Scene} scene Draining would move a session that ran there. */
const otherWorker = async ({ session }) => {
  const { workerId } = await session.get();
  return (await session.fleet.workers()).find(({ id }) => id !== workerId);
};

/** @type {Row[]} */
const sessions = [
  command("session.create", (scene) => ({ ...LOOPBACK_ONLY, userMetadata: metadata(scene) }), {
    ...RELEASED,
    takesBrowser: true,
  }),
  command(
    "session.list",
    page,
    stocked("session.list", async (scene) => scene.send("session.{id}.release", { id: (await shellOnly(scene)).id })),
  ),
  command("session.{id}.update", (scene) => ({ userMetadata: metadata(scene) })),
  command("session.{id}.get"),
  command("session.{id}.actions, 5 or 50", (scene) => ({ actions: cursors(scene) })),
  command("session.{id}.computer", { action: "mouse_move", coordinate: [5, 5] }),
  command(
    "session.{id}.confirm",
    ({ made }) => ({ confirmationId: made.results[0].data.confirmationId, approve: true }),
    {
      async before(scene) {
        await scene.send("session.{id}.update", { confirmActions: ["tabs"] });
        return scene.send("session.{id}.actions", { actions: [{ action: "tabs" }, ...cursors(scene)] });
      },
      after: sending("session.{id}.update", { confirmActions: null }),
    },
  ),
  {
    name: "session.{id}.interrupt, until the batch has ended",
    site: "todos",
    async run(scene) {
      const [tag, actions] = [randomUUID(), [{ action: "wait", ms: 60_000 }, ...cursors(scene)]];
      const stopped = assert.rejects(scene.send("session.{id}.actions", { tag, actions }), /interrupted|busy/);
      const found = async () => (await scene.send("session.{id}.interrupt", { tag })).interrupted;
      await Promise.all([stopped, comesTrue(found, 30, 1).then(assert.ok)]);
    },
  },
  command("session.{id}.extend", { seconds: 1 }),
  command("session.{id}.live"),
  command("session.{id}.rotate-urls"),
  command("session.{id}.handover", { reason: "Look" }, { after: sending("session.{id}.handback") }),
  command("session.{id}.handback", {}, { before: sending("session.{id}.handover", { reason: "Look" }) }),
  command("session.{id}.events", ({ scale }) => ({ limit: 50 * scale }), {
    before: ({ session, scale }) => session.evaluate(`for (let n = 0; n < ${20 * scale}; n++) console.log("line", n)`),
  }),
  command("session.{id}.pause", {}, { after: sending("session.{id}.resume") }),
  command("session.{id}.resume", {}, { before: sending("session.{id}.pause"), takesBrowser: true }),
  command("session.{id}.move", {}, { takesBrowser: true }),
  command("session.{id}.fork", {}, { ...RELEASED, takesBrowser: true }),
  command("session.{id}.release", prepared, { before: sending("session.{id}.fork") }),
  command("session.bulk, release 1 or 10", ({ made }) => ({ action: "release", ids: made }), {
    before: (scene) => many(scene.scale, 2, async () => (await shellOnly(scene)).id),
  }),
];

/** @type {Row[]} */
const workspace = [
  command("session.{id}.exec", ({ scale }) => ({ command: `seq ${2000 * scale}` })),
  command("session.{id}.files.write", file),
  command("session.{id}.files.read", { path: "data.bin" }, WRITTEN),
  command("session.{id}.files.wait", { pattern: "*.bin" }, WRITTEN),
  command("session.{id}.files.delete", { path: "data.bin" }, WRITTEN),
  command(
    "session.{id}.files.list",
    { path: "many" },
    {
      before: ({ send, scale }) =>
        send("session.{id}.exec", { command: `[ -d many ] || (mkdir many && cd many && touch $(seq ${50 * scale}))` }),
    },
  ),
  command(
    "session.{id}.cookies.export",
    {},
    {
      before: (scene) => scene.session.run({ action: "setCookies", cookies: login(scene).storageState.cookies }),
    },
  ),
];

/** @type {Row[]} */
const others = [
  command("context.create", login),
  command("context.create, from a session", ({ session }) => ({ fromSession: session.id })),
  command("context.list", page, stocked("context.list", newContext)),
  command("context.{id}.get", prepared, { before: newContext }),
  command("context.{id}.update", (scene) => ({ ...prepared(scene), ...login(scene), name: `n${randomUUID()}` }), {
    before: newContext,
  }),
  command("context.{id}.export", prepared, { before: newContext }),
  command("context.{id}.delete", prepared, { before: newContext }),
  command("job.submit", job, { after: ended }),
  command("job.list", page, stocked("job.list", endedJob)),
  command("job.{id}.get", prepared, { before: endedJob }),
  command("job.{id}.redeliver", prepared, { before: endedJob }),
  command("job.{id}.cancel", prepared, {
    before: (scene) =>
      scene.send("job.submit", { ...job(scene), actions: [{ action: "wait", ms: 60_000 }, ...cursors(scene)] }),
  }),
  command("webhook.secret"),
  command("worker.list"),
  command("worker.{id}.drain", prepared, {
    before: otherWorker,
    after: (scene) => scene.send("worker.{id}.undrain", prepared(scene)),
  }),
  command("worker.{id}.undrain", prepared, { before: otherWorker }),
];

export default [...sessions, ...workspace, ...others];
