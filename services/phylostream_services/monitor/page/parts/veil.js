// The monitor blurs the thumbnails of a graphic picture, until someone asks to see it.

import { revealed } from "../api.js";
import { html } from "../dom.js";

function reveal(ids) {
  for (const id of ids) revealed.add(id);
  for (const name of ["src", "href"])
    for (const image of document.querySelectorAll(`[${name}*='veiled=true']`)) {
      const address = image.getAttribute(name);
      if (revealed.has(address.match(/[0-9a-f]{64}/)[0])) image.setAttribute(name, address.replace("&veiled=true", ""));
    }
  document.querySelector(".veil")?.remove();
}

/** For a group's findings. A click on the picture itself does the same as the button. */
export function graphicFinding({ graphic, images }) {
  const ids = images.map((image) => image.id);
  if (!graphic || ids.every((id) => revealed.has(id))) return null;
  return html(
    "p.veil",
    {},
    html("b", {}, "This picture is labelled adult or graphic. "),
    html("button.quiet", { onclick: () => reveal(ids), "data-key": "reveal" }, "Show it"),
  );
}

addEventListener("click", ({ target }) => {
  if (target.matches?.(".preview svg *")) document.querySelector(".veil button")?.click();
});
