// Pan and zoom, by mouse, touch and wheel.

const ZOOM = { least: 0.15, legible: 0.75, fitted: 1.1, most: 2.5 };
const MARGIN = 28;
const CLICK_SLOP = 5; // pixels that a pointer may slip before a click becomes a drag

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  steered = false; // until the user moves the view, it follows the growing tree

  constructor(frame, world) {
    Object.assign(this, { frame, world });
    const pointers = new Map();
    let travelled = 0;
    frame.addEventListener("pointerdown", (event) => {
      if (event.isPrimary) pointers.clear();
      pointers.set(event.pointerId, event);
      travelled = 0;
    });
    frame.addEventListener("pointermove", (event) => {
      const before = pointers.get(event.pointerId);
      if (!before || !event.buttons) return;
      pointers.set(event.pointerId, event);
      travelled += distance(before, event);
      if (travelled < CLICK_SLOP) return;
      frame.setPointerCapture(event.pointerId); // which also keeps the drag from ending as a click on a card
      const other = [...pointers.values()].find((pointer) => pointer.pointerId !== event.pointerId);
      if (other) this.zoom(distance(event, other) / (distance(before, other) || 1), other);
      else this.pan(event.clientX - before.clientX, event.clientY - before.clientY);
    });
    frame.addEventListener("pointerup", (event) => pointers.delete(event.pointerId));
    frame.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey && !frame.contains(document.activeElement)) return; // let the page scroll
      event.preventDefault();
      if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-event.deltaY / 250), event);
      else this.pan(-event.deltaX, -event.deltaY);
    });
  }

  pan(x, y) {
    this.steered = true;
    this.#move(this.x + x, this.y + y, this.scale);
  }

  zoom(factor, pointer) {
    const box = this.frame.getBoundingClientRect();
    const [x, y] = pointer ? [pointer.clientX - box.x, pointer.clientY - box.y] : [box.width / 2, box.height / 2];
    const scale = Math.min(ZOOM.most, Math.max(Math.min(ZOOM.least, this.scale), this.scale * factor));
    this.steered = true;
    this.#move(x - ((x - this.x) * scale) / this.scale, y - ((y - this.y) * scale) / this.scale, scale);
  }

  /** Show the whole of a world of this size or, if it would be too small to read, the part round `focus`. */
  fit(size, focus, { whole = false } = {}) {
    const [width, height] = [this.frame.clientWidth, this.frame.clientHeight];
    const fitting = Math.min((width - 2 * MARGIN) / size.width, (height - 2 * MARGIN) / size.height, ZOOM.fitted);
    const scale = whole ? fitting : Math.max(fitting, ZOOM.legible);
    const offset = (room, length, centre) =>
      length * scale <= room - MARGIN
        ? (room - length * scale) / 2
        : Math.min(MARGIN, Math.max(room - MARGIN - length * scale, room / 2 - centre * scale));
    this.#move(offset(width, size.width, focus.x + focus.width / 2), offset(height, size.height, focus.y), scale);
  }

  /** Pan just enough to bring a box of the world into view. */
  reveal(box) {
    const shift = (start, length, room) => Math.max(0, MARGIN - start) + Math.min(0, room - MARGIN - start - length);
    const x = shift(this.x + box.x * this.scale, box.width * this.scale, this.frame.clientWidth);
    const y = shift(this.y + box.y * this.scale, box.height * this.scale, this.frame.clientHeight);
    if (x || y) this.pan(x, y);
  }

  #move(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }
}

const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
