"""What a solved tree says of whether its root is the ancestor of all the rest."""

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.columns import in_order
from phylostream.phylogeny.measure.pairs import COUSIN, EVIDENCE, PARENT, RELATION_NAMES
from phylostream.phylogeny.score.model import ORIGIN_COLUMNS, ROOT_TRAITS
from phylostream.phylogeny.score.rivals import LARGEST_GROUP, Cells
from phylostream.phylogeny.solve.marginals import Marginals

MOST_CHILDREN = 8  # more say no more


def origin_features(
    forests: Marginals,
    trees: Marginals,
    root: int,
    is_child: Array,
    cells: Cells,
    weighed: Array,
    below: Array,
    size: int,
) -> Array:
    """A row of ORIGIN_COLUMNS for a window of a group of `size`.

    `root` and the mask `is_child` are over the window. `weighed` are the cells that it was solved from, and `below`
    those of them that hang a child from the root.
    """
    others = np.sort(np.append(np.delete(forests.roots, root), [0, 0]))[::-1]
    children = np.sort(np.append(forests.roots[is_child], [0, 0]))[::-1]
    relations = cells.relations[below] if len(below) else np.zeros((1, len(RELATION_NAMES)))
    (as_child,) = cells.evidence(
        cells.find(cells.children[below[:1]], cells.parents[below[:1]]) if len(below) else weighed[:1]
    )
    columns = {
        "only_root": _logit(trees.roots[root] * np.exp(trees.log_total - forests.log_total)),
        "first": _logit(trees.roots[root]),
        "root_orphaned": _logit(forests.roots[root]),
        "orphaned": _logit(others[0]),
        "next_orphaned": _logit(others[1]),
        "child_orphaned": _logit(children[0]),
        "next_child_orphaned": _logit(children[1]),
        "orphans": np.log(others.sum() + 1e-3),
        "orphaned_children": np.log(children.sum() + 1e-3),
        "group_size": np.log(min(size, LARGEST_GROUP)),
        "children": np.log(min(len(below), MOST_CHILDREN) + 1),
        "worst_child": relations[:, PARENT].min(),
        "best_child": relations[:, PARENT].max(),
        "likeliest_cousin": relations[:, COUSIN].max(),
        "plainly_explained": cells.plainly_explained(weighed),
        **{name: as_child[EVIDENCE.index(name)] for name in ROOT_TRAITS},
    }
    return in_order(ORIGIN_COLUMNS, columns)


def _logit(chance: float) -> float:
    chance = min(max(chance, 1e-4), 1 - 1e-4)
    return float(np.log(chance / (1 - chance)))
