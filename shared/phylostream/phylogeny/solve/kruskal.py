"""Oriented Kruskal: Dias, Rocha and Goldenstein, "Image Phylogeny by Minimal Spanning Trees" (2012), Algorithm 1."""

import numpy as np

from phylostream.geometry import Array


def oriented_kruskal(matrix: Array, trees: int = 1) -> list[int | None]:
    """Each node's parent, or None for a root, given the (n, n) cost of making the row the parent of the column.

    Cells are taken in rising order, and equal ones in row order. There are `trees` roots, or n if that is fewer.
    """
    if trees < 1:
        raise ValueError(f"a forest has at least one tree, not {trees}")
    size = len(matrix)
    parents: list[int | None] = [None] * size
    above, wanted = list(range(size)), size - trees

    def root_of(node: int) -> int:
        while above[node] != node:
            above[node] = above[above[node]]
            node = above[node]
        return node

    for cell in np.argsort(matrix, axis=None, kind="stable").tolist():
        if wanted <= 0:
            break
        parent, child = divmod(cell, size)
        if parents[child] is None and root_of(parent) != child:
            parents[child] = above[child] = parent
            wanted -= 1
    return parents
