// The list of jobs.

/**
 * @typedef {object} JobRow
 * @property {string} id
 * @property {"QUEUED" | "RUNNING" | "SUCCEEDED" | "FAILED" | "CANCELLED"} status
 * @property {number} attempts
 * @property {string | null} sessionId
 * @property {string | null} waitingFor
 * @property {JobFailure | null} error
 * @property {{path: string, size: number}[]} files
 * @property {{status: string, lastError: string | null} | null} webhook
 * @property {string} createdAt
 * @property {string | null} endedAt
 * @property {object} userMetadata
 */

/**
 * @typedef {object} JobFailure
 * @property {string} code
 * @property {string} message
 * @property {number | null} actionIndex
 * @property {string | null} url
 * @property {string | null} screenshot
 */

/** Its URL begins with `--public-url`, which need not be where the console was opened. @param {JobRow} job */
function failurePicture({ error }) {
  const src = error?.screenshot?.slice(error.screenshot.lastIndexOf("v1/screenshots/"));
  return src && tag("img", { loading: "lazy", src, alt: "The page when the job failed" });
}

/** @param {JobRow} job */
function showJob(job) {
  const { error, webhook } = job;
  const facts = {
    Status: capitalised(job.status),
    "Waits for": job.waitingFor,
    Error: error && `${error.code}: ${error.message}`,
    Action: error?.actionIndex != null && `actions[${error.actionIndex}]`,
    Page: error?.url,
    Attempts: `${job.attempts}`,
    Session: job.sessionId,
    Submitted: relativeTime(job.createdAt),
    Ended: relativeTime(job.endedAt),
    Files: job.files.map(({ path, size }) => `${path} (${byteSize(size)})`).join("\n"),
    Webhook: webhook && [capitalised(webhook.status), webhook.lastError].filter(Boolean).join(": "),
    Metadata: metadataText(job.userMetadata),
  };
  showDetails(job.id, facts, failurePicture(job));
}

/** @type {ListView<JobRow>} */
const JOBS_VIEW = {
  title: "Jobs",
  empty: ["No jobs yet", "drover job submit"],
  filters: { Queued: "QUEUED", Running: "RUNNING", Succeeded: "SUCCEEDED", Failed: "FAILED", Cancelled: "CANCELLED" },
  columns: ["Job", "Status", "Outcome", "Submitted"],
  load: (door, query) => door.read("jobs", query),

  cells(job) {
    const { status, attempts, error, files } = job;
    const tone = { QUEUED: "waiting", RUNNING: "busy", SUCCEEDED: "good", FAILED: "bad", CANCELLED: "quiet" }[status];
    const [open, picture] = [() => showJob(job), failurePicture(job)];
    const failure = error && tag("div", {}, tag("code", {}, error.code), aside(error.message));
    return [
      [rowName(job.id, open)],
      [badge(status, tone), aside(attempts > 1 && `${attempts} attempts`)],
      failure
        ? [tag("div.beside", {}, picture && tag("button.thumbnail", { onclick: open }, picture), failure)]
        : [aside(job.waitingFor ?? files.map(({ path }) => path).join(", "))],
      [relativeTime(job.createdAt)],
    ];
  },

  actions({ id, endedAt }) {
    if (endedAt) return [];
    const warning = "The job stops where it is. What it has done is not undone.";
    return [{ verb: "Cancel", done: "Cancelled", warning, name: id, request: ["DELETE", `jobs/${id}`] }];
  },
};
