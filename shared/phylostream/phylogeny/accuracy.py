"""How near a reconstructed tree is to the truth (Dias, Rocha and Goldenstein, 2012, section V).

A tree or a forest is a map from each node to its parent, which is None for a root.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


@dataclass(frozen=True)
class Scores:
    root: float  # the share of the roots found that are true roots
    edges: float  # the share of the true edges that were found
    leaves: float  # intersection over union
    ancestry: float  # intersection over union; against a true forest, the share of its pairs that were found
    root_depth: float  # how deep the true roots lie in what was found; 0 is best


def ancestors(parents: Mapping[Node, Node | None], node: Node) -> Iterator[Node]:
    """From the node's parent up to its root."""
    for _ in parents:
        if (parent := parents[node]) is None:
            return
        yield (node := parent)
    raise ValueError(f"the parents form a cycle through {node}")


def restrict(parents: Mapping[Node, Node | None], held: Collection[Node]) -> dict[Node, Node | None]:
    """The truth when only some nodes are held: each hangs from its nearest held ancestor."""
    return {node: next((above for above in ancestors(parents, node) if above in held), None) for node in held}


def compare(found: Mapping[Node, Node | None], true: Mapping[Node, Node | None]) -> Scores:
    if found.keys() != true.keys() or not true:
        raise ValueError("the two trees must have the same nodes, and at least one")
    roots, true_roots = ({node for node, parent in tree.items() if parent is None} for tree in (found, true))
    edges, true_edges = ({edge for edge in tree.items() if edge[1] is not None} for tree in (found, true))
    leaves, true_leaves = (set(tree) - set(tree.values()) for tree in (found, true))
    lines, true_lines = ({(above, node) for node in tree for above in ancestors(tree, node)} for tree in (found, true))
    return Scores(
        root=_share(roots & true_roots, roots),
        edges=_share(edges & true_edges, true_edges),
        leaves=_share(leaves & true_leaves, leaves | true_leaves),
        ancestry=_share(lines & true_lines, true_lines if len(true_roots) > 1 else lines | true_lines),
        root_depth=fmean(len(list(ancestors(found, root))) for root in true_roots),
    )


def _share(part: Collection[object], whole: Collection[object]) -> float:
    return len(part) / len(whole) if whole else 1.0
