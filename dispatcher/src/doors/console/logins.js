// The list of saved logins. Their cookies and storage are never fetched.

/**
 * @typedef {object} LoginRow
 * @property {string} id
 * @property {string | null} name
 * @property {string[]} hosts
 * @property {number} cookieCount
 * @property {number} sizeBytes
 * @property {string | null} inUseBy
 * @property {string} updatedAt
 * @property {string} expiresAt
 */

/** @param {LoginRow} login */
function showLogin(login) {
  showDetails(login.name ?? login.id, {
    Id: login.id,
    Hosts: login.hosts.join("\n"),
    "Written back by": login.inUseBy,
    Updated: relativeTime(login.updatedAt),
    "Deleted if unused": relativeTime(login.expiresAt),
  });
}

/** @type {ListView<LoginRow>} */
const LOGINS_VIEW = {
  title: "Saved logins",
  empty: ["No saved logins yet", "drover context create"],
  columns: ["Login", "Hosts", "Cookies", "Size", "Updated"],
  load: (door, query) => door.read("contexts", query),

  cells: (login) => [
    [rowName(login.name ?? login.id, () => showLogin(login)), aside(login.name && login.id)],
    [tag("span.line", {}, login.hosts.join(", ")), aside(login.inUseBy && "In use")],
    [`${login.cookieCount}`],
    [byteSize(login.sizeBytes)],
    [relativeTime(login.updatedAt)],
  ],

  actions({ id, name }) {
    const warning = "No session can start from it any more.";
    return [{ verb: "Delete", done: "Deleted", warning, name: name ?? id, request: ["DELETE", `contexts/${id}`] }];
  },
};
