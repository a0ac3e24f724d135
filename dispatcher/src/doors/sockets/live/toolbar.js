// The tabs and the address bar. Whatever comes from a page is shown as text.

/** What a person means by the text in the address bar. @param {string} text */
function addressOf(text) {
  if (/^[a-z][a-z\d+.-]*:(?!\d+([/?#]|$))/i.test(text)) return text;
  return `${/^(localhost|[\d.]+)([:/]|$)/i.test(text) ? "http" : "https"}://${text}`;
}

class RemoteToolbar {
  /** @type {RemoteTab | undefined} */
  shown;
  #address = part("#address", HTMLInputElement);
  #strip = part("#tabs", HTMLElement);
  /** @type {Map<string, HTMLElement>} Kept from one message to the next, so that a click finds its tab still there. */
  #tabs = new Map();
  #edited = false;
  #link;
  #leave;

  /** @param {SessionLink} link @param {() => void} leave Gives the keyboard back to the page. */
  constructor(link, leave) {
    this.#link = link;
    this.#leave = leave;
    const address = this.#address;
    this.#sends(part("#back", HTMLElement), { type: "history", by: -1 });
    this.#sends(part("#forward", HTMLElement), { type: "history", by: 1 });
    this.#sends(part("#reload", HTMLElement), { type: "reload" });
    part("#new-tab", HTMLElement).onclick = () => {
      link.send({ type: "newTab" });
      address.value = "";
      address.focus();
      // News of the old tab may still come, and must not put its address before what is typed.
      this.#edited = true;
    };
    address.onfocus = () => address.select();
    address.oninput = () => (this.#edited = true);
    address.onblur = () => (this.#edited = false);
    address.onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      const text = address.value.trim();
      leave();
      if (event.key === "Enter" && text) link.send({ type: "navigate", url: addressOf(text) });
      else this.#showAddress();
    };
    addEventListener("keydown", (event) => {
      if (event.keyCode !== 76 || !(event.ctrlKey || event.metaKey) || event.altKey) return;
      event.preventDefault();
      address.focus();
    });
  }

  /** @param {TabsMessage} message */
  update({ tabs, canGoBack, canGoForward }) {
    const before = this.shown;
    this.shown = tabs.find((tab) => tab.shown);
    part("#back", HTMLButtonElement).disabled = !canGoBack;
    part("#forward", HTMLButtonElement).disabled = !canGoForward;
    this.#tabs = new Map(tabs.map((tab) => [tab.id, this.#draw(tab)]));
    const [wanted, present] = [[...this.#tabs.values()], [...this.#strip.children]];
    if (wanted.length !== present.length || wanted.some((tab, index) => tab !== present[index])) {
      this.#strip.replaceChildren(...wanted);
    }
    if (this.shown && this.shown.id !== before?.id) this.#tabs.get(this.shown.id)?.scrollIntoView({ block: "nearest" });
    if (!this.#edited) this.#showAddress();
  }

  #showAddress() {
    const url = this.shown?.url.replace(/^about:blank$/, "") ?? "";
    if (this.#address.value !== url) this.#address.value = url;
  }

  /** @param {RemoteTab} tab */
  #draw({ id, url, title, shown, current, loading, dialog }) {
    const element = this.#tabs.get(id) ?? this.#newTab(id);
    const name = url === "about:blank" && [url, ""].includes(title) ? "New tab" : title || url;
    part("span", HTMLElement, element).textContent = name;
    part("[role=tab]", HTMLElement, element).ariaSelected = `${shown}`;
    element.title = current ? `${name}\nThe session's current tab` : name;
    for (const [state, holds] of Object.entries({ current, loading, asking: dialog !== null })) {
      element.classList.toggle(state, holds);
    }
    return element;
  }

  /** @param {string} id */
  #newTab(id) {
    const element = part(".tab", HTMLElement, document.importNode(part("#tab", HTMLTemplateElement).content, true));
    this.#sends(part("[role=tab]", HTMLElement, element), { type: "showTab", id });
    this.#sends(part(".icon", HTMLElement, element), { type: "closeTab", id });
    return element;
  }

  /** @param {HTMLElement} button @param {object} input */
  #sends(button, input) {
    button.onclick = () => {
      this.#link.send(input);
      this.#leave();
    };
  }
}
