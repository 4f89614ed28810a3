// Each source's health: what it last did, what went wrong, and whether it finds any pictures.

import { html, redraw } from "../dom.js";
import { ago, count, moment, sentence } from "../format.js";
import { attempt, heading, notice } from "../parts/feedback.js";
import { facts } from "../parts/pieces.js";

const REFRESH_MS = 5000; // a source's report gives no event
const KINDS = { feed: "Feed", bluesky: "Bluesky", folder: "Folder" };
const STATES = {
  failing: ["accent", "Failing"],
  stopped: ["accent", "Stopped reporting"],
  behind: ["doubtful", "Behind"],
  empty: ["doubtful", "No pictures yet"],
  working: ["sure", "Working"],
};

const seconds = (isoDate) => Date.parse(isoDate) / 1000;
const since = (isoDate) => (isoDate ? ago(seconds(isoDate)) : "never");

export async function sources(page) {
  const list = html("div.tiles");

  async function reload() {
    const { sources } = await page.get("sources");
    const order = Object.keys(STATES);
    sources.sort((one, other) => order.indexOf(one.state) - order.indexOf(other.state));
    const help = html("pre", {}, "phylostream watch feed https://news.example/rss");
    redraw(list, sources.length ? sources.map(card) : notice("No source has reported", "Start one like this:", help));
  }

  await reload();
  const timer = setInterval(() => attempt(reload, { quiet: true }), REFRESH_MS);
  page.signal.addEventListener("abort", () => clearInterval(timer));
  const lead = "The feeds, accounts and folders that are followed. Those in trouble come first.";
  page.show("Sources", heading("Sources", lead), list);
}

function card(source) {
  const [tone, label] = STATES[source.state];
  const found = [
    count(source.pictures, "picture"),
    source.last_picture_at && `the latest ${since(source.last_picture_at)}`,
    source.entries != null && `${source.entries.toLocaleString()} listed now`,
  ];
  const gaps = source.gaps.map((gap) => `${moment(seconds(gap.since))} to ${moment(seconds(gap.until))}`);
  return html(
    "section.tile.panel",
    {},
    html("h2", { dir: "auto" }, source.name),
    html("p", {}, html(`span.badge.${tone}`, {}, label), html("span.muted", {}, KINDS[source.kind])),
    facts([
      source.leads ? ["Leads to", count(source.leads, "feed")] : ["Found", found.filter(Boolean).join(", ")],
      ["Last success", sentence(since(source.last_success_at))],
      ["Last error", source.last_error && `${sentence(since(source.last_error_at))}: ${source.last_error}`],
      ["Lag", source.lag_seconds != null && count(Math.round(source.lag_seconds), "second")],
      ["Missed", gaps.join("; ")],
    ]),
  );
}
