// The pictures that someone has flagged or uploaded, and their sightings since.

import { groupUrl, request } from "../api.js";
import { html } from "../dom.js";
import { ago, count, sentence } from "../format.js";
import { attempt, heading, notice, once, toast } from "../parts/feedback.js";
import { fileButton, sightingRow, thumbnail } from "../parts/pieces.js";
import { SteadyList } from "../parts/rows.js";
import { may } from "../session.js";

const LONGEST_LABEL = 300;
const WAITING = { pending: "being analysed…", private: "not published, and no copy of it has been seen." };

export async function watching(page) {
  const help = "Press Watch on any picture, or upload your own photo, and its new sightings will gather here.";
  const list = new SteadyList((watches) =>
    watches.length
      ? html(
          "ol.watches",
          {},
          watches.map((watch) => card(watch, stop)),
        )
      : notice("Nothing is being watched", help),
  );

  async function reload() {
    const { watches } = await page.get("watches");
    list.update(watches.map((watch) => ({ ...watch, id: watch.key })));
  }

  async function stop(watch) {
    await request(`watches/${watch.image_id}`, { method: "DELETE", query: { watch: watch.key } });
    toast(`Stopped watching ${watch.label || "that picture"}.`);
    await reload();
  }

  const upload = (file) =>
    attempt(async () => {
      await request("watches", { method: "POST", body: file, query: { label: file.name.slice(0, LONGEST_LABEL) } });
      toast(`Watching ${file.name}.`);
      await reload();
    });

  await page.keepCurrent(reload, { watched: "true" });
  const lead = "New sightings of the pictures that are followed. An uploaded photo is not published, shown or counted.";
  const button = may("publish") && fileButton("Watch your own photo", upload);
  page.show("Watching", heading("Watching", lead, button), list.element);
}

function card(watch, stop) {
  const { group } = watch;
  const title = watch.label || group?.earliest?.text || "A picture with no caption";
  const link = group && { href: groupUrl(group.id, watch.image_id), "data-key": watch.key };
  const began = `${watch.actor ? `${watch.actor} began watching` : "watch began"} ${ago(watch.since)}`;
  const state = group
    ? [
        html(watch.new_count ? "span.badge.accent" : "span.badge", {}, count(watch.new_count, "new sighting")),
        `${count(group.versions, "version")} · ${began}`,
      ]
    : sentence(WAITING[watch.status] ?? watch.reason ?? "this image was removed.");
  const words = html(
    "div",
    {},
    html("h2", { dir: "auto" }, group ? html("a", link, title) : title),
    html("p.muted", {}, state),
  );
  const button = html("button", { onclick: once(() => stop(watch)), "data-key": `stop ${watch.key}` }, "Stop watching");
  const rest = watch.new_count - watch.new.length;
  return html(
    "li.watch.panel",
    {},
    html("header", {}, group && thumbnail(watch.image_id, "medium"), words, may("publish") && button),
    html(
      "ol.sightings",
      {},
      watch.new.map((sighting) => sightingRow(sighting, group.id)),
    ),
    rest > 0 &&
      html("a", { href: link.href }, `These are the latest. Its page has the other ${rest.toLocaleString()}.`),
  );
}
