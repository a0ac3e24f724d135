// What Chrome would draw outside the page: dialogs, and the lists of `<select>` elements.

class DialogOverlay {
  #shade = part("#dialog", HTMLElement);
  #input = part("#dialog-input", HTMLInputElement);
  /** Tells one dialog from the next. */
  #showing = "";
  #leave;

  /** @param {SessionLink} link @param {() => void} leave */
  constructor(link, leave) {
    this.#leave = leave;
    const answer = (/** @type {boolean} */ accept) => {
      link.send({ type: "dialog", accept, text: this.#input.value });
      this.#shade.hidden = true;
      leave();
    };
    part("#dialog-ok", HTMLElement).onclick = () => answer(true);
    part("#dialog-cancel", HTMLElement).onclick = () => answer(false);
    this.#shade.onkeydown = (event) => {
      const accepts = event.key === "Enter" && event.target === this.#input;
      if (event.isComposing || !(accepts || event.key === "Escape")) return;
      event.preventDefault();
      answer(accepts);
    };
  }

  /** @param {RemoteTab | undefined} tab */
  update(tab) {
    const showing = tab?.dialog ? JSON.stringify([tab.id, tab.asked]) : "";
    if (showing === this.#showing) return;
    [this.#showing, this.#shade.hidden] = [showing, !showing];
    if (!tab?.dialog) return this.#leave();
    const { type, message, defaultValue } = tab.dialog;
    const leaving = type === "beforeunload";
    part("#dialog-title", HTMLElement).textContent = leaving ? "Leave this page?" : "The page says";
    part("#dialog-text", HTMLElement).textContent = leaving ? "Changes that you made may not be saved." : message;
    part("#dialog-cancel", HTMLElement).hidden = type === "alert";
    [this.#input.hidden, this.#input.value] = [type !== "prompt", defaultValue ?? ""];
    (type === "prompt" ? this.#input : part("#dialog-ok", HTMLElement)).focus();
    if (type === "prompt") this.#input.select();
  }
}

class MenuOverlay {
  #shade = part("#menu-shade", HTMLElement);
  #list = part("#menu", HTMLSelectElement);
  #link;
  #leave;

  /** @param {SessionLink} link @param {() => void} leave */
  constructor(link, leave) {
    this.#link = link;
    this.#leave = leave;
    const list = this.#list;
    const chosen = () => (list.value ? Number(list.value) : null);
    this.#shade.onmousedown = (event) => {
      if (event.target !== this.#shade) return;
      event.preventDefault();
      this.close(null);
    };
    list.onclick = ({ target }) => target instanceof HTMLOptionElement && !target.disabled && this.close(chosen());
    // A phone shows a picker of its own, and tells only of the change.
    list.onchange = () => matchMedia("(pointer: coarse)").matches && this.close(chosen());
    list.onkeydown = (event) => {
      if (!["Enter", "Tab", "Escape"].includes(event.key)) return;
      event.preventDefault();
      this.close(event.key === "Escape" ? null : chosen());
    };
  }

  /** @param {MenuMessage} menu @param {RemoteScreen} screen @param {{ x: number, y: number }} pointer */
  open({ options, selected, place }, screen, pointer) {
    if (!this.#shade.hidden) return;
    const list = this.#list;
    list.replaceChildren();
    for (const { index, label, group, disabled } of options) {
      const last = list.lastElementChild;
      const inGroup = last instanceof HTMLOptGroupElement && last.label === group;
      const newGroup = () => list.appendChild(Object.assign(document.createElement("optgroup"), { label: group }));
      const parent = group === null ? list : inGroup ? last : newGroup();
      parent.append(Object.assign(new Option(label, `${index}`), { disabled }));
    }
    list.size = Math.max(2, Math.min(12, list.querySelectorAll("*").length));
    this.#shade.hidden = false;
    list.value = `${selected}`;
    const [left, top, width] = (place ?? [pointer.x, pointer.y, 0]).map((length) => length * screen.scale);
    list.style.minWidth = `${width}px`;
    const { offsetLeft, offsetTop } = screen.canvas;
    list.style.left = `${Math.max(0, Math.min(offsetLeft + left, this.#shade.clientWidth - list.offsetWidth))}px`;
    list.style.top = `${Math.max(0, Math.min(offsetTop + top + 2, this.#shade.clientHeight - list.offsetHeight))}px`;
    list.focus();
  }

  /** @param {number | null} index */
  close(index) {
    if (this.#shade.hidden) return;
    this.#shade.hidden = true;
    this.#link.send({ type: "choose", index });
    this.#leave();
  }
}
