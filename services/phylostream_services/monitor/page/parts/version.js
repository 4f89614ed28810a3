// The panel about the version that is selected in the tree.

import { edgeUrl, request } from "../api.js";
import { html } from "../dom.js";
import { count, dimensions, fileSize, sentence } from "../format.js";
import { fileClaims } from "./claims.js";
import { attempt, confirmed, toast } from "./feedback.js";
import { byline, confidence, thumbnail } from "./pieces.js";

/** `branch` has the ids of this version and of all that derive from it. */
export function versionPanel(image, branch, groupSize) {
  const detaching = (ids, label) =>
    html("button.quiet", { onclick: () => detach(image, ids), "data-key": label }, label);
  return [
    html("div.preview", {}, thumbnail(image.id, "medium", "The selected version")),
    lineage(image),
    html("h3", {}, image.sighting_count > 1 ? `First of ${count(image.sighting_count, "sighting")}` : "Seen at"),
    image.earliest ? byline(image.earliest) : html("p.muted", {}, "Its sightings were removed or hidden."),
    html("h3", {}, "File"),
    html(
      "p.byline",
      {},
      `${image.format}, ${dimensions(image)}, ${fileSize(image.length)}`,
      html("a", { href: `v1/images/${image.id}/file`, download: true, "data-key": "file" }, "Download untouched"),
    ),
    fileClaims(image),
    groupSize > 1 &&
      html(
        "footer",
        {},
        html("span.muted", {}, "A different picture?"),
        detaching([image.id], "Detach"),
        image.parent &&
          branch.length > 1 &&
          detaching(branch, `Detach with its ${count(branch.length - 1, "descendant")}`),
      ),
  ];
}

function lineage(image) {
  if (image.parent) {
    return [
      html("h2", {}, sentence(image.edits?.summary ?? "derived from its parent")),
      html(
        "p.byline",
        {},
        confidence(image.confidence),
        html("a", { href: edgeUrl(image.id), "data-key": "edge" }, "Compare with its parent"),
      ),
    ];
  }
  if (image.confidence == null)
    return [html("h2", {}, "Only copy held"), html("p.muted", {}, "Other versions will appear here as they are seen.")];
  return [
    html("h2", {}, "Least-edited copy held"),
    html(
      "p",
      {},
      confidence(image.confidence),
      html("span.muted", {}, "to be the ancestor of all the others. The original may never have been seen."),
    ),
  ];
}

async function detach(image, ids) {
  const text = `This moves ${count(ids.length, "version")} to a group of their own, for good. Both trees are rebuilt, and subscribers are told.`;
  if (!(await confirmed("Detach from this group?", text, "Detach"))) return;
  await attempt(async () => {
    await request(`groups/${image.group_id}/detach`, { method: "POST", json: { image_ids: ids } });
    toast(`Detached ${count(ids.length, "version")}.`);
  });
}
