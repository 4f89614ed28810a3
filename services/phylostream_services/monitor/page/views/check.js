// Check an image: find its group and its place in the tree, without storing it.

import { groupUrl, request } from "../api.js";
import { html, put } from "../dom.js";
import { count, day, sentence, SURE } from "../format.js";
import { heading, loading, notice } from "../parts/feedback.js";
import { linkedPage } from "../parts/linked-page.js";
import { linkSections } from "../parts/links.js";
import { byline, confidence, fileButton, thumbnail } from "../parts/pieces.js";
import { verdictCard } from "../parts/verdicts.js";

export async function check(page) {
  const { signal } = page;
  const result = html("div", { "aria-live": "polite" });
  let latest;

  async function search(options) {
    const ticket = (latest = {});
    put(result, loading("Searching…"));
    const answer = await request("monitor/check", { method: "POST", signal, ...options }).catch((error) => error);
    if (ticket !== latest) return;
    Object.assign(page.memory, { answer: answer instanceof Error ? null : answer, address: address.value });
    if (answer.status === 401) page.fail(answer);
    else
      put(result, page.memory.answer ? shown(answer) : notice("That could not be checked", sentence(answer.message)));
  }
  const byFile = (file) => search({ body: file });
  const byUrl = (url) => search({ json: { page_url: url } });

  function receive(event, transfer) {
    const [file] = transfer.files;
    const text = transfer.getData("text/plain").trim();
    if (!file && !/^https?:\/\//i.test(text)) return;
    event.preventDefault();
    address.value = file ? "" : text;
    if (file) byFile(file);
    else byUrl(text);
  }

  const address = html("input", { type: "url", required: true, placeholder: "https://…", "aria-label": "Image URL" });
  address.value = page.memory.address ?? "";
  put(result, page.memory.answer && shown(page.memory.answer));
  const form = html(
    "form.controls",
    {},
    fileButton("Choose a file", byFile),
    html("span.muted", {}, "or"),
    address,
    html("button", {}, "Check URL"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    byUrl(address.value);
  };
  const zone = html(
    "section.dropzone",
    {},
    html("h2", {}, "Drop or paste an image, or a link to one or to an article"),
    form,
  );
  const dragging = (active) => (event) => {
    event.preventDefault();
    zone.classList.toggle("active", active);
  };
  addEventListener("dragover", dragging(true), { signal });
  addEventListener("dragleave", dragging(false), { signal });
  addEventListener("drop", dragging(false), { signal });
  addEventListener("drop", (event) => receive(event, event.dataTransfer), { signal });
  addEventListener("paste", (event) => receive(event, event.clipboardData), { signal });

  const lead =
    "See whether a picture has been seen before, and where your copy would sit in its tree. It is not stored.";
  page.show("Check an image", heading("Check an image", lead), zone, result);
}

const shown = (answer) => (answer.page ? linkedPage(answer.page, described) : described(answer));

function described(answer) {
  const links = linkSections(answer.links, { preview: `data:image/jpeg;base64,${answer.preview}` });
  if (answer.group) return [found(answer), links];
  const text = "No copy of the whole picture is held, but it has a part in common with others.";
  return links.some(Boolean) ? [notice("Found in part", text), links] : missing(answer.searched);
}

function missing({ images, not_yet_searchable: waiting, first_seen_at: first, last_seen_at: last }) {
  const dates = first ? `, seen from ${day(first)} to ${day(last)}` : "";
  const text = `Searched ${count(images, "image")}${dates}. That does not show that the picture is new: only that no source followed here has carried it.`;
  const caveat = waiting ? ` ${count(waiting, "image")} could not be searched yet, so try again later.` : "";
  return notice("No match", text + caveat);
}

function found({ group, placement, relative, known, preview, verdicts, sentence: edits }) {
  const link = groupUrl(group.id, relative.id);
  const step = (label, picture, ...more) =>
    html("figure", {}, picture, html("figcaption", {}, html("h3", {}, label), more));
  const yours = step("Your image", html("img.thumbnail", { src: `data:image/jpeg;base64,${preview}`, alt: "" }));
  const isSure = Boolean(placement?.parent) && placement.confidence >= SURE;
  const role = known ? "The same file" : isSure ? "Its parent" : "Its nearest relative";
  const theirs = step(
    role,
    html("a", { href: link, "aria-label": role }, thumbnail(relative.id, "medium")),
    relative.first && byline(relative.first),
  );
  const isAncestor = placement?.confidence >= SURE && !placement.parent;
  const change = isAncestor ? "Yours looks less edited than any copy held" : sentence(edits ?? "the same picture");
  const arrow = known
    ? html("div.arrow", {}, html("b", {}, "Identical, byte for byte"))
    : html(
        "div.arrow",
        {},
        html("b", {}, change),
        (placement?.parent || isAncestor) && confidence(placement.confidence),
      );
  const about = html(
    "div",
    {},
    html("h2", {}, "This picture has been seen before"),
    html("p.muted", {}, `${count(group.versions, "version")} held.${group.earliest ? " Its earliest sighting:" : ""}`),
    group.earliest?.text && html("p.caption", { dir: "auto" }, group.earliest.text),
    group.earliest && byline(group.earliest),
  );
  return html(
    "section.match.panel",
    {},
    html("header.heading", {}, about, html("a.button.primary", { href: link }, "Open its tree")),
    verdicts.toReversed().map((decision) => verdictCard(decision)),
    html("div.steps", {}, isAncestor && !known ? [yours, arrow, theirs] : [theirs, arrow, yours]),
  );
}
