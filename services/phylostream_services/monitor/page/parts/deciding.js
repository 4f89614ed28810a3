// The dialogs in which a person corrects the machine or gives a verdict. Each ends with a way to undo it.

import { groupUrl, request } from "../api.js";
import { html } from "../dom.js";
import { count } from "../format.js";
import { ask, choice, field, reasonField } from "./dialog.js";
import { once, toast } from "./feedback.js";
import { nameOf, thumbnail } from "./pieces.js";
import { VERDICTS } from "./verdicts.js";

const MOST_SHOWN = 6; // pictures in a dialog

function exhibits(images, labels = []) {
  const exhibit = (image, index) =>
    html("figure", {}, thumbnail(image.id, "medium"), html("figcaption", {}, labels[index], " ", nameOf(image)));
  const more = images.length > MOST_SHOWN && html("span.muted", {}, `and ${images.length - MOST_SHOWN} more`);
  return html("div.exhibits", {}, images.slice(0, MOST_SHOWN).map(exhibit), more);
}

async function decide(proposal, { title, body, verb, done, grave }) {
  const act = (typed) => request("decisions", { method: "POST", json: proposal(typed) });
  const made = await ask({ title, body, verb, act, grave });
  if (made) toast(done(made), " ", !grave && html("button.quiet", { onclick: once(() => undoNow(made)) }, "Undo"));
  return made;
}

const fixed = (fields) => (typed) => ({ ...typed, ...fields });

async function undoNow({ id }) {
  await request(`decisions/${id}`, { method: "DELETE" });
  toast("Undone.");
}

export async function undo(decision, description) {
  const act = (query) => request(`decisions/${decision.id}`, { method: "DELETE", query });
  const body = [html("p", {}, description), reasonField()];
  if (await ask({ title: "Undo this decision?", body, verb: "Undo", act })) toast("Undone.");
}

/** `subject` has a `group_id` or an `image_id`, and perhaps a `caption`. `shown` is a version that stands for it. */
export function judge(subject, shown) {
  const about = subject.caption ? "this caption" : subject.image_id ? "this version" : "this picture";
  return decide((typed) => ({ ...typed, ...subject, kind: typed.verdict ? "verdict" : "note" }), {
    title: `A verdict or a note on ${about}`,
    body: [
      subject.caption ? html("p.caption", { dir: "auto" }, subject.caption) : exhibits([shown]),
      field("Verdict", choice("verdict", { "": "None: only a note", ...VERDICTS })),
      field("What was found", html("textarea", { name: "note", rows: 3, maxlength: 2000, dir: "auto" })),
      field("The published check", html("input", { name: "url", type: "url", placeholder: "https://…" })),
    ],
    verb: "Record",
    done: () => "Recorded.",
  });
}

export function setParent(image, parent) {
  return decide(fixed({ kind: "parent", image_id: image.id, parent_id: parent.id }), {
    title: "Set this version's parent?",
    body: [exhibits([parent, image], ["Parent:", "Copy:"]), reasonField()],
    verb: "Set the parent",
    done: () => "The parent is set.",
  });
}

export function setRoot(image) {
  return decide(fixed({ kind: "root", image_id: image.id }), {
    title: "Make this version the root?",
    body: [
      exhibits([image]),
      html("p", {}, "The others are arranged under it, now and as more arrive."),
      reasonField(),
    ],
    verb: "Make it the root",
    done: () => "The root is set.",
  });
}

export function detach(images) {
  const versions = count(images.length, "version");
  return decide(fixed({ kind: "detach", image_ids: images.map((image) => image.id) }), {
    title: "Detach from this group?",
    body: [exhibits(images), html("p", {}, `This moves ${versions} to a new group, which stays apart.`), reasonField()],
    verb: "Detach",
    done: (made) => [
      `Detached ${versions}. `,
      html("a", { href: groupUrl(made.other_group_id) }, "Open the new group"),
    ],
  });
}

export async function join(groupId, shown) {
  async function lookUp({ address }) {
    const id = address?.match(/[0-9a-f]{64}/i)?.[0];
    if (!id) throw new Error("paste the address of the other picture's page.");
    return request(`monitor/groups/${id}`);
  }
  const address = field("The address of its page in this monitor", html("input", { name: "address", required: true }));
  const other = await ask({ title: "Join another picture to this one", body: address, verb: "Find it", act: lookUp });
  if (!other) return;
  const theirs = other.images.find((image) => image.id === other.cleanest);
  await decide(fixed({ kind: "join", group_id: groupId, other_group_id: other.id }), {
    title: "Are these one picture?",
    body: [
      exhibits([shown, theirs], ["This:", "The other:"]),
      html("p", {}, `Its ${count(other.images.length, "version")} will join this tree.`),
      reasonField(),
    ],
    verb: "Join",
    done: () => "Joined.",
  });
}

export function linkActions({ composite, donor, confirmed }) {
  const ends = [composite, donor].map((end) => ({ ...end, first: end.earliest }));
  const button = (label, isConfirmed) =>
    html("button.quiet", { onclick: () => judgeDonor(...ends, isConfirmed), "data-key": label + donor.id }, label);
  return [!confirmed && button("Confirm", true), button("Reject", false)];
}

function judgeDonor(image, donor, confirmed) {
  return decide(fixed({ kind: confirmed ? "confirm_donor" : "reject_donor", image_id: image.id, donor_id: donor.id }), {
    title: confirmed ? "Confirm that it was made from this?" : "Reject that it was made from this?",
    body: [exhibits([donor, image], ["Source:", "Composite:"]), reasonField()],
    verb: confirmed ? "Confirm" : "Reject",
    done: () => (confirmed ? "Confirmed." : "Rejected."),
  });
}

export function markGraphic(groupId, shown) {
  return decide(fixed({ kind: "graphic", group_id: groupId }), {
    title: "Mark this picture as graphic?",
    body: [
      exhibits([shown]),
      html("p", {}, "Every version is blurred for everyone, until it is clicked."),
      reasonField(),
    ],
    verb: "Mark as graphic",
    done: () => "Marked as graphic.",
  });
}

/** `subject` has a `group_id` or an `image_id`. */
export function takeDown(subject, images) {
  const versions = count(images.length, "version");
  const warning = `This erases ${versions}, with every file and sighting, and bans those files. Nothing brings them back.`;
  return decide(fixed({ kind: "takedown", ...subject }), {
    title: subject.group_id ? "Take the whole picture down?" : "Take this version down?",
    body: [exhibits(images), html("p", {}, warning), reasonField()],
    verb: "Take down",
    done: () => `Took down ${versions}.`,
    grave: true,
  });
}
