// The archive: every picture ever seen, by words, outlet, dates and verdict.

import { groupUrl, withQuery } from "../api.js";
import { html, redraw } from "../dom.js";
import { count, day, isoMoment, sentence, sourceOf } from "../format.js";
import { choice, field } from "../parts/dialog.js";
import { heading, notice, once } from "../parts/feedback.js";
import { badge, counted, pictureRow } from "../parts/rows.js";
import { VERDICTS } from "../parts/verdicts.js";

const PAGE = 40;
const FILTERS = ["q", "source", "since", "until", "verdict", "doctored", "resurfaced"];
const ORDERS = { spread: "Most seen", first_seen: "Oldest first", last_seen: "Latest first" };

export async function archive(page) {
  const wanted = Object.fromEntries(FILTERS.map((name) => [name, page.query[name] ?? ""]));
  const sort = page.query.sort ?? "spread";
  const list = html("div", { "aria-live": "polite" });
  const groups = [];

  async function more(after, limit = PAGE) {
    const found = await page.get("groups", { ...wanted, sort, after, limit });
    groups.push(...found.groups.filter((group) => !groups.some((shown) => shown.id === group.id)));
    page.memory.shown = groups.length;
    const rest = found.next
      ? html("button", { onclick: once(() => more(found.next)), "data-key": "more" }, "Show more")
      : html("span.muted", {}, `That is all: ${count(groups.length, "picture")}.`);
    const none = notice("Nothing matches", "Try fewer words, a part of the outlet's name, or other dates.");
    redraw(list, groups.length ? [html("ol.ranking", {}, groups.map(row)), html("p.more", {}, rest)] : none);
  }

  await more("", Math.min(1000, Math.max(PAGE, page.memory.shown ?? 0))).catch((error) => {
    if (error.status !== 400) throw error;
    redraw(list, notice("That search cannot be made", sentence(error.message)));
  });
  page.show("Archive", heading("Archive", "Every picture that has been seen."), form({ ...wanted, sort }), list);
}

function form(values) {
  const element = html("form.filters.panel");
  const search = () => (location.hash = withQuery("#/archive", Object.fromEntries(new FormData(element))));
  const input = (name, type, placeholder) =>
    html("input", { name, type, placeholder, value: values[name], "data-key": name });
  const menu = (name, options) => choice(name, options, values[name], { onchange: search, "data-key": name });
  const flag = (name, label) =>
    html(
      "label",
      {},
      html("input", {
        type: "checkbox",
        name,
        value: "true",
        checked: !!values[name],
        onchange: search,
        "data-key": name,
      }),
      ` ${label}`,
    );
  element.onsubmit = (event) => {
    event.preventDefault();
    search();
  };
  element.append(
    field("Words or a URL", input("q", "search", "In any language")),
    field("Outlet", input("source", "search", "Or a part of it")),
    field("From (UTC)", input("since", "date")),
    field("To", input("until", "date")),
    field("Verdict", menu("verdict", { "": "With or without", any: "Any verdict", none: "No verdict", ...VERDICTS })),
    field("Order", menu("sort", ORDERS)),
    html(
      "div.controls",
      {},
      flag("doctored", "A version looks doctored"),
      flag("resurfaced", "Came back after a silence"),
      html("button.primary", { "data-key": "search" }, "Search"),
    ),
  );
  return element;
}

function row(group, index) {
  const { sighting } = group;
  const image = sighting?.image_id ?? group.roots[0];
  const [first, last] = [day(group.first_seen_at), day(group.last_seen_at)];
  return pictureRow({
    href: groupUrl(group.id, image),
    key: group.id,
    rank: index + 1,
    image,
    caption: sighting?.text,
    about: sighting && `${sourceOf(sighting)}, ${isoMoment(sighting.seen_at)}`,
    verdicts: group.verdicts,
    badges: [
      badge(group.returned_at, "doubtful", "Came back"),
      badge(group.doctored, "accent", "A version looks doctored"),
    ],
    figures: [
      counted(group.source_count, "source"),
      counted(group.size, "version"),
      counted(group.sighting_count, "sighting"),
    ],
    extra: sighting && html("span.span.muted", {}, first === last ? first : `${first} to\n${last}`),
  });
}
