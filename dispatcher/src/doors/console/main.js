// Signing in and out. The key is kept in this tab's sessionStorage, and leaves it only in a header.

function startConsole() {
  const [gate, field, refusal] = [
    part("#gate", HTMLElement),
    part("#key", HTMLInputElement),
    part("#refusal", HTMLElement),
  ];
  /** @type {Board | undefined} */
  let board;

  /** Loading the page again drops all that the key has shown. @param {string} key @param {string} [why] */
  const startAgain = (key, why = "") => {
    sessionStorage.setItem("key", key);
    sessionStorage.setItem("refusal", why);
    location.reload();
  };

  /** @param {string | null} why */
  const askForKey = (why) => {
    refusal.textContent = why && `Not signed in: ${why}.`;
    refusal.hidden = !why;
    gate.hidden = false;
    field.select();
    field.focus();
  };

  /** @param {string} key */
  const signIn = async (key) => {
    const door = new Door(key);
    const grant = await door.read("key").catch((error) => askForKey(messageOf(error)));
    if (!grant || board) return;
    sessionStorage.setItem("key", key);
    field.value = "";
    gate.hidden = true;
    part("#grant", HTMLElement).textContent = grant.operator ? `${grant.namespace} · operator` : grant.namespace;
    part("#console", HTMLElement).hidden = false;
    board = new Board(door, grant.operator, (why) => startAgain("", why));
  };

  /** A link may bring the key in its fragment, which no server sees. It does not stay in the address bar. */
  const takeLinkedKey = () => {
    const key = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("key");
    if (key !== null) history.replaceState(null, "", location.pathname);
    return key;
  };

  gate.onsubmit = (event) => {
    event.preventDefault();
    signIn(field.value.trim());
  };
  part("#sign-out", HTMLElement).onclick = () => startAgain("");
  addEventListener("hashchange", () => {
    const key = takeLinkedKey();
    if (key) startAgain(key);
    else board?.navigate();
  });

  const [key, why] = [takeLinkedKey() || sessionStorage.getItem("key"), sessionStorage.getItem("refusal")];
  sessionStorage.removeItem("refusal");
  if (key) signIn(key);
  else askForKey(why);
}

startConsole();
