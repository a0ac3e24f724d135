// The list of sessions.

/**
 * @typedef {object} SessionRow
 * @property {string} id
 * @property {string | null} name
 * @property {"RUNNING" | "PAUSED" | "COMPLETED" | "ERROR"} status
 * @property {string | null} workerId
 * @property {string | null} liveUrl
 * @property {boolean} browser
 * @property {boolean} shell
 * @property {string} createdAt
 * @property {string} expiresAt
 * @property {string | null} checkpointAt
 * @property {string | null} endReason
 * @property {string | null} error
 * @property {string | null} contextId
 * @property {number} moves
 * @property {number} recoveries
 * @property {{reason: string} | null} attention
 * @property {{seconds: number, storedBytes: number}} usage
 * @property {{skipped: {reason: string}[]} | null} lastRestore
 * @property {object} userMetadata
 */

/** @param {SessionRow} session */
function showSession(session) {
  showDetails(session.name ?? session.id, {
    Id: session.id,
    Status: capitalised(session.status),
    "Waits for a person": session.attention?.reason,
    Error: session.error,
    Has: [session.browser && "a browser", session.shell && "a shell"].filter(Boolean).join(" and "),
    Worker: session.workerId,
    "Saved login": session.contextId,
    Created: relativeTime(session.createdAt),
    "Last saved": relativeTime(session.checkpointAt),
    Expires: relativeTime(session.expiresAt),
    "Running time": `${Math.round(session.usage.seconds)} s`,
    Stored: byteSize(session.usage.storedBytes),
    Moves: `${session.moves}`,
    Recoveries: `${session.recoveries}`,
    "Not restored": session.lastRestore?.skipped.map(({ reason }) => reason).join("\n"),
    Metadata: metadataText(session.userMetadata),
  });
}

/** @type {ListView<SessionRow>} */
const SESSIONS_VIEW = {
  title: "Sessions",
  empty: ["No sessions yet", "drover session create"],
  filters: { Running: "RUNNING", Paused: "PAUSED", Ended: "COMPLETED,ERROR" },
  searchable: true,
  columns: ["Session", "Status", "Worker", "Created"],
  load: (door, query) => door.read("sessions", query),

  cells(session) {
    const { id, name, status, attention, error, endReason } = session;
    const tone = { RUNNING: "good", PAUSED: "quiet", COMPLETED: "quiet", ERROR: "bad" }[status];
    const state = attention ? badge("Needs a person", "waiting") : badge(status, tone);
    return [
      [rowName(name ?? id, () => showSession(session)), aside(name && id)],
      [state, aside(attention?.reason ?? error ?? endReason?.replace("_", " "))],
      [session.workerId && tag("code.line", {}, session.workerId)],
      [relativeTime(session.createdAt)],
    ];
  },

  actions({ id, name, status, liveUrl }) {
    if (status !== "RUNNING" && status !== "PAUSED") return [];
    /** @param {string} verb @param {string} done @param {string} [warning] @returns {RowCommand} */
    const command = (verb, done, warning) => {
      return { verb, done, warning, name: name ?? id, request: ["POST", `sessions/${id}/${verb.toLowerCase()}`] };
    };
    const title = status === "PAUSED" && "Opening it resumes the session";
    return [
      liveUrl && tag("a.plain.good", { href: liveUrl, target: "_blank", rel: "noreferrer", title }, "Live view"),
      status === "RUNNING" ? command("Pause", "Paused") : command("Resume", "Resumed"),
      status === "RUNNING" && command("Move", "Moved"),
      command("Release", "Released", "The session ends, and its browser state is deleted."),
    ];
  },
};
