"""What the neighbouring cells of the matrix say about a cell.

A pair on its own can look like parent and child when one is the grandparent, or a sibling of high quality. It is
found out by a rival that explains the child better, or by how the two rivals stand to each other.
"""

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.measure import layout, residuals
from phylostream.phylogeny.measure.pairs import ANCESTOR, COUSIN, PARENT
from phylostream.phylogeny.measure.residuals import BANDS

# The evidence that depends on the child's own noise and texture, and so means most beside a rival's.
COMPARED = [*residuals.SIZES, *(residuals.MEASURES + place for place in layout.SIZES)]
FLOOR = -9.0  # the log-probability below which a relation is simply ruled out


class Cells:
    """Both directions of some pairs, ordered by child and then by parent."""

    def __init__(self, pairs: Array) -> None:
        ends = np.concatenate([pairs["ends"], pairs["ends"][:, ::-1]]).astype(np.int64)
        keys = ends[:, 1] << 32 | ends[:, 0]
        self._order = np.argsort(keys)
        self._pairs, self._keys, (self.parents, self.children) = pairs, keys[self._order], ends[self._order].T
        relations = np.concatenate([pairs["relation"], pairs["relation"][:, ::-1]])
        self.relations = relations[self._order].astype(np.float32).clip(FLOOR)

    def find(self, parents: Array, children: Array) -> Array:
        """The numbers of these cells, with -1 for each that was never computed."""
        keys = children << 32 | parents
        found = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[found] == keys, found, -1)

    def features(self, wanted: Array, group_size: int) -> Array:
        """A row for each wanted cell. Every pair of its child, and of its parent, must be here."""
        side, pair = np.divmod(self._order, len(self._pairs))
        evidence = self._pairs["evidence"]
        chance = np.exp(self.relations)
        merit = np.log(chance[:, PARENT] + 0.3 * chance[:, ANCESTOR])
        length = np.log(self._pairs["distance"][pair])
        summary = np.column_stack([self.relations, merit, length, *evidence[pair, side, : 2 * BANDS : BANDS].T])
        summary = np.vstack([summary, np.zeros_like(summary[:1])])  # what -1 finds

        starts = np.flatnonzero(np.diff(self.children, prepend=-1))
        counts = np.diff(starts, append=len(merit))
        column = np.repeat(np.arange(len(starts)), counts)
        ranked = np.lexsort((-merit, column))
        leaders = [np.where(counts > rank, ranked[(starts + rank).clip(max=len(merit) - 1)], -1) for rank in range(3)]

        def best_other(cells: Array) -> tuple[Array, Array]:
            """The two best cells in the same column as each of these."""
            first, second, third = (leader[column[cells]] for leader in leaders)
            return np.where(first == cells, second, first), np.where(
                (first == cells) | (second == cells), third, second
            )

        parent, child = self.parents[wanted], self.children[wanted]
        reverse = self.find(child, parent)
        (rival, next_rival), (grand, _) = best_other(wanted), best_other(reverse)
        own, backward = evidence[pair[wanted], side[wanted]], evidence[pair[wanted], 1 - side[wanted]]
        compared = own[:, COMPARED].astype(np.float32)
        parts = [own, backward, summary[wanted]]
        for other in (rival, next_rival):
            present = (other >= 0)[:, None]
            between = np.where(other >= 0, self.find(self.parents[other], parent), -1)
            lead = (compared - evidence[pair[other], side[other]][:, COMPARED]) * present
            parts += [present, summary[other], np.arcsinh(8 * lead), between >= 0, summary[between]]
            parts += [_excess(length, other, between, wanted), _excess(length, wanted, between, other)]
        skipping = np.where(grand >= 0, self.find(self.parents[grand], child), -1)
        lead = (compared - evidence[pair[skipping], side[skipping]][:, COMPARED]) * (skipping >= 0)[:, None]
        parts += [grand >= 0, summary[grand], skipping >= 0, summary[skipping], np.arcsinh(8 * lead[:, :BANDS])]
        parts += [_excess(length, skipping, grand, wanted), (grand >= 0) & (self.parents[grand] == self.parents[rival])]
        totals = np.log(np.add.reduceat(chance, starts) + 0.01)
        parts += [totals[column[wanted]], totals[column[reverse]], np.full(len(wanted), np.log(min(group_size, 30)))]
        # Where most images have a plain parent, few are missing, and a poor fit is less likely to be a grandparent.
        explained = np.maximum.reduceat(chance[:, PARENT], starts)[np.unique(column[wanted])]
        parts += [np.full(len(wanted), explained.mean()), np.full(len(wanted), chance[wanted, COUSIN].mean())]
        return np.concatenate([part.reshape(len(wanted), -1) for part in parts], axis=1, dtype=np.float32)


def _excess(length: Array, direct: Array, first: Array, second: Array) -> Array:
    """How a distance compares with the sum of two others. They are equal if the way round is the true path."""
    present = (direct >= 0) & (first >= 0) & (second >= 0)
    return (length[direct] - np.logaddexp(length[first], length[second])) * present
