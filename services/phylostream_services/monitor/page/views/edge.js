// One step of a tree: a version beside its parent, or beside another candidate.

import { edgeUrl, groupUrl } from "../api.js";
import { html } from "../dom.js";
import { dimensions, percent, sentence, sourceOf } from "../format.js";
import { outlined, slider } from "../parts/comparison.js";
import { heading, notice } from "../parts/feedback.js";
import { byline, confidence, thumbnail } from "../parts/pieces.js";

export async function edge(page) {
  const step = await page.get(`monitor/edges/${page.id}`, { parent: page.query.parent });
  const { child, parent } = step;
  const back = html("a.button", { href: groupUrl(child.group_id, child.id) }, "Back to the tree");
  if (!parent) return page.show("No parent", notice("No parent", "This is the least-edited copy held.", back));

  const inferred = parent.id === child.parent;
  const title = inferred
    ? sentence(child.edits?.summary ?? "derived from its parent")
    : "Compared with another candidate";
  const lead = inferred
    ? [confidence(child.confidence), "to be its parent, judging by the pixels."]
    : "This is not the likeliest parent, so no edits are listed for it.";
  const pictures = outlined(step, inferred ? child.edits : null);
  const side = (role, image, picture) =>
    html(
      "figure.panel",
      {},
      picture,
      html(
        "figcaption",
        {},
        html("h3", {}, `${role} · ${image.format}, ${dimensions(image)}`),
        image.earliest && byline(image.earliest),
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
          html("b", {}, sourceOf(option.earliest)),
          html("span.muted", {}, option.id === child.parent ? "Inferred parent" : dimensions(option)),
        ),
        html("b", {}, percent(option.probability)),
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
    heading(title, lead, back),
    html("div.workbench", {}, slider(step, inferred ? child.edits : null), candidates),
    html(
      "div.pair",
      {},
      side(inferred ? "Parent" : "Candidate", parent, pictures.parent),
      side("Copy", child, pictures.child),
    ),
  );
}
