// Two versions in register, with the crop and the altered regions outlined.

import { thumbnailUrl } from "../api.js";
import { html, svg } from "../dom.js";

const picture = ({ id, width, height }, size = "large") =>
  svg("image", { href: thumbnailUrl(id, size), width, height, preserveAspectRatio: "none" });

const outline = (kind, { x, y, width, height }) => svg("rect", { class: `outline ${kind}`, x, y, width, height });

const drawing = (image, label, ...content) =>
  svg("svg", { viewBox: `0 0 ${image.width} ${image.height}`, role: "img", "aria-label": label }, content);

/** A version with boxes drawn on it. */
export function marked(image, boxes, label) {
  const outlines = boxes.map((box) => outline("altered", box));
  return drawing(image, label, picture(image, "medium"), outlines);
}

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
  return {
    parent: drawing(parent, "The parent", picture(parent), cropOutline(edits)),
    child: drawing(child, "The copy", picture(child), regionOutlines(edits)),
  };
}

/** The child laid over its parent, with a divider to drag. Of a mirrored pair it is the parent that is turned round. */
export function slider({ parent, child, alignment }, edits, sides) {
  const toParent = toChild(alignment).inverse();
  const isMirrored = toParent.a * toParent.d < toParent.b * toParent.c;
  const turn = isMirrored ? new DOMMatrix([-1, 0, 0, 1, parent.width, 0]) : new DOMMatrix();
  const transform = turn.multiply(toParent);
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
    "aria-label": "Divider between the two versions",
  });
  const stage = html(
    "div.stage",
    {},
    layer("before", svg("g", { transform: turn }, picture(parent))),
    layer("after", svg("g", { transform }, picture(child))),
    layer(
      "outlines",
      svg("g", { transform: turn }, cropOutline(edits)),
      svg("g", { transform }, regionOutlines(edits)),
    ),
    html("span.side", {}, sides[0] + (isMirrored ? ", mirrored here" : "")),
    html("span.side.right", {}, sides[1]),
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
  const hint = html("span", {}, "Drag the divider. The two are laid exactly over each other.");
  const footer = html(
    "footer",
    {},
    html("div.legend", {}, hint, keys),
    keys.some(Boolean) && html("label", {}, toggle, " Outlines"),
  );
  return html("section.comparison.panel", {}, html("div.backdrop", {}, stage), footer);
}
