// One step of a tree: a version beside its parent, or beside another candidate.

import { edgeUrl, groupUrl } from "../api.js";
import { html } from "../dom.js";
import { dimensions, percent, sentence, SURE } from "../format.js";
import { outlined, slider } from "../parts/comparison.js";
import { setParent } from "../parts/deciding.js";
import { heading, notice } from "../parts/feedback.js";
import { byline, confidence, nameOf, thumbnail } from "../parts/pieces.js";
import { may } from "../session.js";

export async function edge(page) {
  const step = await page.get(`monitor/edges/${page.id}`, { parent: page.query.parent });
  const { child, parent } = step;
  const back = html("a.button", { href: groupUrl(child.group_id, child.id) }, "Back to the tree");
  if (!parent) return page.show("No parent", notice("No parent", "No parent of this version was found.", back));

  const isParent = parent.id === child.parent && !child.stray;
  const isSure = isParent && child.confidence >= SURE;
  const sides = isSure ? ["Parent", "Copy"] : ["The other", "This version"];
  const title = sentence(step.sentence ?? "these two could not be compared");
  const lead = isParent
    ? child.decided
      ? "A person set this parent."
      : [confidence(child.confidence), "to be its parent, judging by the pixels."]
    : "How this version differs from the other. That does not say which of them came first.";
  const pictures = outlined(step, step.edits);
  const adopt = async () => (await setParent(child, parent)) && (location.hash = groupUrl(child.group_id, child.id));
  const correction =
    may("correct") && !(isParent && child.decided) && html("button", { onclick: adopt }, "Set the other as its parent");
  const side = (role, image, picture) =>
    html(
      "figure.panel",
      {},
      picture,
      html(
        "figcaption",
        {},
        html("h3", {}, `${role} · ${image.format}, ${dimensions(image)}`),
        image.first && byline(image.first),
      ),
    );
  const candidate = (option) =>
    html(
      "li",
      {},
      html(
        "a",
        {
          href: edgeUrl(child.id, option.id),
          "aria-current": option.id === parent.id && "true",
          "data-key": option.id,
        },
        thumbnail(option.id),
        html(
          "span.words",
          {},
          html("b", {}, nameOf(option)),
          html(
            "span.muted",
            {},
            option.id === child.parent && !child.stray ? "Shown as its parent" : dimensions(option),
          ),
        ),
        html("b", {}, percent(option.probability, Math.floor)),
      ),
    );
  const candidates = html(
    "aside.panel",
    {},
    html("h2", {}, "Likeliest parents"),
    html("ol.candidates", {}, step.candidates.map(candidate)),
    html("p.muted", {}, "The true parent may be a copy that was never seen."),
  );
  page.show(
    title,
    heading(title, lead, correction, back),
    html("div.workbench", {}, slider(step, step.edits, sides), candidates),
    html("div.pair", {}, side(sides[0], parent, pictures.parent), side(sides[1], child, pictures.child)),
  );
}
