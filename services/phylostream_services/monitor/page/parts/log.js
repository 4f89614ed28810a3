// Who decided what about a picture, when and why.

import { groupUrl } from "../api.js";
import { html } from "../dom.js";
import { count, isoMoment } from "../format.js";
import { may } from "../session.js";
import { undo } from "./deciding.js";
import { actorOf, VERDICTS } from "./verdicts.js";

const FINAL = ["undo", "remove_sighting"];

const about = ({ caption, image_id: image }) => (caption ? "a caption" : image ? "a version" : "the picture");
const WORDS = {
  parent: () => "set a version's parent",
  root: () => "set the root",
  join: () => "joined another picture to this one",
  detach: ({ image_ids: ids }) => `detached ${ids ? count(ids.length, "version") : "versions"}`,
  confirm_donor: () => "confirmed a source of a composite",
  reject_donor: () => "rejected a source of a composite",
  verdict: (decision) => `gave the verdict “${VERDICTS[decision.verdict]}” on ${about(decision)}`,
  note: (decision) => `left a note on ${about(decision)}`,
  graphic: () => "marked the picture as graphic",
  takedown: (decision) => `took down ${about(decision)}`,
  remove_sighting: () => "removed a sighting",
  undo: ({ undoes }) => `undid decision ${undoes}`,
};

const describe = (decision) => `${actorOf(decision)} ${WORDS[decision.kind]?.(decision) ?? decision.kind}.`;

export function undoButton(decision, label = "Undo") {
  if (!may("correct") || decision.undone_by || FINAL.includes(decision.kind)) return null;
  const onclick = () => undo(decision, describe(decision));
  return html("button.quiet", { onclick, "data-key": `${label} ${decision.id}` }, label);
}

export function logEntry(decision, story) {
  const isHere = story.images.some((image) => image.id === decision.image_id);
  const elsewhere = decision.kind === "detach" && !decision.undone_by && [decision.group_id, decision.other_group_id];
  return html(
    decision.undone_by ? "li.undone" : "li",
    {},
    html("p", {}, html("span.muted", {}, `${decision.id}. `), describe(decision)),
    decision.reason && html("p.note", { dir: "auto" }, decision.reason),
    html(
      "p.byline",
      {},
      html("span.muted", {}, decision.time ? isoMoment(decision.time) : "Before decisions were logged"),
      decision.undone_by && html("span.badge", {}, "Undone"),
      isHere && html("a", { href: groupUrl(story.id, decision.image_id) }, "Show that version"),
      elsewhere &&
        html("a", { href: groupUrl(elsewhere.find((id) => id !== story.id) ?? story.id) }, "The other group"),
      undoButton(decision, decision.kind === "takedown" ? "Lift the ban" : "Undo"),
    ),
  );
}
