// Small things that several views show.

import { groupUrl, thumbnailUrl } from "../api.js";
import { html, outward } from "../dom.js";
import { dimensions, moment, percent, sourceOf, SURE } from "../format.js";

export function thumbnail(id, size = "small", alt = "") {
  return html("img.thumbnail", { loading: "lazy", src: thumbnailUrl(id, size), alt, draggable: "false" });
}

export function confidence(probability) {
  const doubtful = probability < SURE;
  const label = `${doubtful ? "Uncertain: " : ""}${percent(probability)} likely`;
  return html(`span.badge.${doubtful ? "doubtful" : "sure"}`, {}, label);
}

/** When a sighting was published or, if its source did not say, when it reached us. */
export const when = (sighting) => `${sighting.stated ? "" : "received "}${moment(sighting.at)}`;

/** A version is known by where it was first seen. */
export const nameOf = (image) => (image.first ? sourceOf(image.first) : dimensions(image));

/** A sighting of the public API, as the monitor's own routes give one. */
export function briefOf(sighting) {
  const seconds = (date) => (date ? Date.parse(date) / 1000 : null);
  const [at, stated] = [seconds(sighting.seen_at), sighting.seen_at === sighting.published_at];
  return { ...sighting, at, stated, claimed_at: seconds(sighting.claimed_at) };
}

export function byline(sighting) {
  const claim = sighting.claimed_at != null && html("span.badge.doubtful", {}, `Claims ${moment(sighting.claimed_at)}`);
  const source = outward(sighting.page_url, sourceOf(sighting));
  return html("p.byline", {}, source, html("span.muted", {}, when(sighting)), claim);
}

export function sightingRow(sighting, groupId) {
  const href = groupUrl(sighting.composite_id ?? groupId, sighting.image_id);
  const link = { href, "aria-label": "Show this version in the tree" };
  const words = html(
    "div",
    {},
    byline(sighting),
    sighting.composite_id && html("span.badge.accent", {}, "Part of a composite"),
    sighting.text && html("p.caption", { dir: "auto" }, sighting.text),
  );
  return html("li.sighting", {}, html("a", link, thumbnail(sighting.image_id)), words);
}

export function facts(entries) {
  const rows = entries.filter(([, value]) => value);
  return html(
    "dl.facts",
    {},
    rows.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
  );
}

/** A button that opens the file chooser. */
export function fileButton(label, onFile) {
  function chosen({ target }) {
    const [file] = target.files;
    target.value = "";
    if (file) onFile(file);
  }
  const input = html("input", { type: "file", hidden: true, onchange: chosen });
  return [html("button.primary", { type: "button", onclick: () => input.click() }, label), input];
}
