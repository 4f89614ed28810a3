// What can be said of a picture at a glance. Nothing here rests on a doubtful edge.

import { groupUrl } from "../api.js";
import { html } from "../dom.js";
import { ago, count, dimensions, sourceOf } from "../format.js";
import { byline, thumbnail } from "./pieces.js";

const MOST_DOCTORED = 8; // shown here; the tree flags them all

/** A banner, if the picture has come back after a long silence. */
export function returnFinding({ id, earliest, back }) {
  if (!back) return null;
  return html(
    "p",
    {},
    html("b", {}, "An old picture is back."),
    ` First seen ${ago(earliest.at)}, it reappeared ${ago(back.at)} at ${sourceOf(back)}. `,
    html("a", { href: groupUrl(id, back.image_id), "data-key": "back" }, "Show that version"),
  );
}

/** The earliest seen and the cleanest, each named for what it is, and the doctored. */
export function keyVersions(story) {
  if (story.images.length < 2) return null;
  const link = (id, label) =>
    html("a", { href: groupUrl(story.id, id), "aria-label": label, "data-key": label }, thumbnail(id, "medium"));
  const card = (title, id, ...words) =>
    html("figure.panel", {}, link(id, title), html("figcaption", {}, html("h3", {}, title), words));
  const cleanest = story.images.find((image) => image.id === story.cleanest);
  const doctored = story.images.filter((image) => image.doctored);
  return html(
    "div.key-versions",
    {},
    story.earliest && card("Earliest seen", story.earliest.image_id, byline(story.earliest)),
    card(
      "Cleanest, most complete",
      cleanest.id,
      cleanest.first && byline(cleanest.first),
      html("p.muted", {}, `${dimensions(cleanest)}. It need not be the original.`),
    ),
    html(
      "section.panel",
      {},
      html(
        "h3",
        {},
        doctored.length ? `${count(doctored.length, "version")} that may be doctored` : "Doctored versions",
      ),
      doctored.length
        ? html(
            "div.strip",
            {},
            doctored.slice(0, MOST_DOCTORED).map((image, index) => link(image.id, `Doctored version ${index + 1}`)),
            doctored.length > MOST_DOCTORED && html("span.muted", {}, "and more, flagged in the tree"),
          )
        : html("p.muted", {}, "None was found between these versions. A change that they all share would not show."),
    ),
  );
}
