// Where each card of a tree goes: generations from left to right, and a parent level with the middle of its children.

export const CARD = { width: 216, height: 62 };
const STEP = { x: CARD.width + 44, y: CARD.height + 12 };
const BUDGET = 48; // cards before the smaller branches are folded: more shows more, fewer stays legible
const PAGE = 12; // children that a card shows at first in a folded tree, and that each click adds

/** Link images into nodes by id, each with its `parent`, `children` and `weight` (the size of its branch). */
export function link(images) {
  const nodes = new Map(images.map((image) => [image.id, { image, children: [], weight: 1 }]));
  for (const node of nodes.values()) {
    node.parent = nodes.get(node.image.under);
    node.parent?.children.push(node);
  }
  const order = [...nodes.values()].filter((node) => !node.parent);
  for (const node of order) order.push(...node.children);
  for (const node of order.reverse()) if (node.parent) node.parent.weight += node.weight;
  return nodes;
}

const heaviest = (nodes) => nodes.toSorted((a, b) => b.weight - a.weight);

/** The nodes to draw: the heaviest branches, and the paths to the `opened` ids. */
export function choose(nodes, opened) {
  if (nodes.size <= BUDGET) return new Set(nodes.values());
  const shown = new Set();
  let frontier = [...nodes.values()].filter((node) => !node.parent);
  while (frontier.length && shown.size < BUDGET / 2) {
    const node = frontier.shift();
    shown.add(node);
    frontier = heaviest([...frontier, ...heaviest(node.children).slice(0, PAGE / 2)]);
  }
  for (const id of opened) for (let node = nodes.get(id); node && !shown.has(node); node = node.parent) shown.add(node);
  return shown;
}

/** The next children to unfold. */
export const nextPage = (folded) => heaviest(folded).slice(0, PAGE);

/** Cards with `x` and `y`, parents first. A card has a `node`, or stands for the `folded` children of its parent. */
export function arrange(shown) {
  const cards = [];
  const stack = [...shown].filter((node) => !node.parent).map((node) => ({ node, x: 0 }));
  let rows = 0;
  while (stack.length) {
    const card = stack.pop();
    const children = card.node?.children ?? [];
    const folded = children.filter((child) => !shown.has(child));
    card.children = children.filter((child) => shown.has(child)).map((node) => ({ node }));
    if (folded.length) card.children.push({ folded });
    for (const child of card.children.toReversed())
      stack.push(Object.assign(child, { parent: card, x: card.x + STEP.x }));
    if (!card.children.length) card.y = STEP.y * rows++;
    cards.push(card);
  }
  for (const card of cards.toReversed()) card.y ??= (card.children[0].y + card.children.at(-1).y) / 2;
  return cards;
}
