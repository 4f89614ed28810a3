// A group's sightings, to be searched by outlet or word, or narrowed to one version.

import { html, redraw } from "../dom.js";
import { count } from "../format.js";
import { attempt } from "./feedback.js";
import { briefOf, sightingRow } from "./pieces.js";

const PAGE = 10;
const LARGEST_PAGE = 1000;
const TYPING_MS = 200;

export class SightingList {
  #list = html("div");
  #latest;

  constructor(page) {
    this.page = page;
    this.wanted = page.memory.sightings ??= { q: "", source: "", image: "", shown: PAGE };
    let typing;
    const box = (name, label) =>
      html("input", {
        type: "search",
        value: this.wanted[name],
        placeholder: label,
        "aria-label": label,
        oninput: ({ target }) => {
          clearTimeout(typing);
          this.wanted[name] = target.value;
          typing = setTimeout(() => this.narrow({}), TYPING_MS);
        },
      });
    const boxes = html("div.controls", {}, box("q", "Words or a URL"), box("source", "Outlet"));
    this.element = html("section.panel.finder", { tabindex: -1 }, html("h2", {}, "Sightings"), boxes, this.#list);
  }

  narrow(change) {
    Object.assign(this.wanted, { shown: PAGE }, change);
    return attempt(() => this.update(this.story));
  }

  async update(story) {
    this.story = story;
    const { shown, ...wanted } = this.wanted;
    const ticket = (this.#latest = {});
    const found = [];
    let [after, total] = [0, 0];
    while (after != null && found.length < shown) {
      const limit = Math.min(LARGEST_PAGE, shown - found.length);
      const page = await this.page.get(`groups/${story.id}/sightings`, { ...wanted, after, limit });
      found.push(...page.sightings);
      [after, total] = [page.next, page.total];
    }
    if (ticket !== this.#latest) return;
    const everyVersion = html("button.quiet", { onclick: () => this.narrow({ image: "" }) }, "Show every version's");
    const more = () => this.narrow({ shown: shown + 5 * PAGE });
    redraw(
      this.#list,
      html(
        "p.byline",
        {},
        html("span.muted", {}, `${count(total, "sighting")}${wanted.image && " of one version"}, the earliest first.`),
        wanted.image && everyVersion,
      ),
      html(
        "ol.sightings",
        {},
        found.map((sighting) => sightingRow(briefOf(sighting), story.id)),
      ),
      after != null && html("button", { onclick: more, "data-key": "more" }, `Show more of ${total.toLocaleString()}`),
    );
  }
}
