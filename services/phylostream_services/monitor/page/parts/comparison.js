// Two versions in register, with the crop and the altered regions outlined.

import { thumbnailUrl } from "../api.js";
import { html, svg } from "../dom.js";

const picture = ({ id, width, height }) =>
  svg("image", { href: thumbnailUrl(id, "large"), width, height, preserveAspectRatio: "none" });

const outline = (kind, box) => svg("rect", { class: `outline ${kind}`, ...box });

const cropOutline = (edits) => edits?.crop && outline("crop", edits.crop);
const regionOutlines = (edits) =>
  [...(edits?.added ?? []), ...(edits?.altered ?? [])].map((box) => outline("altered", box));

/** The map from the parent's pixels to the child's. SVG counts from a pixel's corner, and the alignment from its centre. */
function toChild([[a, c, e], [b, d, f]]) {
  return new DOMMatrix()
    .translate(0.5, 0.5)
    .multiply(new DOMMatrix([a, b, c, d, e, f]))
    .translate(-0.5, -0.5);
}

/** Each version as it was published. */
export function outlined({ parent, child }, edits) {
  const draw = (image, label, outlines) =>
    svg(
      "svg",
      { viewBox: `0 0 ${image.width} ${image.height}`, role: "img", "aria-label": label },
      picture(image),
      outlines,
    );
  return {
    parent: draw(parent, "The parent", cropOutline(edits)),
    child: draw(child, "The copy", regionOutlines(edits)),
  };
}

/** The child laid over its parent, in the parent's frame, with a divider to drag. */
export function slider({ parent, child, alignment }, edits) {
  const transform = toChild(alignment).inverse();
  const corners = [
    [0, 0],
    [child.width, 0],
    [0, child.height],
    [child.width, child.height],
  ];
  const points = [
    { x: 0, y: 0 },
    { x: parent.width, y: parent.height },
    ...corners.map(([x, y]) => transform.transformPoint({ x, y })),
  ];
  const [xs, ys] = [points.map((point) => point.x), points.map((point) => point.y)];
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) - left, Math.max(...ys) - top];
  const layer = (name, ...content) =>
    svg("svg", { class: name, viewBox: `${left} ${top} ${width} ${height}`, "aria-hidden": "true" }, content);

  const range = html("input", {
    type: "range",
    min: 0,
    max: 100,
    value: 50,
    "aria-label": "Divider between the parent and the copy",
  });
  const stage = html(
    "div.stage",
    {},
    layer("before", picture(parent)),
    layer("after", svg("g", { transform }, picture(child))),
    layer("outlines", cropOutline(edits), svg("g", { transform }, regionOutlines(edits))),
    html("span.side", {}, "Parent"),
    html("span.side.right", {}, "Copy"),
    range,
    html("div.divider"),
  );
  stage.style.setProperty("--aspect", width / height);
  range.oninput = () => stage.style.setProperty("--split", `${range.value}%`);

  const toggle = html("input", {
    type: "checkbox",
    checked: true,
    onchange: () => stage.classList.toggle("bare", !toggle.checked),
  });
  const keys = [
    edits?.crop && html("span.key.crop", {}, "Kept by the crop"),
    regionOutlines(edits).length && html("span.key.altered", {}, "Added or altered"),
  ];
  const hint = html("span", {}, "Drag the divider. The copy is put back in its parent's frame.");
  const footer = html(
    "footer",
    {},
    html("div.legend", {}, hint, keys),
    keys.some(Boolean) && html("label", {}, toggle, " Outlines"),
  );
  return html("section.comparison.panel", {}, html("div.backdrop", {}, stage), footer);
}
