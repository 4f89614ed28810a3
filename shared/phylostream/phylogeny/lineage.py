"""One group's tree, kept up to date as images come and go."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Literal

import numpy as np

from phylostream.geometry import Affine, Array, Member
from phylostream.phylogeny.comparisons import Comparisons, Node, evidence_fingerprint
from phylostream.phylogeny.decode.decoded import DecodedImages
from phylostream.phylogeny.describe.changes import describe
from phylostream.phylogeny.describe.edits import Edits
from phylostream.phylogeny.draft import Draft
from phylostream.phylogeny.measure.pairs import PAIR
from phylostream.phylogeny.network import file_fingerprint
from phylostream.phylogeny.placement import ALONE, Placement, rounded
from phylostream.phylogeny.score import model
from phylostream.phylogeny.shortlist.signatures import POINTS
from phylostream.phylogeny.solve.windows import NO_PARENT

__all__ = ["EVIDENCE_MODEL", "MODEL", "DecodedImages", "Growth", "Lineage", "Placement"]

EVIDENCE_MODEL = evidence_fingerprint()  # what stored nodes and cells mean
MODEL = f"{EVIDENCE_MODEL}-{file_fingerprint(model.SHIPPED)}"  # and the weights that scored them
EXPLAINED_TOGETHER = 64  # images; with many more, their pixels would have left the cache
RESCORED_TOGETHER = 4096  # pairs


@dataclass(frozen=True)
class Growth:
    """What an update changed, for the caller to store and announce."""

    changes: dict[str, Placement]
    nodes: dict[str, bytes]
    cells: dict[tuple[str, str], bytes]  # a record holds a pair's two cells, and names the earlier member first


class Lineage:
    """The tree depends only on the members and their order, not on what was cached or restored on the way.

    A member whose loader raises `UnreadableImageError` is not compared, and no method fails for it. An update that
    raises anything else leaves the lineage as it was. It is not thread-safe.
    """

    def __init__(
        self,
        images: DecodedImages,
        members: Sequence[Member] = (),
        nodes: Mapping[str, bytes] = MappingProxyType({}),
        cells: Mapping[tuple[str, str], bytes] = MappingProxyType({}),
        placements: Mapping[str, Placement] = MappingProxyType({}),
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        """Start empty, or from the members in joining order and what their `Growth`s held, under this EVIDENCE_MODEL.

        `on_progress` is called often during long work, and may be replaced at any time.
        """
        self.on_progress, self._images = on_progress, images
        ids = [member.image_id for member in members]
        self._places = {image_id: place for place, image_id in enumerate(ids)}
        pairs = np.frombuffer(b"".join(cells.values()), PAIR).copy()
        pairs["ends"] = np.reshape([self._places[image_id] for key in cells for image_id in key], (-1, 2))
        restored = [Node.from_bytes(nodes[image_id]) for image_id in ids] if nodes or len(ids) > 1 else []
        self._comparisons = Comparisons(images, list(members), restored, pairs)
        self._placements = {image_id: placements.get(image_id, ALONE) for image_id in ids}
        self._parents = self._parent_places(self._places)

    @property
    def placements(self) -> Mapping[str, Placement]:
        return self._placements

    @property
    def nbytes(self) -> int:
        return self._comparisons.pairs.nbytes + len(self._places) * (2 * POINTS + 2000)

    def add(self, member: Member) -> Growth:
        """Place an arrival. It may take over children, or the root."""
        return self._add(member, explain=True)

    def extend(self, members: Sequence[Member]) -> None:
        """End as `add` of each would. It is quicker, because half of all edges are replaced before they need edits."""
        for start in range(0, len(members), EXPLAINED_TOGETHER):
            for member in members[start : start + EXPLAINED_TOGETHER]:
                self._add(member, explain=False)
            self._placements = self._draft().explained(self._placements, self._places)

    def _add(self, member: Member, *, explain: bool) -> Growth:
        before, image_id = self._comparisons, member.image_id
        if image_id in self._places:
            return Growth({}, {}, {})
        if not self._places:
            self._comparisons, self._parents = replace(before, members=[member], nodes=[]), np.array([NO_PARENT])
            self._places[image_id], self._placements[image_id] = 0, ALONE
            return Growth({image_id: ALONE}, {}, {})
        draft = self._draft()
        draft.join(member)
        draft.gather_children(len(self._places), len(before.pairs))
        changes = draft.changes()
        if explain:
            changes = draft.explained(changes, ChainMap({image_id: len(self._places)}, self._places))
        self._places[image_id] = len(self._places)
        return self._commit(draft, changes, len(before.nodes), len(before.pairs))

    def remove(self, image_ids: Iterable[str]) -> Growth:
        """Find new parents for the children of these images, which are not loaded."""
        gone = [self._places[image_id] for image_id in image_ids if image_id in self._places]
        if not gone:
            return Growth({}, {}, {})
        for place in gone:
            self._images.forget(self._comparisons.members[place].image_id)
        comparisons = self._comparisons.without(gone)
        places = {member.image_id: place for place, member in enumerate(comparisons.members)}
        draft = Draft(comparisons, self._parent_places(places), self._placements, self.on_progress)
        if len(places) > 1:
            draft.rehouse(self._orphans(places))
            changes = draft.explained(draft.changes(), places)
        else:
            changes = {image_id: ALONE for image_id in places if self._placements[image_id] != ALONE}
        self._places, self._placements = places, {image_id: self._placements[image_id] for image_id in places}
        return self._commit(draft, changes, len(comparisons.nodes), len(comparisons.pairs))

    def redate(self, member: Member) -> Growth:
        """Solve again round a held member whose times or pin have changed."""
        place, members = self._places[member.image_id], list(self._comparisons.members)
        members[place] = replace(
            members[place], stated_at=member.stated_at, observed_at=member.observed_at, pinned=member.pinned
        )
        return self._settled(replace(self._comparisons, members=members), [place], len(self._comparisons.pairs))

    def rescore(self) -> Growth:
        """Score the stored evidence with today's weights, and solve again. Only new edges need pixels."""
        pairs = self._comparisons.pairs.copy()
        for start in range(0, len(pairs), RESCORED_TOGETHER):
            self.on_progress()
            some = pairs[start : start + RESCORED_TOGETHER]
            some["relation"] = model.relate(model.shipped().pair, some["evidence"])
        return self._settled(replace(self._comparisons, pairs=pairs), range(len(self._places)), 0)

    def preview(self, member: Member, data: bytes) -> Placement:
        """Where an image would sit, if it were added."""
        image_id = member.image_id
        if image_id in self._places or not self._places:
            return self._placements.get(image_id, ALONE)
        draft = self._draft(replace(self._comparisons, images=self._images.including(image_id, data)))
        draft.join(member)
        places = ChainMap({image_id: len(self._places)}, self._places)
        return draft.explained({image_id: draft.changes()[image_id]}, places)[image_id]

    def forest(self, trees: int | Literal["auto"]) -> dict[str, Placement]:
        """The tree, cut above the images least likely to have any ancestor here; "auto" cuts where that is likely."""
        if trees != "auto" and trees < 1:
            raise ValueError(f"a forest has at least one tree, not {trees}")
        if trees == 1 or len(self._places) < 2:
            return dict(self._placements)
        ids, root = list(self._places), self._parents.argmin()
        orphaned = np.array(
            [
                1 if placed.no_ancestor_held is None else placed.no_ancestor_held
                for placed in map(self._placements.__getitem__, ids)
            ]
        )
        children = np.flatnonzero(self._parents != NO_PARENT)
        count = 1 + int(np.count_nonzero(orphaned[children] > 0.5)) if trees == "auto" else trees
        if count == 1:
            return dict(self._placements)
        # As when Oriented Kruskal stops early, the weakest joins go. Doubt between two ancestors is not weakness.
        cut = [root, *children[np.argsort(-orphaned[children], kind="stable")[: count - 1]]]
        forest = dict(self._placements)
        for place in cut:
            below = np.setdiff1d(np.flatnonzero(self._parents == place), cut)
            confidence = rounded(orphaned[place] * np.prod(1 - orphaned[below]))
            forest[ids[place]] = replace(forest[ids[place]], parent=None, confidence=confidence, edits=None)
        return forest

    def alternatives(self, image_id: str, count: int = 3) -> list[tuple[str, float]]:
        """The next likeliest parents, each with its probability."""
        place = self._places[image_id]
        if len(self._places) < 2:
            return []
        solution = self._draft().solution([place])
        parents, children = solution.candidates.T
        others = np.flatnonzero((children == place) & (parents != self._parents[place]))
        likeliest = others[np.argsort(-solution.chances[others], kind="stable")[:count]]
        return [
            (self._comparisons.members[parents[cell]].image_id, rounded(solution.chances[cell])) for cell in likeliest
        ]

    def alignment(self, parent_id: str, child_id: str) -> Affine:
        """The map from one member's pixels to another's."""
        return self._comparisons.alignment(self._places[parent_id], self._places[child_id])

    def edits_between(self, source_id: str, target_id: str) -> Edits | None:
        """How any member differs from any other, as if `source_id` were its parent. None if either is unreadable."""
        images = self._images.for_one_task(self.on_progress)
        places = self._places[source_id], self._places[target_id]
        if (source := images.get(source_id)) is None or (target := images.get(target_id)) is None:
            return None
        return describe(source, target, self._comparisons.exact_alignment(*places, (source, target)))

    def _draft(self, comparisons: Comparisons | None = None) -> Draft:
        return Draft(comparisons or self._comparisons, self._parents, self._placements, self.on_progress)

    def _settled(self, comparisons: Comparisons, places: Sequence[int], stored_pairs: int) -> Growth:
        draft = self._draft(comparisons)
        if len(self._places) > 1:
            draft.settle(places)
        return self._commit(draft, draft.explained(draft.changes(), self._places), len(comparisons.nodes), stored_pairs)

    def _commit(self, draft: Draft, changes: dict[str, Placement], stored_nodes: int, stored_pairs: int) -> Growth:
        """Make a draft the tree, given how many of its nodes and pairs the caller has already."""
        self._comparisons, self._parents = replace(draft.comparisons, images=self._images), draft.parents
        self._placements.update(changes)
        members, nodes, pairs = draft.comparisons.members, draft.comparisons.nodes, draft.comparisons.pairs
        return Growth(
            changes,
            {members[place].image_id: nodes[place].to_bytes() for place in range(stored_nodes, len(nodes))},
            {
                (members[pair["ends"][0]].image_id, members[pair["ends"][1]].image_id): pair.tobytes()
                for pair in pairs[stored_pairs:]
            },
        )

    def _orphans(self, places: Mapping[str, int]) -> dict[int, int | None]:
        """The members among `places` whose parents are not, each with its nearest ancestor that is."""
        orphans = {}
        for image_id, place in places.items():
            parent = above = self._placements[image_id].parent
            while above is not None and above not in places:
                above = self._placements[above].parent
            if above != parent:
                orphans[place] = places.get(above or "")
        return orphans

    def _parent_places(self, places: Mapping[str, int]) -> Array:
        return np.array([places.get(self._placements[image_id].parent or "", NO_PARENT) for image_id in places], int)
