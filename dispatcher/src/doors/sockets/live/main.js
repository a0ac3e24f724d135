// Joins the parts of the live view.

/** @type {Record<LinkState, string[]>} The status and, where the picture is covered, the cover's title and text. */
const LINK_WORDS = {
  connecting: ["Connecting"],
  live: ["Live"],
  paused: ["Paused", "This session is paused", "Its tabs and logins are saved."],
  ended: ["Ended", "This session has ended", "You can close this page."],
  revoked: ["No access", "This link no longer works", "It has expired or was replaced. Ask for a new one."],
};

class LiveView {
  #link = new SessionLink((message) => this.#hear(message));
  #screen = new RemoteScreen();
  #keyboard = new RemoteKeyboard(this.#link, (text) => this.#notify(text));
  #toPage = () => this.#keyboard.focus();
  #pointer = new RemotePointer(this.#link, this.#screen, this.#toPage);
  #toolbar = new RemoteToolbar(this.#link, this.#toPage);
  #dialog = new DialogOverlay(this.#link, this.#toPage);
  #menu = new MenuOverlay(this.#link, this.#toPage);
  #noticeTimer = 0;
  /** @type {string | undefined} The tab to go back to after a move. */
  #wasShown;

  constructor() {
    part("#show-keyboard", HTMLElement).onclick = this.#toPage;
    part("#done", HTMLElement).onclick = () => this.#link.send({ type: "done" });
    part("#resume", HTMLElement).onclick = () => {
      this.#showLink("connecting");
      this.#link.connect(true);
    };
    if (window === top) this.#toPage();
    this.#link.connect(true);
  }

  /** @param {ViewMessage} message */
  #hear(message) {
    switch (message.type) {
      case "frame":
        return this.#screen.draw(message.jpeg, message.drawn);
      case "size":
        return this.#screen.resize(message);
      case "tabs":
        return this.#showTabs(message);
      case "page":
        this.#keyboard.selection = message.selection;
        this.#screen.canvas.style.cursor = message.cursor;
        return;
      case "menu":
        return this.#menu.open(message, this.#screen, this.#pointer.at);
      case "notice":
        return this.#notify(message.text);
      case "session":
        return this.#showSession(message);
      case "link":
        if (message.reason) this.#notify(`Trying again: ${message.reason}`);
        return this.#showLink(message.state);
    }
  }

  /** @param {TabsMessage} message */
  #showTabs(message) {
    if (this.#wasShown) this.#link.send({ type: "showTab", id: this.#wasShown });
    this.#wasShown = undefined;
    const before = this.#toolbar.shown;
    this.#toolbar.update(message);
    const { shown } = this.#toolbar;
    if (shown?.id !== before?.id || shown?.url !== before?.url) this.#menu.close(null);
    if (shown?.crashed) this.#cover("This tab has crashed", "Reload it to go on.");
    else if (shown?.unreachable) this.#cover("This page could not be loaded", shown.url);
    else if (!shown) this.#cover("No tab is open", "Enter an address to open one.");
    else this.#cover();
    this.#dialog.update(shown);
  }

  /** @param {SessionMessage} session */
  #showSession({ id, name, attention }) {
    const [banner, reason] = [part("#attention", HTMLElement), part("#reason", HTMLElement)];
    if (!banner.hidden && !attention) this.#notify("The session is handed back.");
    banner.hidden = !attention;
    if (attention && reason.textContent !== attention.reason) reason.textContent = attention.reason;
    part("#session", HTMLElement).textContent = name ?? id;
    document.title = `${attention ? "Your turn · " : ""}${name ?? "Live view"} · Drover`;
  }

  /** @param {LinkState} state */
  #showLink(state) {
    const [status, title, text] = LINK_WORDS[state];
    document.body.dataset.link = state;
    part("#status", HTMLElement).textContent = status;
    this.#cover(title, text);
    part("#resume", HTMLElement).hidden = state !== "paused";
    part("#done", HTMLButtonElement).disabled = state !== "live";
    if (state === "live") return;
    if (state === "ended" || state === "revoked") part("#attention", HTMLElement).hidden = true;
    this.#wasShown = this.#toolbar.shown?.id;
    this.#menu.close(null);
    this.#dialog.update(undefined);
  }

  /** Covers the picture with these words or, with none, uncovers it. */
  #cover(title = "", text = "") {
    part("#curtain", HTMLElement).hidden = !title;
    part("#curtain-title", HTMLElement).textContent = title;
    part("#curtain-text", HTMLElement).textContent = text;
  }

  /** @param {string} text */
  #notify(text) {
    const notice = part("#notice", HTMLElement);
    [notice.textContent, notice.hidden] = [text, false];
    clearTimeout(this.#noticeTimer);
    this.#noticeTimer = setTimeout(() => (notice.hidden = true), 6000);
  }
}

new LiveView();
