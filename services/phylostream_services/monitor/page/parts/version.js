// The panel about the version that is selected in the tree.

import { edgeUrl } from "../api.js";
import { html } from "../dom.js";
import { count, dimensions, fileSize, percent, sentence, SURE } from "../format.js";
import { may } from "../session.js";
import { fileClaims } from "./claims.js";
import { marked } from "./comparison.js";
import { detach, judge, setRoot, takeDown } from "./deciding.js";
import { byline, confidence } from "./pieces.js";
import { verdictBadge } from "./verdicts.js";

/** `branch` has this version and all that are shown under it. `on` has the view's `pickParent` and `listSightings`. */
export function versionPanel(image, story, branch, on) {
  const action = (label, onclick) => html("button.quiet", { onclick, "data-key": label }, label);
  const hasCompany = story.images.length > 1;
  const others = image.sighting_count - image.sightings.length;
  return [
    html("div.preview", {}, marked(image, image.doctored ?? [], "The selected version")),
    html(
      "p",
      {},
      image.verdicts
        .filter((each) => each.image_id)
        .map((each) => verdictBadge(each, { bare: each.image_id === image.id })),
      image.doctored && html("span.badge.accent", {}, "May be doctored"),
      image.code && html("span.badge.doubtful", { title: image.reason }, "Its file cannot be read"),
    ),
    lineage(image),
    hasCompany &&
      image.id !== story.cleanest &&
      image.parent !== story.cleanest &&
      html(
        "a",
        { href: edgeUrl(image.id, story.cleanest), "data-key": "cleanest" },
        "Compare with the cleanest version",
      ),
    html("h3", {}, image.sighting_count > 1 ? count(image.sighting_count, "sighting") : "Seen at"),
    image.sightings.length ? image.sightings.map(byline) : html("p.muted", {}, "Its sightings were removed or hidden."),
    others > 0 && html("p", {}, action(`List all ${image.sighting_count.toLocaleString()}`, on.listSightings)),
    html("h3", {}, "File"),
    html(
      "p.byline",
      {},
      `${image.format}, ${dimensions(image)}, ${fileSize(image.length)}`,
      html("a", { href: `v1/images/${image.id}/file`, download: true, "data-key": "file" }, "Download untouched"),
    ),
    fileClaims(image),
    may("correct") &&
      html(
        "footer",
        {},
        action("Judge this version", () => judge({ image_id: image.id }, image)),
        hasCompany && [
          action("Set its parent", on.pickParent),
          image.pinned !== image.id && action("Make it the root", () => setRoot(image)),
          action("Detach", () => detach([image])),
          branch.length > 1 &&
            branch.length < story.images.length &&
            action(`Detach with its ${count(branch.length - 1, "descendant")}`, () => detach(branch)),
        ],
        action("Take it down", () => takeDown({ image_id: image.id }, [image])),
      ),
  ];
}

function lineage(image) {
  const decided = image.decided && html("span.badge.decided", {}, "Set by a person");
  const compare = (label) => html("a", { href: edgeUrl(image.id), "data-key": "edge" }, label);
  if (image.stray)
    return [
      html("h2", {}, "Its parent was probably not seen"),
      html("p.muted", {}, `${percent(image.no_ancestor_held)} likely to descend from none of the versions held.`),
      image.sentence && html("p", {}, `Beside its nearest relative: ${image.sentence}.`),
      compare("Compare with its nearest relative"),
    ];
  if (image.parent)
    return [
      html("h2", {}, sentence(image.sentence ?? "its edits could not be measured")),
      html(
        "p.byline",
        {},
        decided || confidence(image.confidence),
        compare(image.confidence < SURE ? "Compare with its likeliest parent" : "Compare with its parent"),
      ),
    ];
  if (image.confidence == null)
    return [html("h2", {}, "Only copy held"), html("p.muted", {}, "Other versions will appear here as they are seen.")];
  const isSure = image.confidence >= SURE;
  return [
    html("h2", {}, decided ? "The root" : isSure ? "Least-edited copy held" : "No parent of it was found"),
    html(
      "p",
      {},
      decided || [confidence(image.confidence), html("span.muted", {}, "to be the ancestor of all the others. ")],
      html("span.muted", {}, "The original may never have been seen."),
    ),
  ];
}
