// Spreading now: the pictures that were seen most in a period.

import { groupUrl, withQuery } from "../api.js";
import { html, put, svg } from "../dom.js";
import { ago, sourceOf } from "../format.js";
import { attempt, heading, notice } from "../parts/feedback.js";
import { badge, counted, pictureRow, SteadyList } from "../parts/rows.js";

const PERIODS = { 1: "Hour", 6: "6 hours", 24: "Day", 168: "Week", 720: "Month" };
const USUAL_PERIOD = "24";
const PAGE = 40;
const LONGEST = 200; // rows; the archive has the rest

export async function spreading(page) {
  const { hours = USUAL_PERIOD, source = "" } = page.query;
  const go = (period) => (location.hash = withQuery("#/", { hours: period, source: filter.value.trim() }));
  const periods = Object.entries(PERIODS).map(([value, label]) =>
    html(
      "button",
      { type: "button", onclick: () => go(value), "aria-pressed": String(value === hours), "data-key": value },
      label,
    ),
  );
  const suggestions = html("datalist", { id: "sources" });
  const filter = html("input", {
    type: "search",
    value: source,
    list: "sources",
    placeholder: "All sources",
    "aria-label": "Source",
    "data-key": "source",
    // Not on leaving the box, which would take a period's button away from under the click. This is a suggestion
    // that was picked, or the box being cleared.
    oninput: (event) => (!event.inputType || event.inputType === "insertReplacementText") && go(hours),
    onkeydown: (event) => event.key === "Enter" && go(hours),
  });
  let ranking;
  const list = new SteadyList((groups) =>
    groups.length ? [html("ol.ranking", {}, groups.map(row)), ranking.more && more()] : empty(ranking, source),
  );
  const row = (group, index) => spreadingRow(group, index, ranking.source);

  function more() {
    const since = new Date(Date.now() - 3.6e6 * hours).toISOString().slice(0, 10);
    const onclick = () => attempt(() => reload((page.memory.limit += PAGE)));
    return html(
      "p.more",
      {},
      page.memory.limit < LONGEST
        ? html("button", { onclick, "data-key": "more" }, "Show more")
        : html("a.button", { href: withQuery("#/archive", { since, source }) }, "See the rest in the archive"),
    );
  }

  async function reload() {
    ranking = await page.get("monitor/spreading", { hours, source, limit: (page.memory.limit ??= PAGE) });
    if (document.activeElement !== filter)
      put(
        suggestions,
        ranking.sources.map((value) => html("option", { value })),
      );
    list.update(ranking.groups);
  }

  await page.keepCurrent(reload);
  const lead = `Pictures ranked by their sightings in the period${source ? `, among those seen at ${source}` : ""}.`;
  const controls = [filter, suggestions, html("div.segments", { role: "group", "aria-label": "Period" }, periods)];
  page.show("Spreading now", heading("Spreading now", lead, controls), list.element);
}

function spreadingRow(group, index, source) {
  return pictureRow({
    href: groupUrl(group.id, group.image),
    key: group.id,
    rank: index + 1,
    image: group.image,
    caption: group.caption,
    about: `First seen ${ago(group.earliest.at)} at ${sourceOf(group.earliest)} · latest ${ago(group.latest)}`,
    verdicts: group.verdicts,
    badges: [
      badge(group.resurfaced, "doubtful", "An old picture is back"),
      badge(group.doctored, "accent", "A version looks doctored"),
      badge(group.watched, "decided", "Watching"),
      badge(group.reused, "plain", "Reused by one source"),
    ],
    figures: [
      source && [group.at_source, "at this source"],
      counted(group.sources, "source"),
      counted(group.versions, "version"),
      counted(group.sightings, "sighting"),
    ],
    extra: sparkline(group.activity),
  });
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
  const latest = ranking.latest && !source ? ` The latest sighting of anything was ${ago(ranking.latest)}.` : "";
  const text = `Nothing was seen ${source && `at ${source} `}in this period.${latest}`;
  const archive = html("a.button.primary", { href: withQuery("#/archive", { source }) }, "Browse the archive");
  return notice("Nothing is spreading just now", text, archive);
}
