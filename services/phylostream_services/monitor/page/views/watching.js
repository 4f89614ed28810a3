// The pictures that someone has flagged or uploaded, and their sightings since.

import { groupUrl, request } from "../api.js";
import { html, redraw } from "../dom.js";
import { ago, count, sentence } from "../format.js";
import { attempt, heading, notice, toast } from "../parts/feedback.js";
import { fileButton, sightingRow, thumbnail } from "../parts/pieces.js";

const PENDING_MS = 1000; // a rejected upload gives no event, so a pending one is polled

export async function watching(page) {
  const list = html("div.watches");
  let poll;

  async function reload() {
    const { watches } = await page.get("watches");
    const text = "Press Watch on any picture, or upload your own photo, and its new sightings will gather here.";
    redraw(list, watches.length ? watches.map((watch) => card(watch, stop)) : notice("Nothing is being watched", text));
    clearTimeout(poll);
    if (watches.some((watch) => watch.status === "pending")) poll = setTimeout(attempt, PENDING_MS, reload);
  }

  const stop = (id) => attempt(() => request(`watches/${id}`, { method: "DELETE" }).then(reload));
  const upload = (file) =>
    attempt(async () => {
      const { image_id } = await request("images", {
        method: "POST",
        body: file,
        query: { source: "Uploaded to watch" },
      });
      await request(`watches/${image_id}`, { method: "PUT", query: { label: file.name } });
      toast(`Watching ${file.name}.`);
      await reload();
    });

  await page.keepCurrent(reload, { watched: "true" });
  const lead = "New sightings of the pictures that you follow. An uploaded photo is stored, like any other image.";
  page.show("Watching", heading("Watching", lead, fileButton("Watch your own photo", upload)), list);
}

function card(watch, stop) {
  const { group } = watch;
  const title = watch.label || group?.earliest?.text || "A picture with no caption";
  const link = group && { href: groupUrl(group.id, watch.image_id), "data-key": watch.image_id };
  const state = group
    ? [
        html(watch.new_count ? "span.badge.accent" : "span.badge", {}, count(watch.new_count, "new sighting")),
        `${count(group.versions, "version")} · watch began ${ago(watch.since)}`,
      ]
    : sentence(watch.status === "pending" ? "being analysed…" : (watch.reason ?? "this image was removed."));
  const words = html(
    "div",
    {},
    html("h2", { dir: "auto" }, group ? html("a", link, title) : title),
    html("p.muted", {}, state),
  );
  const button = html(
    "button",
    { onclick: () => stop(watch.image_id), "data-key": `stop ${watch.image_id}` },
    "Stop watching",
  );
  return html(
    "section.watch.panel",
    {},
    html("header", {}, group && thumbnail(watch.image_id, "medium"), words, button),
    html(
      "ol.sightings",
      {},
      watch.new.map((sighting) => sightingRow(sighting, sighting.composite_id ?? group.id)),
    ),
  );
}
