// Lists of pictures.

import { html, redraw } from "../dom.js";
import { thumbnail } from "./pieces.js";
import { verdictBadges } from "./verdicts.js";

/** `figures` are [number, noun] pairs. */
export function pictureRow({ href, key, rank, image, caption, about, badges, verdicts, figures, extra }) {
  const figure = ([number, noun]) => html("span.figure", {}, html("b", {}, number.toLocaleString()), ` ${noun}`);
  const link = html(
    "a",
    { href, "data-key": key },
    html("span.rank", {}, String(rank)),
    thumbnail(image, "medium"),
    html(
      "div.words",
      {},
      html("h2", { dir: "auto" }, caption || "No caption"),
      html("p.muted", {}, verdictBadges(verdicts), badges, about),
    ),
    html("div.figures", {}, figures.filter(Boolean).map(figure)),
    extra,
  );
  return html("li", {}, link);
}

export const counted = (number, noun) => [number, number === 1 ? noun : `${noun}s`];
export const badge = (isShown, tone, label) => isShown && html(`span.badge.${tone}`, {}, label);

/** A live list whose rows keep their places for as long as the pointer or the focus is on it. */
export class SteadyList {
  element = html("div", { onpointerleave: () => this.#draw() });
  #shown = [];
  #items = [];

  /** `draw` turns the items, which have ids, into the list's content. */
  constructor(draw) {
    this.draw = draw;
    this.element.addEventListener("focusout", () => setTimeout(() => this.#draw()));
  }

  update(items) {
    this.#items = items;
    this.#draw();
  }

  #draw() {
    const isInUse = this.element.matches(":has(li:hover, li :focus-visible)");
    const places = new Map((isInUse ? this.#shown : []).map((item, place) => [item.id, place]));
    const placeOf = (item) => places.get(item.id) ?? places.size;
    this.#shown = this.#items.toSorted((one, other) => placeOf(one) - placeOf(other));
    redraw(this.element, this.draw(this.#shown));
  }
}
