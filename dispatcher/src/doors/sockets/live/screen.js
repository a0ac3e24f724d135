// The picture of the tab.

class RemoteScreen {
  canvas = part("#screen", HTMLCanvasElement);
  #size = { width: 1, height: 1 };
  #drawing = Promise.resolve();

  /** @param {{ width: number, height: number }} size */
  resize(size) {
    this.#size = size;
    this.canvas.style.setProperty("--width", `${size.width}`);
    this.canvas.style.setProperty("--height", `${size.height}`);
  }

  /** A page that nobody sees asks for no further frame. @param {Blob} jpeg @param {() => void} drawn */
  draw(jpeg, drawn) {
    const decoding = createImageBitmap(jpeg).catch(() => null);
    this.#drawing = this.#drawing.then(async () => {
      const picture = await decoding;
      if (picture) {
        const { canvas } = this;
        if (canvas.width !== picture.width) canvas.width = picture.width;
        if (canvas.height !== picture.height) canvas.height = picture.height;
        canvas.getContext("2d", { alpha: false })?.drawImage(picture, 0, 0);
        picture.close();
      }
      if (document.hidden) document.addEventListener("visibilitychange", drawn, { once: true });
      else drawn();
    });
  }

  /** This page's pixels for one of the remote page's. */
  get scale() {
    return this.canvas.getBoundingClientRect().width / this.#size.width;
  }

  /** A pointer's place in the remote page. @param {MouseEvent} event */
  pointOf({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: (clientX - left) / this.scale, y: (clientY - top) / this.scale };
  }
}
