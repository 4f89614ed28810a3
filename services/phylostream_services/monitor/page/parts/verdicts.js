// People's verdicts and notes, wherever a picture is shown.

import { groupUrl } from "../api.js";
import { html, outward } from "../dom.js";
import { isoMoment } from "../format.js";

export const VERDICTS = {
  authentic: "Authentic",
  miscaptioned: "Miscaptioned",
  doctored: "Doctored",
  ai_generated: "AI-generated",
  staged: "Staged",
  satire: "Satire",
  unverified: "Unverified",
};
const TONES = { authentic: "sure", unverified: "doubtful", satire: "doubtful" };

const tone = ({ verdict }) => (verdict ? (TONES[verdict] ?? "accent") : "plain");
const scope = ({ caption, image_id: image }) => (caption ? "a caption" : image ? "a version" : "the picture");

export const actorOf = ({ actor }) => actor ?? "An unnamed user";

/** Named for what it is about, unless that is the whole picture or is plain from where it stands. */
export function verdictBadge(decision, { bare = false } = {}) {
  const about = bare || scope(decision) === "the picture" ? "" : ` (${scope(decision)})`;
  return html(`span.badge.verdict.${tone(decision)}`, {}, (VERDICTS[decision.verdict] ?? decision.verdict) + about);
}

/** One for each kind of verdict, in a list's row. */
export function verdictBadges(verdicts) {
  const kinds = new Map(verdicts.map((each) => [`${each.verdict} ${scope(each)}`, each]));
  return [...kinds.values()].map((each) => verdictBadge(each));
}

/** A verdict or a note in full. */
export function verdictCard(decision, ...actions) {
  const { verdict, caption, image_id: image, note, url } = decision;
  const subject = image ? html("a", { href: groupUrl(decision.group_id, image) }, "a version") : "the picture";
  return html(
    `article.ruling.${tone(decision)}`,
    {},
    html(
      "p",
      {},
      verdict ? verdictBadge(decision, { bare: true }) : html("span.badge", {}, "Note"),
      html("b", {}, "on ", caption ? "the caption" : subject),
      caption && html("q", { dir: "auto" }, caption),
    ),
    note && html("p.note", { dir: "auto" }, note),
    html(
      "p.byline",
      {},
      url && outward(url, "Read the published check"),
      html("span.muted", {}, `${actorOf(decision)}, ${isoMoment(decision.time)}`),
      actions,
    ),
  );
}
