// What lies over the lists: a row's details, a question, and notices.

const NOTICE_MS = 5000;

/** Gives the `value` of the button that closed it. @param {string} title @param {Piece[]} body @param {Piece[]} buttons */
function openDialog(title, body, buttons) {
  const dialog = part("dialog", HTMLDialogElement);
  const parts = [tag("h2", { id: "subject" }, title), ...body, tag("footer", {}, ...buttons)];
  dialog.replaceChildren(...parts.flatMap((piece) => (piece ? [piece] : [])));
  dialog.returnValue = "";
  dialog.onclick = ({ target }) => target instanceof HTMLButtonElement && dialog.close(target.value);
  dialog.showModal();
  dialog.scrollTop = 0;
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/** @param {string} title @param {Record<string, Piece>} facts Those with no value are left out. @param {Piece} [picture] */
function showDetails(title, facts, picture) {
  const known = Object.entries(facts).filter(([, value]) => value);
  const list = tag("dl", {}, ...known.flatMap(([name, value]) => [tag("dt", {}, name), tag("dd", {}, value)]));
  openDialog(title, [list, picture], [tag("button.plain", {}, "Close")]);
}

/** @param {string} verb @param {string} name @param {string} warning */
async function isConfirmed(verb, name, warning) {
  const buttons = [tag("button.plain", {}, "Back"), tag("button.primary", { value: "yes" }, verb)];
  return (await openDialog(`${verb} ${name}?`, [tag("p.quiet", {}, warning)], buttons)) === "yes";
}

/** That of a failure stays until it is dismissed. @param {string} text @param {boolean} [failed] */
function showNotice(text, failed) {
  const dismiss = () => notice.remove();
  const button = failed && tag("button.plain", { onclick: dismiss }, "Dismiss");
  const notice = tag(failed ? "p.card.bad" : "p.card", {}, text, failed && " ", button);
  const notices = part("#notices", HTMLElement);
  notices.replaceChildren(...[...notices.children].slice(-2), notice);
  if (!failed) setTimeout(dismiss, NOTICE_MS);
}
