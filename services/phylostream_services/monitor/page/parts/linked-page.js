// The answer to checking a link: the page, and each of its pictures.

import { html, outward, put } from "../dom.js";
import { count, day } from "../format.js";

/** `describe` draws the answer for one picture. The lead picture's is shown first. */
export function linkedPage({ url, title, outlet, published_at: date, pictures, unavailable }, describe) {
  const answer = html("div");
  const choices = pictures.map((picture, index) =>
    html(
      "button",
      { onclick: () => choose(index) },
      html("img.thumbnail", { src: `data:image/jpeg;base64,${picture.preview}`, alt: `Picture ${index + 1}` }),
      html(picture.group ? "span.badge.accent" : "span.badge", {}, picture.group ? "Seen before" : "No match"),
    ),
  );
  function choose(chosen) {
    for (const [index, choice] of choices.entries()) choice.ariaPressed = String(index === chosen);
    put(answer, describe(pictures[chosen]));
  }
  choose(0);
  const about = [date && day(date), count(pictures.length, "picture")].filter(Boolean).join(" · ");
  return [
    html(
      "section.tile.panel.linked",
      {},
      html("h2", { dir: "auto" }, title || "A page with no title"),
      html("p.byline", {}, outward(url, outlet), html("span.muted", {}, about)),
      unavailable.length > 0 &&
        html("p.problem", {}, `${count(unavailable.length, "other")} could not be had just now.`),
      html("div.choices", { role: "group", "aria-label": "The page's pictures" }, choices),
    ),
    answer,
  ];
}
