// What a file says of itself. None of it decides the tree.

import { groupUrl } from "../api.js";
import { html } from "../dom.js";
import { count, day, sentence } from "../format.js";
import { facts } from "./pieces.js";

const STATES = {
  valid: ["sure", "Valid", "Unchanged since a trusted signer signed it."],
  untrusted: ["doubtful", "Untrusted signer", "Unchanged since it was signed, but the signer's name is not proven."],
  tampered: ["accent", "Tampered", "The file or its credentials changed after signing, so they prove nothing."],
  remote: ["doubtful", "Kept elsewhere", "The file points to credentials at another address, which are not fetched."],
  unreadable: ["doubtful", "Unreadable", "The credentials are damaged, or of a kind that cannot be checked."],
};
const SOURCE_TYPES = {
  digitalCapture: "A camera",
  trainedAlgorithmicMedia: "Generative AI",
  compositeWithTrainedAlgorithmicMedia: "Edited with generative AI",
  compositeSynthetic: "A composite with generative AI",
};

/** For a version's panel. */
export function fileClaims({ claims, credentials }) {
  const rows = Object.entries(claims ?? {}).map(([name, value]) =>
    name === "source_type" ? ["Made by", SOURCE_TYPES[value] ?? value] : [sentence(name), value],
  );
  return [
    html("h3", {}, "The file claims ", html("span.badge.doubtful", {}, "Unverified")),
    rows.length ? facts(rows) : html("p.muted", {}, "No date or credit in its EXIF, XMP or IPTC."),
    credentials && [
      html("h3", {}, "Content Credentials"),
      html("p", {}, badges(credentials), html("span.muted", {}, STATES[credentials.state][2])),
      facts([
        ["Signer", credentials.signer],
        ["Signed", credentials.signed_at && day(credentials.signed_at)],
        ["Written by", credentials.generator],
        ["Ingredients", credentials.ingredients.join(", ")],
      ]),
    ],
  ];
}

function badges({ state, declares_ai: declaresAi }) {
  const [tone, label] = STATES[state];
  return [html(`span.badge.${tone}`, {}, label), declaresAi && html("span.badge.accent", {}, "Declares AI generation")];
}

/** For a group's findings: that some version carries credentials, which reposting usually strips. */
export function credentialsFinding({ id, images, credentials = {} }) {
  const carriers = Object.entries(credentials);
  const order = Object.keys(STATES);
  carriers.sort(([, one], [, other]) => order.indexOf(one.state) - order.indexOf(other.state));
  if (!carriers.length) return null;
  const [image, best] = carriers[0];
  const subject = carriers.length === 1 ? "One version carries" : `${count(carriers.length, "version")} carry`;
  return html(
    "p",
    {},
    html("b", {}, `${subject} Content Credentials. `),
    badges(best),
    carriers.length < images.length && "The others have none, and the credentials do not vouch for them. ",
    html("a", { href: groupUrl(id, image), "data-key": "credentials" }, "Show that version"),
  );
}
