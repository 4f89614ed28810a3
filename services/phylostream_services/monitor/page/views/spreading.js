// Spreading now: the pictures that were seen most in a period.

import { groupUrl, withQuery } from "../api.js";
import { html, put, redraw, svg } from "../dom.js";
import { ago, sourceOf } from "../format.js";
import { heading, notice } from "../parts/feedback.js";
import { thumbnail } from "../parts/pieces.js";

const PERIODS = { 1: "Hour", 6: "6 hours", 24: "Day", 168: "Week", 720: "Month" };
const USUAL_PERIOD = "24";

export async function spreading(page) {
  const { hours = USUAL_PERIOD, source = "" } = page.query;
  const address = (change) => withQuery("#/", { hours, source, ...change });
  const periods = Object.entries(PERIODS).map(([value, label]) =>
    html("a", { href: address({ hours: value }), "aria-current": value === hours && "true", "data-key": value }, label),
  );
  const suggestions = html("datalist", { id: "sources" });
  const filter = html("input", {
    type: "search",
    value: source,
    list: "sources",
    placeholder: "All sources",
    "aria-label": "Source",
    "data-key": "source",
    onchange: () => (location.hash = address({ source: filter.value.trim() })),
  });
  const list = html("div");

  await page.keepCurrent(async () => {
    const ranking = await page.get("monitor/spreading", { hours, source });
    if (document.activeElement !== filter)
      put(
        suggestions,
        ranking.sources.map((value) => html("option", { value })),
      );
    redraw(list, ranking.groups.length ? html("ol.ranking", {}, ranking.groups.map(row)) : empty(ranking, source));
  });
  const lead = `Pictures ranked by their recent sightings${source ? `, among those seen at ${source}` : ""}.`;
  const controls = [filter, suggestions, html("div.segments", { role: "group", "aria-label": "Period" }, periods)];
  page.show("Spreading now", heading("Spreading now", lead, controls), list);
}

function row(group, index) {
  const figure = (number, noun) =>
    html("span.figure", {}, html("b", {}, number.toLocaleString()), ` ${noun}${number === 1 ? "" : "s"}`);
  const words = html(
    "div.words",
    {},
    html("h2", { dir: "auto" }, group.earliest.text || "No caption"),
    html(
      "p.muted",
      {},
      group.watched && html("span.badge.accent", {}, "Watching"),
      group.reused && html("span.badge", {}, "Reused by one source"),
      `First seen ${ago(group.earliest.at)} at ${sourceOf(group.earliest)} · latest ${ago(group.latest)}`,
    ),
  );
  const figures = [
    figure(group.sources, "source"),
    figure(group.versions, "version"),
    figure(group.sightings, "sighting"),
  ];
  const link = html(
    "a",
    { href: groupUrl(group.id), "data-key": group.id },
    html("span.rank", {}, String(index + 1)),
    thumbnail(group.root, "medium"),
    words,
    html("div.figures", {}, figures),
    sparkline(group.activity),
  );
  return html("li", {}, link);
}

function sparkline(activity) {
  const peak = Math.max(...activity, 1);
  const bars = activity.map((number, index) => {
    const height = number ? 4 + (36 * number) / peak : 1;
    return svg("rect", { x: index * 6, y: 40 - height, width: 4, height, class: number ? "busy" : "idle" });
  });
  const label = `Sightings over the period, peaking at ${peak}`;
  return svg(
    "svg",
    { class: "sparkline", viewBox: `0 0 ${activity.length * 6} 40`, role: "img", "aria-label": label },
    bars,
  );
}

function empty(ranking, source) {
  if (ranking.empty) {
    const commands = "phylostream publish photo.jpg\nphylostream watch feed https://news.example/rss";
    return notice(
      "Waiting for the first image",
      "Send some, and they appear here as they arrive.",
      html("pre", {}, commands),
    );
  }
  const text = `Nothing was seen ${source && `at ${source} `}in this period.`;
  return notice("All quiet", text, html("a.button", { href: "#/?hours=720" }, "See the last month, from all sources"));
}
