// One picture: its tree, the selected version, and its history.

import { groupUrl, request } from "../api.js";
import { html, put, redraw } from "../dom.js";
import { ago, count, sentence, sourceOf } from "../format.js";
import { credentialsFinding } from "../parts/claims.js";
import { attempt, loading } from "../parts/feedback.js";
import { linkSections } from "../parts/links.js";
import { when } from "../parts/pieces.js";
import { Timeline } from "../parts/timeline.js";
import { Tree } from "../parts/tree.js";
import { graphicFinding } from "../parts/veil.js";
import { versionPanel } from "../parts/version.js";

const OLD_SECONDS = 30 * 86_400; // a silence after which a picture counts as having resurfaced

export async function group(page) {
  const header = html("header.heading");
  const findings = html("div.findings");
  const links = html("div");
  const panel = html("aside.version.panel", { "aria-label": "Selected version" }, loading());
  const tree = new Tree(select);
  const timeline = new Timeline();
  let chosen = page.query.image;
  let story;

  function select(id) {
    chosen = id;
    history.replaceState(null, "", groupUrl(story.id, id));
    tree.select(id);
    showVersion();
  }

  async function showVersion() {
    const id = tree.selected;
    const image = await page.get(`monitor/images/${id}`).catch((error) => error);
    if (id !== tree.selected) return;
    const branch = [tree.nodes.get(id)];
    for (const node of branch) branch.push(...node.children);
    if (image instanceof Error) put(panel, html("p.muted", {}, sentence(image.message)));
    else
      redraw(
        panel,
        versionPanel(
          image,
          branch.map((node) => node.image.id),
          tree.nodes.size,
        ),
      );
  }

  async function reload() {
    story = await page.get(`monitor/groups/${page.id}`);
    const root = story.images.find((image) => !image.parent);
    const selected = story.images.find((image) => image.id === chosen) ?? root;
    const firstSightings = new Map(story.sightings.toReversed().map((sighting) => [sighting.image_id, sighting]));
    redraw(header, headline(story), actions(story, root, reload));
    redraw(findings, graphicFinding(story), credentialsFinding(story), findingsOf(story, root));
    tree.update(story.images, firstSightings, selected.id);
    timeline.update(story);
    showVersion();
    redraw(links, linkSections(await page.get(`groups/${story.id}/links`)));
  }

  /** A link to a version of this group selects it, rather than opening the page anew. */
  function followInPlace(event) {
    const id = event.target.closest(`a[href^="${groupUrl(story.id)}?image="]`)?.hash.split("=")[1];
    if (!tree.nodes.has(id) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    select(id);
    tree.element.scrollIntoView({ block: "nearest" });
  }

  await page.keepCurrent(reload, { group: page.id });
  const body = [header, findings, html("div.workbench", {}, tree.element, panel), links, timeline.element];
  page.show(titleOf(story).slice(0, 80), html("div", { onclick: followInPlace }, body));
}

const titleOf = (story) => story.sightings.find((sighting) => sighting.text)?.text ?? "A picture with no caption";

function headline(story) {
  const [first] = story.sightings;
  const summary = [
    count(story.images.length, "version"),
    `${count(story.sighting_count, "sighting")} at ${count(story.source_count, "source")}`,
    first && `first seen ${ago(first.at)}`,
  ];
  return html(
    "div",
    {},
    html("h1", { dir: "auto" }, titleOf(story)),
    html("p.lead", {}, summary.filter(Boolean).join(" · ")),
  );
}

function actions(story, root, reload) {
  const watched = story.watches.length > 0;
  const toggle = () =>
    attempt(async () => {
      if (watched) await Promise.all(story.watches.map((id) => request(`watches/${id}`, { method: "DELETE" })));
      else await request(`watches/${root.id}`, { method: "PUT" });
      await reload();
    });
  const exports = Object.entries({ html: "Export report", json: "JSON", csv: "CSV" }).map(([format, label]) =>
    html("a", { href: `v1/groups/${story.id}/export.${format}`, download: true, "data-key": format }, label),
  );
  return html(
    "div.controls",
    {},
    html("div.segments", { role: "group", "aria-label": "Export" }, exports),
    html(
      watched ? "button" : "button.primary",
      { onclick: toggle, "data-key": "watch" },
      watched ? "Stop watching" : "Watch",
    ),
  );
}

function findingsOf(story, root) {
  const { sightings } = story;
  const [first] = sightings;
  const complete = sightings.length === story.sighting_count;
  const back =
    complete && sightings.findLast((sighting, index) => sighting.at - sightings[index - 1]?.at > OLD_SECONDS);
  const finding = (title, text, sighting) =>
    html(
      "p",
      {},
      html("b", {}, title),
      ` ${text} `,
      html("a", { href: groupUrl(story.id, sighting.image_id), "data-key": title }, "Show that version"),
    );
  const rootWasFirst = sightings.some((sighting) => sighting.image_id === root.id && sighting.at === first.at);
  return [
    back &&
      finding(
        "An old picture is back.",
        `First seen ${ago(first.at)}, it reappeared ${ago(back.at)} at ${sourceOf(back)}${back.text && back.text !== first.text ? " under a different caption" : ""}.`,
        back,
      ),
    first &&
      !rootWasFirst &&
      finding(
        "The earliest sighting is not the least-edited copy.",
        `${sourceOf(first)} (${when(first)}) carried a version that looks derived.`,
        first,
      ),
  ];
}
