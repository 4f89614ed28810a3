// A group's tree. Cards outlive updates, so that they glide to their new places and keep the keyboard's focus.

import { html, put, svg } from "../dom.js";
import { count, dimensions, percent, sentence, SURE } from "../format.js";
import { Camera } from "./camera.js";
import { arrange, CARD, choose, link, nextPage } from "./layout.js";
import { nameOf, thumbnail } from "./pieces.js";

const ZOOM_STEP = 1.3;
const STEM = 12; // from a card to the trunk of its children
const UNSEEN = "unseen"; // what the monitor hangs a version under when it held none of its ancestors
const FEW = 20; // new cards that are still worth drawing the eye to

export class Tree {
  #elements = new Map();
  #memory;
  #edges = svg("svg", { class: "edges", "aria-hidden": "true" });
  #world = html("div.world", {}, this.#edges);
  #frame = html("div.frame", { role: "tree", "aria-label": "Versions", tabindex: -1 }, this.#world);
  #camera = new Camera(this.#frame, this.#world);
  #unfold = html("button", { onclick: () => this.#toggleEverything() });
  #cards = [];

  /** `memory` keeps what is unfolded, for when the user comes back. */
  constructor(onSelect, memory) {
    this.onSelect = onSelect;
    this.#memory = memory.tree ??= { opened: new Set(), everything: false };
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

  update(story, selected) {
    const unseen = story.images.some((image) => image.under === UNSEEN) ? [{ id: UNSEEN }] : [];
    Object.assign(this, { story, nodes: link([...unseen, ...story.images]), selected });
    for (const id of [selected, story.cleanest, story.earliest?.image_id]) this.#memory.opened.add(id);
    this.#draw();
  }

  /** A version and all that are shown under it. */
  branchOf(id) {
    const branch = [this.nodes.get(id)];
    for (const node of branch) branch.push(...node.children);
    return branch.map((node) => node.image);
  }

  focus() {
    this.#elements.get(this.selected).focus({ preventScroll: true });
  }

  select(id) {
    const drawn = this.#elements.has(id);
    this.selected = id;
    this.#memory.opened.add(id);
    if (drawn) this.#markSelected();
    else this.#draw();
    this.#camera.reveal(this.#selectedBox());
  }

  #draw() {
    const before = this.#cards.length && this.#selectedBox();
    const { everything, opened } = this.#memory;
    const shown = everything ? new Set(this.nodes.values()) : choose(this.nodes, opened);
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
    this.#unfold.hidden = shown.size === this.nodes.size && !everything;
    this.#unfold.textContent = everything ? "Main branches" : `Show all ${this.story.images.length.toLocaleString()}`;
    this.#markSelected();
    const after = this.#selectedBox();
    if (before && this.#camera.steered) this.#camera.pan(0, (before.y - after.y) * this.#camera.scale);
    this.#follow();
  }

  #create(arriving) {
    const element = html(arriving ? "button.card.arriving" : "button.card", { role: "treeitem" });
    element.onclick = () => (element.card.node ? this.#visit(element.card) : this.#open(element.card));
    return this.#world.appendChild(element);
  }

  #fill(element, card) {
    const [name, detail, ...flags] = this.#describe(card);
    element.card = card;
    element.style.translate = `${card.x}px ${card.y}px`;
    element.ariaLevel = card.level = (card.parent?.level ?? 0) + 1;
    element.classList.toggle("folded", !isVersion(card));
    element.classList.toggle("unseen", card.node?.image.id === UNSEEN);
    const title = [name, detail, ...flags.map(([, label]) => label)].filter(Boolean).join("\n");
    if (element.title === title) return;
    element.title = title;
    put(
      element,
      element.querySelector("img") ?? (isVersion(card) && thumbnail(card.node.image.id)),
      html("span.words", {}, html("b", {}, name), detail && html("span", {}, detail)),
      html(
        "span.flags",
        {},
        flags.map(([tone, label]) => html(`span.flag.${tone}`, {}, label)),
      ),
    );
  }

  /** A card's name, its detail, and then its flags, each a tone and a label. */
  #describe(card) {
    const weigh = (nodes) => nodes.reduce((sum, node) => sum + node.weight, 0);
    if (!card.node) return [`+ ${count(weigh(card.folded), "more version")}`];
    if (!isVersion(card)) return ["An original that was not seen", "These are probably cousins"];
    const { story } = this;
    const { image } = card.node;
    const hasParent = image.parent && !image.stray;
    const hasCompany = story.images.length > 1;
    const flags = [
      image.decided && ["decided", "Set by a person"],
      hasParent && image.confidence < SURE && ["doubtful", percent(image.confidence)],
      !image.parent && !image.decided && image.confidence >= SURE && ["sure", "Least edited"],
      image.doctored && ["accent", "Doctored?"],
      hasCompany && image.id === story.earliest?.image_id && ["plain", "Earliest"],
      hasCompany && image.id === story.cleanest && ["plain", "Cleanest"],
    ];
    return [nameOf(image), hasParent ? sentence(image.sentence ?? "") : dimensions(image), ...flags.filter(Boolean)];
  }

  #markSelected() {
    for (const [key, element] of this.#elements) {
      element.ariaSelected = key === this.selected;
      element.tabIndex = key === this.selected ? 0 : -1;
    }
  }

  #open(card) {
    const ids = nextPage(card.folded).map((node) => node.image.id);
    for (const id of ids) this.#memory.opened.add(id);
    this.#draw();
    this.#visit(this.#elements.get(ids[0]).card);
  }

  #toggleEverything() {
    Object.assign(this.#memory, { everything: !this.#memory.everything, opened: new Set([this.selected]) });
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
    if (isVersion(card)) this.onSelect(card.node.image.id);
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

const isVersion = (card) => Boolean(card.node) && card.node.image.id !== UNSEEN;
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
      const look =
        !child.node || !isVersion(parent) ? "folded" : child.node.image.confidence < SURE ? "doubtful" : "sure";
      outlines[look] += `M${fork} ${level(child)}H${child.x}`;
    }
  }
  return Object.entries(outlines).map(([look, d]) => svg("path", { class: look, d }));
}
