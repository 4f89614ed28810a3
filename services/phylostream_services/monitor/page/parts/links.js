// "Made from" and "Used in": each part outlined in a composite, and joined to where it is in its source.

import { groupUrl, thumbnailUrl } from "../api.js";
import { html, svg } from "../dom.js";
import { count } from "../format.js";
import { byline, confidence } from "./pieces.js";

const WIDTH = 600;
const HEIGHT = 270; // of a composite with one or two sources
const SOURCE_HEIGHT = 120;
const COMPOSITE_WIDTH = 340;
const GUTTER = 70;
const COLOURS = 4; // see links.css

/**
 * The sections for an answer of `groups/{id}/links`. `preview` is the address of a picture that is not held, and
 * `actions` may give controls for a link.
 */
export function linkSections({ made_from: madeFrom, used_in: usedIn, more }, { preview, actions } = {}) {
  const address = (end) => (end.group_id ? thumbnailUrl(end.id, "medium") : preview);
  const card = (links, shown) =>
    html(
      "figure",
      {},
      diagram(links, address),
      html(
        "figcaption",
        {},
        html(
          "ol",
          {},
          links.map((link, index) => entry(link, shown, index, actions)),
        ),
      ),
    );
  const section = (title, lead, cards) =>
    cards.length > 0 &&
    html(
      "section.links.panel",
      { "aria-label": title },
      html("h2", {}, title),
      html("p.muted", {}, lead),
      html("div.link-cards", {}, cards),
    );
  const composites = [...Map.groupBy(madeFrom, (link) => link.composite.id).values()];
  const unlisted = more ? ` Not shown: ${count(more, "more picture")}.` : "";
  return [
    section(
      "Made from",
      "The outlined parts have the same pixels as other pictures that are held.",
      composites.map((links) => card(links, "donor")),
    ),
    section(
      "Used in",
      `Part of this picture appears in ${count(usedIn.length, "other picture")}.${unlisted}`,
      usedIn.map((link) => card([link], "composite")),
    ),
  ];
}

function entry(link, shown, index, actions) {
  const other = link[shown];
  const title = other.earliest?.text || (shown === "donor" ? "The source" : "The composite");
  const notes = [
    link.seconds != null && `at ${clock(link.seconds)} in the clip`,
    link.copies > 1 && `in ${count(link.copies, "version")}`,
  ];
  return html(
    `li.part-${index % COLOURS}`,
    {},
    html("a", { href: groupUrl(other.group_id, other.id), dir: "auto", "data-key": `${shown} ${other.id}` }, title),
    other.earliest && byline(other.earliest),
    html(
      "p.byline",
      {},
      link.confirmed ? html("span.badge.sure", {}, "Confirmed") : confidence(link.confidence),
      html("span.muted", {}, notes.filter(Boolean).join(" · ")),
      actions?.(link),
    ),
  );
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** The composite on the left, and its sources on the right, from the top as their parts lie. */
function diagram(links, address) {
  const height = Math.max(HEIGHT, links.length * SOURCE_HEIGHT);
  const whole = fitted(links[0].composite, 0, 0, COMPOSITE_WIDTH, height);
  const middle = ({ composite: { box } }) => box.y + box.height / 2 - box.x / 1000;
  const rows = links.toSorted((one, other) => middle(one) - middle(other));
  const row = height / links.length;
  const left = COMPOSITE_WIDTH + GUTTER;
  const parts = links.map((link, index) => {
    const source = fitted(link.donor, left, rows.indexOf(link) * row + 4, WIDTH - left, row - 8);
    const [here, there] = [whole.place(link.composite.box), source.place(link.donor.box)];
    const [from, to] = [
      here.y + here.height * (0.35 + (0.3 * (rows.indexOf(link) + 0.5)) / links.length),
      there.y + there.height / 2,
    ];
    const join = `M${here.x + here.width} ${from}H${COMPOSITE_WIDTH}C${left - 30} ${from} ${left - 40} ${to} ${left} ${to}H${there.x}`;
    return svg(
      "g",
      { class: `part-${index % COLOURS}` },
      svg("image", { href: address(link.donor), ...source.frame }),
      svg("path", { d: join }),
      svg("rect", here),
      svg("rect", there),
    );
  });
  const label = `A picture, with ${count(links.length, "part")} outlined and joined to where it came from`;
  const picture = svg("image", { href: address(links[0].composite), ...whole.frame });
  return svg("svg", { viewBox: `-2 -2 ${WIDTH + 4} ${height + 4}`, role: "img", "aria-label": label }, picture, parts);
}

/** An image, as large as fits in the middle of a rectangle, and where a box of its pixels then lies. */
function fitted(image, left, top, width, height) {
  const scale = Math.min(width / image.width, height / image.height);
  const [x, y] = [left + (width - image.width * scale) / 2, top + (height - image.height * scale) / 2];
  const place = (box) => ({
    x: x + box.x * scale,
    y: y + box.y * scale,
    width: box.width * scale,
    height: box.height * scale,
  });
  return { place, frame: place({ x: 0, y: 0, width: image.width, height: image.height }) };
}
