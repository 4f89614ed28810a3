// A group's sightings in time: a lane for each source, the captions that the picture has carried, and the full list.

import { groupUrl } from "../api.js";
import { html, redraw } from "../dom.js";
import { count, moment, sourceOf } from "../format.js";
import { byline, sightingRow, when } from "./pieces.js";

const LANES = 10; // sources with a lane of their own; the rest share one
const COLOURS = 6;
const PAGE = 8;
const SLOTS = 150; // dots along a lane; sightings closer than this would overlap, and share one

export class Timeline {
  element = html("div.history");
  #limits = { captions: PAGE, sightings: PAGE };

  update(story) {
    this.story = story;
    const { sightings } = story;
    if (!sightings.length) return redraw(this.element);
    const captions = [
      ...Map.groupBy(
        sightings.filter((sighting) => sighting.text),
        (sighting) => sighting.text,
      ).values(),
    ];
    const colours = new Map(captions.slice(0, COLOURS).map(([first], index) => [first.text, `colour-${index}`]));
    const omitted = story.sighting_count - sightings.length;
    const about = `Each dot is a sighting, coloured by its caption. ${omitted ? `${omitted.toLocaleString()} in the middle are left out here; the exports have them all.` : ""}`;
    const captionRow = (uses) =>
      html(
        `li.${colours.get(uses[0].text) ?? "plain"}`,
        {},
        html("p.caption", { dir: "auto" }, uses[0].text),
        byline(uses[0]),
        uses.length > 1 && html("p.muted", {}, `Repeated in ${count(uses.length - 1, "later sighting")}`),
      );
    redraw(
      this.element,
      section("Timeline", about, lanes(story, colours)),
      section(
        "Captions",
        captions.length ? "Each where it first appeared." : "No source gave one.",
        this.#paged("captions", captions, captionRow),
      ),
      section(
        "Sightings",
        "Newest first.",
        this.#paged("sightings", sightings.toReversed(), (sighting) => sightingRow(sighting, story.id)),
      ),
    );
  }

  #paged(name, items, row) {
    const limit = this.#limits[name];
    const more = () => {
      this.#limits[name] += 5 * PAGE;
      this.update(this.story);
    };
    return [
      html(`ol.${name}`, {}, items.slice(0, limit).map(row)),
      items.length > limit &&
        html("button", { onclick: more, "data-key": name }, `Show more of ${items.length.toLocaleString()}`),
    ];
  }
}

const section = (title, about, content) =>
  html("section.panel", {}, html("h2", {}, title), html("p.muted", {}, about), content);

/**
 * Positions from 0 to 1 for sorted times. A silence longer than all the rest together is cut short, or a photo from
 * years ago would squeeze today's sightings into one dot.
 */
function timeScale(times) {
  const [start, end] = [times[0], times.at(-1)];
  const after = times.findIndex((time, index) => time - times[index - 1] > Math.max(86_400, (end - start) * 0.8));
  const between = (time, from, to) => (to > from ? (time - from) / (to - from) : 0.5);
  if (after < 0) return { position: (time) => between(time, start, end), ticks: [start, (start + end) / 2, end] };
  const [from, to] = [times[after - 1], times[after]];
  return {
    position: (time) =>
      time <= from ? (from > start ? 0.12 * between(time, start, from) : 0) : 0.3 + 0.7 * between(time, to, end),
    ticks: [start, to, end],
    silence: `${count(Math.round((to - from) / 86_400), "day")} pass`,
  };
}

function lanes(story, colours) {
  const { sightings } = story;
  const { position, ticks, silence } = timeScale(sightings.map((sighting) => sighting.at));
  const sources = [...Map.groupBy(sightings, sourceOf)];
  const rest = sources.length > LANES + 1 ? sources.splice(LANES) : [];
  if (rest.length) sources.push([`${rest.length.toLocaleString()} others`, rest.flatMap(([, own]) => own)]);
  const dot = ([sighting]) =>
    html(`a.dot.${colours.get(sighting.text) ?? "plain"}`, {
      href: groupUrl(story.id, sighting.image_id),
      title: [sourceOf(sighting), when(sighting), sighting.text].filter(Boolean).join("\n"),
      tabindex: -1, // the lists below give the same to the keyboard
      style: { left: `${100 * position(sighting.at)}%` },
    });
  const rows = sources.map(([name, own]) => {
    const slots = Map.groupBy(own, (sighting) =>
      [Math.round(SLOTS * position(sighting.at)), colours.get(sighting.text)].join(),
    );
    return [html("span.name", { title: name }, name), html("div.lane", {}, [...slots.values()].map(dot))];
  });
  const labels = [...new Set(ticks)].map((time) => {
    const share = `${100 * position(time)}%`;
    return html("span", { style: { left: share, translate: `-${share}` } }, moment(time));
  });
  const gap =
    silence && html("div.silence", { style: { gridRow: `1 / span ${rows.length}` } }, html("span", {}, silence));
  return html("div.lanes", { "aria-hidden": "true" }, rows, html("div.axis", {}, labels), gap);
}
