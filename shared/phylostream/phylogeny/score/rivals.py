"""What the neighbouring cells of the matrix say about a cell.

A pair on its own can look like parent and child when one is the grandparent, or a sibling of high quality. It is
found out by a rival that explains the child better, or by how the two rivals stand to each other.
"""

import functools

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.columns import Table
from phylostream.phylogeny.measure import layout, residuals
from phylostream.phylogeny.measure.pairs import (
    ANCESTOR,
    CHANGED,
    CHILD,
    COUSIN,
    COVERED,
    DESCENDANT,
    EVIDENCE,
    PAIR,
    PARENT,
    RELATION_NAMES,
)

FLOOR = -9.0  # the log-probability below which a relation is simply ruled out
ANCESTOR_MERIT = 0.3  # what a likely ancestor counts for, beside a likely parent, in ranking a child's candidates
WITNESSES = 8  # the best candidates of an image, which are asked whether they share its side of a difference
LEAD_SCALE = 8  # leads over a rival are compressed beyond about its inverse
LARGEST_GROUP = 24  # a larger one is unlike any that was fitted on, and counts as this
ABSENT = -1  # the number of a cell that was never computed

# The evidence that depends on the child's own noise and texture, and so means most beside a rival's.
COMPARED = (*residuals.SIZES, *layout.SIZES)
SUMMARISED = ("miss_0", "spill_0", "whole_pixels", "examined", "changed_area", "gained_area")
SUMMARY = (*RELATION_NAMES, "merit", "length", *SUMMARISED, "lost_area")
OVERLAPS = ("only_own", "only_other", "both")
TESTIMONY = ("with", "against", "unrelated_with", "unrelated_against", "simpler")
_COMPARED, _SUMMARISED = ([EVIDENCE.index(name) for name in names] for names in (COMPARED, SUMMARISED))


class Cells:
    """Both directions of some pairs, ordered by child and then by parent. A *column* is all the cells of one child."""

    def __init__(self, pairs: Array) -> None:
        ends = np.concatenate([pairs["ends"], pairs["ends"][:, ::-1]]).astype(np.int64)
        keys = ends[:, 1] << 32 | ends[:, 0]
        order = np.argsort(keys)
        self._pairs, self._keys, (self.parents, self.children) = pairs, keys[order], ends[order].T
        self._side, self._pair = np.divmod(order, len(pairs))
        relations = np.concatenate([pairs["relation"], pairs["relation"][:, ::-1]])
        self.relations = relations[order].astype(np.float32).clip(FLOOR)
        self._chances = np.exp(self.relations)
        self._merit = np.log(self._chances[:, PARENT] + ANCESTOR_MERIT * self._chances[:, ANCESTOR])
        self._length = np.log(pairs["distance"][self._pair])

        self._starts = np.flatnonzero(np.diff(self.children, prepend=-1))
        self._heights = np.diff(self._starts, append=len(order))
        self._column = np.repeat(np.arange(len(self._starts)), self._heights)
        self._ranked = np.lexsort((-self._merit, self._column))

    def find(self, parents: Array, children: Array) -> Array:
        """The numbers of these cells, or ABSENT."""
        keys = children << 32 | parents
        found = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[found] == keys, found, ABSENT)

    def evidence(self, cells: Array) -> Array:
        return self._pairs["evidence"][self._pair[cells], self._side[cells]]

    def plainly_explained(self, cells: Array) -> float:
        """The share of these cells' children that have a plain parent. Where it is high, few images are missing."""
        best = np.maximum.reduceat(self._chances[:, PARENT], self._starts)
        return float(best[np.unique(self._column[cells])].mean())

    def features(self, wanted: Array, group_size: int) -> Table:
        """A row for each wanted cell. Every pair of its child, and of its parent, must be here."""
        table, parent, child = Table(len(wanted)), self.parents[wanted], self.children[wanted]
        reverse, summary = self.find(child, parent), self._summaries()
        rivals, elders = self._best_others(wanted), self._best_others(reverse)
        own = self.evidence(wanted).astype(np.float32)
        table.add("own", own, EVIDENCE)
        table.add("reverse", self.evidence(reverse), EVIDENCE)
        table.add("summary", summary[wanted], SUMMARY)

        def add_rival(name: str, other: Array) -> None:
            lead = (own[:, _COMPARED] - self.evidence(other)[:, _COMPARED]) * (other != ABSENT)[:, None]
            table.add(name, summary[other], SUMMARY)
            table.add(f"{name}.present", other != ABSENT)
            table.add(f"{name}.lead", np.arcsinh(LEAD_SCALE * lead), COMPARED)
            table.add(f"{name}.cells", np.arcsinh(self._overlaps(wanted, other)), OVERLAPS)

        for name, rival in (("rival", rivals[:, 0]), ("next_rival", rivals[:, 1])):
            add_rival(name, rival)
            between = np.where(rival != ABSENT, self.find(self.parents[rival], parent), ABSENT)
            table.add(f"{name}_to_parent", summary[between], SUMMARY)
            table.add(f"{name}_to_parent.present", between != ABSENT)
            table.add(f"{name}.via_parent", self._excess(rival, between, wanted))
            table.add(f"parent.via_{name}", self._excess(wanted, between, rival))

        # The parent's own best candidate, and the cell that skips from there to the child.
        elder = elders[:, 0]
        skipping = np.where(elder != ABSENT, self.find(self.parents[elder], child), ABSENT)
        add_rival("skipping", skipping)
        table.add("elder", summary[elder], SUMMARY)
        # A child that differs just where its parent was itself marked is more likely a sibling, marked there instead.
        only_child, only_elder, both = self._overlaps(reverse, elder).T
        table.add("elder.cells", np.arcsinh([only_child, only_elder, both]).T, OVERLAPS)
        table.add("elder.overwritten", both / (only_elder + both + 0.5) * self._chances[elder, PARENT])
        table.add("elder.present", elder != ABSENT)
        table.add("elder.is_rival", (elder != ABSENT) & (self.parents[elder] == self.parents[rivals[:, 0]]))
        table.add("skipping.via_parent", self._excess(skipping, elder, wanted))

        table.add("child_witnesses", self._testimony(wanted, rivals), TESTIMONY)
        table.add("parent_witnesses", self._testimony(reverse, elders), TESTIMONY)
        totals = np.log(np.add.reduceat(self._chances, self._starts).clip(max=LARGEST_GROUP / 3) + 0.01)
        table.add("child_totals", totals[self._column[wanted]], RELATION_NAMES)
        table.add("parent_totals", totals[self._column[reverse]], RELATION_NAMES)
        table.add("group_size", np.log(min(group_size, LARGEST_GROUP)))
        table.add("plainly_explained", self.plainly_explained(wanted))
        table.add("cousins", self._chances[wanted, COUSIN].mean())
        return table

    def _summaries(self) -> Array:
        """A row of SUMMARY for each cell, and a last row of zeros for ABSENT to find."""
        evidence = self._pairs["evidence"]
        own = evidence[:, :, _SUMMARISED][self._pair, self._side]
        lost = evidence[self._pair, 1 - self._side, EVIDENCE.index("gained_area")]
        rows = np.column_stack([self.relations, self._merit, self._length, own, lost])
        return np.vstack([rows, np.zeros_like(rows[:1])])

    def _best_others(self, cells: Array) -> Array:
        """The best WITNESSES other cells in the column of each of these, best first and padded with ABSENT."""
        column, ranks = self._column[cells, None], np.arange(WITNESSES + 1)
        places = (self._starts[column] + ranks).clip(max=len(self._ranked) - 1)
        leaders = np.where(ranks < self._heights[column], self._ranked[places], ABSENT)
        is_past_own = np.cumsum(leaders == cells[:, None], axis=1)[:, :-1] > 0
        return np.where(is_past_own, leaders[:, 1:], leaders[:, :-1])

    def _excess(self, direct: Array, first: Array, second: Array) -> Array:
        """How a distance compares with the sum of two others. They are equal if the way round is the true path."""
        present = (direct != ABSENT) & (first != ABSENT) & (second != ABSENT)
        return (self._length[direct] - np.logaddexp(self._length[first], self._length[second])) * present

    def _overlaps(self, cells: Array, others: Array) -> Array:
        """In how much of a child only one candidate differs from it, only the other, and both. See OVERLAPS."""
        own, other = (self._pairs["maps"][self._pair[each], self._side[each]] for each in (cells, others))
        seen = own[..., COVERED, :] & other[..., COVERED, :]
        first, second = own[..., CHANGED, :] & seen, other[..., CHANGED, :] & seen
        counts = np.bitwise_count([first & ~second, second & ~first, first & second]).sum(axis=-1, dtype=np.float32)
        return np.moveaxis(counts, 0, -1) * (others != ABSENT)[..., None]

    def _testimony(self, cells: Array, witnesses: Array) -> Array:
        """Where a candidate differs from the child, how many other candidates side with the child. See TESTIMONY.

        The child's own descendants would, whatever the truth, so they are also counted without. A candidate is
        *simpler* if it agrees with the child there and differs nowhere else.
        """
        only_own, only_other, both = np.moveaxis(self._overlaps(cells[:, None], witnesses), -1, 0)
        agrees, differs = only_own / (only_own + both + 0.5), both / (only_own + both + 0.5)
        unrelated = 1 - self._chances[witnesses, CHILD] - self._chances[witnesses, DESCENDANT]
        votes = np.sum([agrees, differs, agrees * unrelated, differs * unrelated], axis=-1)
        simpler = (unrelated * only_own / (only_own + 3 * only_other + 1)).max(axis=-1)
        return np.column_stack([*np.arcsinh(2 * votes), simpler])


@functools.cache
def cell_columns() -> tuple[str, ...]:
    pair = np.zeros(1, PAIR)
    pair["ends"], pair["distance"] = (0, 1), 1
    return Cells(pair).features(np.arange(2), 2).names
