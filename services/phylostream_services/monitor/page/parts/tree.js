// A group's tree. Cards outlive updates, so that they glide to their new places and keep the keyboard's focus.

import { html, put, svg } from "../dom.js";
import { count, dimensions, percent, sentence, sourceOf, SURE } from "../format.js";
import { Camera } from "./camera.js";
import { arrange, CARD, choose, link, nextPage } from "./layout.js";
import { thumbnail } from "./pieces.js";

const ZOOM_STEP = 1.3;
const STEM = 12; // from a card to the trunk of its children
const FEW = 20; // new cards that are still worth drawing the eye to

export class Tree {
  #elements = new Map();
  #pinned = new Set();
  #everything = false;
  #edges = svg("svg", { class: "edges", "aria-hidden": "true" });
  #world = html("div.world", {}, this.#edges);
  #frame = html("div.frame", { role: "tree", "aria-label": "Versions", tabindex: -1 }, this.#world);
  #camera = new Camera(this.#frame, this.#world);
  #unfold = html("button", { onclick: () => this.#toggleEverything() });
  #cards = [];

  constructor(onSelect) {
    this.onSelect = onSelect;
    const tool = (label, name, onclick) => html("button", { onclick, "aria-label": name, title: name }, label);
    const tools = [
      this.#unfold,
      tool("−", "Zoom out", () => this.#camera.zoom(1 / ZOOM_STEP)),
      tool("+", "Zoom in", () => this.#camera.zoom(ZOOM_STEP)),
      tool("Fit", "Fit the tree", () => this.#fitWhole()),
    ];
    const legend = [html("span.key", {}, "Likely parent"), html("span.key.doubtful", {}, "Uncertain")];
    const bar = html("footer", {}, html("div.legend", {}, legend), html("div.controls", {}, tools));
    this.element = html("section.tree.panel", {}, this.#frame, bar);
    this.#frame.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#follow()).observe(this.#frame);
  }

  /** `firstSightings` maps an image's id to where it was first seen. */
  update(images, firstSightings, selected) {
    Object.assign(this, { nodes: link(images), firstSightings, selected });
    this.#pinned.add(selected);
    this.#draw();
  }

  select(id) {
    const drawn = this.#elements.has(id);
    this.selected = id;
    this.#pinned.add(id);
    if (drawn) this.#markSelected();
    else this.#draw();
    this.#camera.reveal(this.#selectedBox());
  }

  #draw() {
    const before = this.#cards.length && this.#selectedBox();
    const shown = this.#everything ? new Set(this.nodes.values()) : choose(this.nodes, this.#pinned);
    this.#cards = arrange(shown);
    const previous = this.#elements;
    const growing = previous.size > 0 && this.#cards.length - previous.size <= FEW;
    this.#elements = new Map();
    for (const card of this.#cards) {
      const element = previous.get(keyOf(card)) ?? this.#create(growing);
      previous.delete(keyOf(card));
      this.#elements.set(keyOf(card), element);
      this.#fill(element, card);
    }
    for (const element of previous.values()) element.remove();
    put(this.#edges, edgePaths(this.#cards));
    this.#unfold.hidden = shown.size === this.nodes.size && !this.#everything;
    this.#unfold.textContent = this.#everything ? "Main branches" : `Show all ${this.nodes.size.toLocaleString()}`;
    this.#markSelected();
    const after = this.#selectedBox();
    if (before && this.#camera.steered) this.#camera.pan(0, (before.y - after.y) * this.#camera.scale);
    this.#follow();
  }

  #create(arriving) {
    const element = html(arriving ? "button.card.arriving" : "button.card", { role: "treeitem" });
    element.onclick = () => (element.card.node ? this.onSelect(element.card.node.image.id) : this.#open(element.card));
    return this.#world.appendChild(element);
  }

  #fill(element, card) {
    const image = card.node?.image;
    const lines = image
      ? this.#describe(image)
      : [
          `+ ${count(
            card.folded.reduce((sum, node) => sum + node.weight, 0),
            "more version",
          )}`,
        ];
    element.card = card;
    element.style.translate = `${card.x}px ${card.y}px`;
    element.ariaLevel = card.level = (card.parent?.level ?? 0) + 1;
    element.classList.toggle("folded", !image);
    element.classList.toggle("root", !card.parent);
    if (element.title === lines.join("\n")) return;
    element.title = lines.join("\n");
    const [name, detail, flag] = lines;
    const picture = element.querySelector("img") ?? (image && thumbnail(image.id));
    const words = html("span.words", {}, html("b", {}, name), detail && html("span", {}, detail));
    put(element, picture, words, flag && html("span.flag", {}, flag));
  }

  #describe(image) {
    const name = this.firstSightings.has(image.id) ? sourceOf(this.firstSightings.get(image.id)) : dimensions(image);
    if (image.parent)
      return [name, sentence(image.summary ?? ""), image.confidence < SURE ? percent(image.confidence) : ""];
    const flag = image.confidence == null ? "Only copy held" : `Least-edited copy held · ${percent(image.confidence)}`;
    return [name, dimensions(image), flag];
  }

  #markSelected() {
    for (const [key, element] of this.#elements) {
      element.ariaSelected = key === this.selected;
      element.tabIndex = key === this.selected ? 0 : -1;
    }
  }

  #open(card) {
    const ids = nextPage(card.folded).map((node) => node.image.id);
    for (const id of ids) this.#pinned.add(id);
    this.#draw();
    this.#visit(this.#elements.get(ids[0]).card);
  }

  #toggleEverything() {
    this.#everything = !this.#everything;
    this.#pinned = new Set([this.selected]);
    this.#camera.steered = false;
    this.#draw();
  }

  #press(event) {
    const card = event.target.card ?? this.#elements.get(this.selected).card;
    const generation = this.#cards.filter((other) => other.x === card.x);
    const action = {
      ArrowLeft: () => this.#visit(card.parent),
      ArrowRight: () => this.#visit(card.children[0]),
      ArrowUp: () => this.#visit(generation[generation.indexOf(card) - 1]),
      ArrowDown: () => this.#visit(generation[generation.indexOf(card) + 1]),
      Home: () => this.#visit(this.#cards[0]),
      "+": () => this.#camera.zoom(ZOOM_STEP),
      "-": () => this.#camera.zoom(1 / ZOOM_STEP),
      0: () => this.#fitWhole(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  #visit(card) {
    if (!card) return;
    this.#elements.get(keyOf(card)).focus({ preventScroll: true });
    if (card.node) this.onSelect(card.node.image.id);
    else this.#camera.reveal({ ...card, ...CARD });
  }

  #selectedBox() {
    const { x, y } = this.#elements.get(this.selected)?.card ?? this.#cards[0];
    return { x, y, ...CARD };
  }

  #size() {
    const extent = (axis) => this.#cards.reduce((most, card) => Math.max(most, card[axis]), 0);
    return { width: extent("x") + CARD.width, height: extent("y") + CARD.height };
  }

  #follow() {
    if (this.#cards.length && !this.#camera.steered) this.#camera.fit(this.#size(), this.#selectedBox());
  }

  #fitWhole() {
    this.#camera.fit(this.#size(), this.#selectedBox(), { whole: true });
    this.#camera.steered = true;
  }
}

const keyOf = (card) => card.node?.image.id ?? `folded ${card.parent.node.image.id}`;

/** One path for each look of edge. Siblings share a plain trunk, since long dashed lines are very slow to draw. */
function edgePaths(cards) {
  const outlines = { trunk: "", folded: "", doubtful: "", sure: "" };
  const level = (card) => card.y + CARD.height / 2;
  for (const parent of cards.filter((card) => card.children.length)) {
    const { children } = parent;
    const left = parent.x + CARD.width;
    const fork = children.length > 1 ? left + STEM : left;
    outlines.trunk += `M${left} ${level(parent)}H${fork}M${fork} ${level(children[0])}V${level(children.at(-1))}`;
    for (const child of children) {
      const look = !child.node ? "folded" : child.node.image.confidence < SURE ? "doubtful" : "sure";
      outlines[look] += `M${fork} ${level(child)}H${child.x}`;
    }
  }
  return Object.entries(outlines).map(([look, d]) => svg("path", { class: look, d }));
}
