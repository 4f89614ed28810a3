// One picture: what is known of it, its tree, the selected version, and its history.

import { groupUrl, request } from "../api.js";
import { html, put, redraw } from "../dom.js";
import { ago, count, sentence } from "../format.js";
import { credentialsFinding } from "../parts/claims.js";
import { join, judge, linkActions, markGraphic, setParent, takeDown } from "../parts/deciding.js";
import { loading, once } from "../parts/feedback.js";
import { keyVersions, returnFinding } from "../parts/findings.js";
import { History } from "../parts/history.js";
import { linkSections } from "../parts/links.js";
import { undoButton } from "../parts/log.js";
import { Tree } from "../parts/tree.js";
import { graphicFinding } from "../parts/veil.js";
import { verdictCard } from "../parts/verdicts.js";
import { versionPanel } from "../parts/version.js";
import { may } from "../session.js";

export async function group(page) {
  const header = html("header.heading");
  const [known, links] = [html("div"), html("div")];
  const prompt = html("div.findings", { role: "status" });
  const panel = html("aside.version.panel", { "aria-label": "Selected version" }, loading());
  const tree = new Tree(select, page.memory);
  const past = new History(page);
  let chosen = page.query.image;
  let story, orphan; // the version whose parent the user is picking

  const imageOf = (id) => story.images.find((image) => image.id === id);

  function select(id) {
    if (orphan && id !== orphan.id) return finishPicking(imageOf(id));
    if (id !== tree.selected) put(panel, loading()); // so that no button is left that acts on the last one
    chosen = id;
    history.replaceState(history.state, "", groupUrl(story.id, id));
    tree.select(id);
    if (!orphan) put(prompt);
    return showVersion();
  }

  function pickParent(image) {
    orphan = image;
    const cancel = html("button.quiet", { onclick: () => finishPicking() }, "Cancel");
    put(prompt, html("p", {}, html("b", {}, "Now choose its parent in the tree. "), cancel));
    prompt.scrollIntoView({ block: "nearest" });
  }

  function finishPicking(parent) {
    if (parent) setParent(orphan, parent);
    orphan = null;
    put(prompt);
  }

  function listSightings(image) {
    past.sightings.narrow({ image: image.id });
    past.sightings.element.focus();
  }

  async function showVersion() {
    const id = tree.selected;
    const details = await page.get(`monitor/images/${id}`).catch((error) => error);
    if (id !== tree.selected) return;
    if (details instanceof Error) {
      put(panel, html("p.muted", {}, sentence(details.message)));
      if (details.mayPass) setTimeout(() => page.signal.aborted || showVersion(), 3000);
      return;
    }
    const image = { ...imageOf(id), ...details };
    const on = { pickParent: () => pickParent(image), listSightings: () => listSightings(image) };
    redraw(panel, versionPanel(image, story, tree.branchOf(id), on));
  }

  async function explainAbsence(id) {
    const image = await page.get(`images/${id}`).catch(() => null);
    const words = image?.group_id
      ? ["is now in another group. ", html("a", { href: groupUrl(image.group_id, id) }, "Go to it")]
      : "is no longer held.";
    if (id === chosen && image?.group_id !== story.id)
      redraw(prompt, html("p", {}, html("b", {}, "Another version is shown. "), "The one that was chosen ", words));
  }

  async function reload() {
    story = await page.get(`monitor/groups/${page.id}`);
    if (chosen && !imageOf(chosen)) explainAbsence(chosen);
    else if (!orphan) put(prompt);
    const selected = imageOf(chosen) ?? imageOf(story.cleanest);
    if (selected.id !== tree.selected) put(panel, loading());
    redraw(header, headline(story), actions(story, imageOf(story.cleanest), reload));
    redraw(
      known,
      html(
        "div.rulings",
        {},
        story.verdicts.toReversed().map((decision) => verdictCard(decision, undoButton(decision, "Withdraw"))),
      ),
      html("div.findings", {}, graphicFinding(story), returnFinding(story), credentialsFinding(story)),
      keyVersions(story),
    );
    tree.update(story, selected.id);
    showVersion();
    const [linked] = await Promise.all([page.get(`groups/${story.id}/links`), past.update(story)]);
    redraw(links, linkSections(linked, { actions: may("correct") ? linkActions : null }));
  }

  /** A link to a version of this group selects it, rather than opening the page anew. */
  function followInPlace(event) {
    const id = event.target.closest(`a[href^="${groupUrl(story.id)}?image="]`)?.hash.split("=")[1];
    if (!imageOf(id) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    select(id);
    tree.element.scrollIntoView({ block: "nearest" });
    tree.focus();
  }

  await page.keepCurrent(reload, { group: page.id });
  const body = [header, known, prompt, html("div.workbench", {}, tree.element, panel), links, past.element];
  page.show(titleOf(story).slice(0, 80), html("div", { onclick: followInPlace }, body));
}

const titleOf = (story) => story.claims[0]?.first.text ?? "A picture with no caption";

function headline(story) {
  const others = story.watches.filter((watch) => !watch.is_mine).length;
  const summary = [
    count(story.images.length, "version"),
    `${count(story.sighting_count, "sighting")} at ${count(story.source_count, "source")}`,
    story.earliest && `first seen ${ago(story.earliest.at)}`,
    others > 0 && `${others} other ${others === 1 ? "watch" : "watches"} on it`,
  ];
  return html(
    "div",
    {},
    html("h1", { dir: "auto" }, titleOf(story)),
    html("p.lead", {}, summary.filter(Boolean).join(" · ")),
  );
}

function actions(story, cleanest, reload) {
  const mine = story.watches.find((watch) => watch.is_mine);
  async function toggleWatch() {
    if (mine) await request(`watches/${mine.image_id}`, { method: "DELETE", query: { watch: mine.key } });
    else await request(`watches/${cleanest.id}`, { method: "PUT" });
    await reload();
  }
  async function takeAllDown() {
    if (await takeDown({ group_id: story.id }, story.images)) location.hash = "#/";
  }
  const button = (label, onclick, look = "button") => html(look, { onclick, "data-key": label }, label);
  const exports = Object.entries({ html: "Export report", json: "JSON", csv: "CSV" }).map(([format, label]) =>
    html("a", { href: `v1/groups/${story.id}/export.${format}`, download: true, "data-key": format }, label),
  );
  const rare = [
    button("Join another picture", () => join(story.id, cleanest)),
    !story.graphic && button("Mark as graphic", () => markGraphic(story.id, cleanest)),
    button("Take the picture down", takeAllDown),
  ];
  return html(
    "div.controls",
    {},
    html("div.segments", { role: "group", "aria-label": "Export" }, exports),
    may("publish") &&
      html("button", { onclick: once(toggleWatch), "data-key": "watch" }, mine ? "Stop watching" : "Watch"),
    may("correct") && [
      html("button", { popovertarget: "rare", "data-key": "more" }, "More…"),
      html(
        "div.menu",
        { id: "rare", popover: true, onclick: ({ currentTarget }) => currentTarget.hidePopover() },
        rare,
      ),
      button("Give a verdict", () => judge({ group_id: story.id }, cleanest), "button.primary"),
    ],
  );
}
