// How a picture spread: the chart, the claims that were made with it, its sightings, and people's decisions.

import { groupUrl } from "../api.js";
import { html, redraw } from "../dom.js";
import { count } from "../format.js";
import { may } from "../session.js";
import { chart } from "./chart.js";
import { judge } from "./deciding.js";
import { logEntry } from "./log.js";
import { byline, nameOf, thumbnail } from "./pieces.js";
import { SightingList } from "./sightings.js";
import { verdictBadge } from "./verdicts.js";

const PAGE = 6;
const SPLITS = { claim: "By caption", version: "By version" };

export class History {
  #spread = html("section.panel.wide");
  #claims = html("section.panel");
  #log = html("section.panel.wide");

  constructor(page) {
    this.memory = Object.assign(page.memory, { split: "claim", claims: PAGE, decisions: PAGE, ...page.memory });
    this.sightings = new SightingList(page);
    this.element = html("div.history", {}, this.#spread, this.#claims, this.sightings.element, this.#log);
  }

  update(story) {
    this.story = story;
    this.#draw();
    return this.sightings.update(story);
  }

  #draw() {
    const { story, memory } = this;
    this.#spread.hidden = !story.charts.claim;
    if (story.charts.claim) redraw(this.#spread, this.#chart());
    const rest = story.claim_count - story.claims.length;
    redraw(
      this.#claims,
      html("h2", {}, "Claims made with it"),
      html("p.muted", {}, story.claims.length ? "The most repeated first." : "No source gave a caption."),
      this.#paged("claims", story.claims, (claim) => this.#claim(claim)),
      rest > 0 &&
        memory.claims >= story.claims.length &&
        html("p.muted", {}, `The CSV has ${count(rest, "rarer one")}.`),
    );
    redraw(
      this.#log,
      html("h2", {}, "Decisions"),
      html("p.muted", {}, story.decisions.length ? "Newest first." : "Nobody has corrected or judged this picture."),
      this.#paged("decisions", story.decisions.toReversed(), (decision) => logEntry(decision, story)),
    );
  }

  #chart() {
    const { story, memory } = this;
    const tab = ([split, label]) =>
      html(
        "button",
        { onclick: () => this.#remember({ split }), "aria-pressed": String(split === memory.split), "data-key": split },
        label,
      );
    const versionKey = (id) =>
      html("a", { href: groupUrl(story.id, id) }, thumbnail(id), nameOf(story.images.find((image) => image.id === id)));
    const claimKey = (key) => html("span", { dir: "auto" }, story.claims.find((claim) => claim.key === key).first.text);
    const drawn = story.charts[memory.split];
    return [
      html("header.heading", {}, html("h2", {}, "Spread"), html("div.segments", {}, Object.entries(SPLITS).map(tab))),
      chart(drawn, drawn.series.map(memory.split === "claim" ? claimKey : versionKey)),
    ];
  }

  #claim({ key, first, sightings, sources, verdict }) {
    const { story } = this;
    const rank = story.charts.claim.series.indexOf(key);
    const onclick = () => judge({ group_id: story.id, caption: first.text });
    return html(
      `li.${rank < 0 ? "plain" : `colour-${rank}`}`,
      {},
      html("p.caption", { dir: "auto" }, first.text),
      byline(first),
      html(
        "p.byline",
        {},
        verdict && verdictBadge(verdict, { bare: true }),
        html("span.muted", {}, `${count(sightings, "sighting")} at ${count(sources, "source")}`),
        may("correct") && html("button.quiet", { onclick, "data-key": `judge ${key}` }, "Judge this claim"),
      ),
    );
  }

  #paged(name, items, row) {
    const limit = this.memory[name];
    const onclick = () => this.#remember({ [name]: limit + 5 * PAGE });
    return [
      html(`ol.${name}`, {}, items.slice(0, limit).map(row)),
      items.length > limit && html("button", { onclick, "data-key": name }, `Show more of ${items.length}`),
    ];
  }

  #remember(change) {
    Object.assign(this.memory, change);
    this.#draw();
  }
}
