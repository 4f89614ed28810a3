"""Measure an arrival against its group: align it, shortlist its likely kin, and gather the evidence of each pair."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from phylostream.geometry import Affine, Array, Member, corners, resizing, transform
from phylostream.phylogeny.align.tracking import refine, scale_of
from phylostream.phylogeny.decode.decoded import DecodedImage, DecodedImages
from phylostream.phylogeny.decode.renderings import facing
from phylostream.phylogeny.differences import recognition
from phylostream.phylogeny.measure.pairs import (
    EVIDENCE,
    PAIR,
    PARENT,
    earlier_first,
    examine,
    gather,
    turned,
    worth_examining,
)
from phylostream.phylogeny.network import Network, file_fingerprint
from phylostream.phylogeny.pins import pins_in_force
from phylostream.phylogeny.score.model import relate
from phylostream.phylogeny.shortlist import selection
from phylostream.phylogeny.shortlist.signatures import ALL_SITES, POINTS, UNRELATED, Probe

REVISION = 3  # raise it when a change to the measuring code alters what stored nodes and cells mean
ROUGH_ABOVE = 700  # pixels a side; for smaller images the detector's own alignment is as good as tracking makes it
POOL = selection.NEAREST + selection.NEEDIEST
# The walk that finds the pool in a large group. More of each finds kin more surely; none grows with the group.
SAMPLE, STEPS, BEAM = 400, 4, 12


NODE = np.dtype([("chart", "<f8", (3, 3)), ("signature", "<f2", POINTS), ("hampered", "?")])
NO_SIGNATURE = np.full(POINTS, np.nan, np.float16)


def evidence_fingerprint() -> str:
    meaning = REVISION, EVIDENCE, NODE.descr, PAIR.descr, file_fingerprint(recognition.SHIPPED)
    return hashlib.sha256(repr(meaning).encode()).hexdigest()[:12]


@dataclass(frozen=True, eq=False)
class Node:
    chart: Affine
    signature: Array
    hampered: bool = False  # it is one frame of a clip; or it, or a likely relative, was unreadable when it arrived

    def to_bytes(self) -> bytes:
        return np.array((self.chart, self.signature, self.hampered), NODE).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        (record,) = np.frombuffer(data, NODE)
        return cls(record["chart"].copy(), record["signature"].copy(), bool(record["hampered"]))


class _UnreadableKinError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Comparisons:
    """A group's members, their nodes, and the pairs compared so far. It is never changed, only succeeded."""

    images: DecodedImages
    members: Sequence[Member]
    nodes: Sequence[Node]  # empty while there is only one member
    pairs: Array

    def joined(self, member: Member, network: Network | None) -> "Comparisons":
        """With one more member, whose pairs come last.

        `network` relates each pair, and so steers the shortlist. To train one, None compares the whole pool.
        """
        decoded = self.images.get(member.image_id)
        nodes, anchor = self.nodes or [self._first_node()], self._anchor(member)
        guess = np.linalg.inv(self.members[anchor].to_frame) @ member.to_frame
        is_large = max(member.size) * min(1, scale_of(guess)) > ROUGH_ABOVE
        is_rough = is_large or self.members[anchor].image_id != member.anchor_id
        if decoded and is_rough and (reference := self.images.get(self.members[anchor].image_id)):
            guess = refine(*facing(decoded, reference, guess), guess)
        chart = nodes[anchor].chart @ guess
        grown = replace(self, members=[*self.members, member], nodes=[*nodes, Node(chart, NO_SIGNATURE, hampered=True)])
        if decoded is None:
            return grown
        probe = Probe(decoded, chart)
        fresh, chart = grown._search(len(nodes), decoded, probe, anchor, network)
        node = Node(chart, probe.signature(chart), hampered=bool(self.images.unreadable) or decoded.is_moving)
        return replace(grown, nodes=[*nodes, node], pairs=_extended(self.pairs, fresh))

    def without(self, places: Sequence[int]) -> "Comparisons":
        kept = np.setdiff1d(np.arange(len(self.members)), places)
        pairs = self.pairs[np.isin(self.pairs["ends"], kept).all(axis=1)]
        pairs["ends"] = np.searchsorted(kept, pairs["ends"])
        nodes = [self.nodes[place] for place in kept] if self.nodes else []
        return Comparisons(self.images, [self.members[place] for place in kept], nodes, pairs)

    def revisited(self, place: int, relative: int, network: Network) -> "Comparisons":
        """With the pairs that a member would get if it arrived now and does not have yet, and one with `relative`."""
        if (decoded := self.images.get(self.members[place].image_id)) is None:
            return self
        fresh, _ = self._search(place, decoded, Probe(decoded, self.nodes[place].chart), relative, network, insist=True)
        return replace(self, pairs=_extended(self.pairs, earlier_first(fresh)))

    def likely_children(self, place: int, start: int) -> Array:
        """The members that look like one's children, by its pairs from number `start` on."""
        pairs = self.pairs[start:]
        pairs = pairs[(pairs["ends"] == place).any(axis=1)]
        pairs = turned(pairs, pairs["ends"][:, 1] == place)
        return pairs["ends"][pairs["relation"][:, PARENT] > np.log(selection.LIKELY), 1]

    def touching(self, places: Sequence[int] | Array) -> Array:
        """The pairs that have an end among `places`."""
        among = np.zeros(len(self.members), bool)
        among[places] = True
        return self.pairs.take(np.flatnonzero(among[self._ends[0]] | among[self._ends[1]]))

    @cached_property
    def _ends(self) -> Array:
        """A compact copy, since reading them out of the records is slow."""
        return np.ascontiguousarray(self.pairs["ends"].T, np.intp)

    @cached_property
    def pins(self) -> dict[int, int]:
        return pins_in_force(self.members)

    @property
    def compared(self) -> Array:
        """Whether each member has any pair."""
        return np.bincount(self._ends.ravel(), minlength=len(self.members)) > 0

    def alignment(self, source: int, target: int) -> Affine:
        """The map from one member's pixels to another's."""
        first, second = self._ends
        for affine in self.pairs["map"][(first == min(source, target)) & (second == max(source, target))]:
            return affine if source < target else np.linalg.inv(affine)
        return np.linalg.inv(self.nodes[target].chart) @ self.nodes[source].chart if source != target else np.eye(3)

    def exact_alignment(self, source: int, target: int, images: tuple[DecodedImage, DecodedImage]) -> Affine:
        """As `alignment`, and corrected by their pixels if the two were never compared."""
        affine, (first, second) = self.alignment(source, target), self._ends
        if source == target or ((first == min(source, target)) & (second == max(source, target))).any():
            return affine
        return gather([facing(*images, affine)], affine[None])[1][0]

    def _first_node(self) -> Node:
        first = self.members[0]
        chart = resizing(first.size, (1, 1))
        chart[:2, 2] += 0.5
        if (decoded := self.images.get(first.image_id)) is None:
            return Node(chart, NO_SIGNATURE, hampered=True)
        return Node(chart, Probe(decoded, chart).signature(chart), hampered=decoded.is_moving)

    def _anchor(self, member: Member) -> int:
        """The member that the detector aligned it to or, if that is not here, the one that lies most like it."""
        for place, other in enumerate(self.members):
            if other.image_id == member.anchor_id:
                return place
        outlines = np.array([transform(each.to_frame, corners(each.size)) for each in (member, *self.members[-POOL:])])
        boxes = np.hstack([outlines.min(axis=1), outlines.max(axis=1)])
        return max(0, len(self.members) - POOL) + int(np.abs(boxes[1:] - boxes[0]).sum(axis=1).argmin())

    def _signatures(self, places: Array, sites: Array | slice = ALL_SITES) -> Array:
        return np.array([self.nodes[place].signature[sites] for place in places.tolist()])

    def _pool(self, place: int, probe: Probe, relative: int) -> Array:
        """The members nearest to one, by a glance at a sample and a walk along the pairs from the best so far."""
        others = np.delete(np.arange(len(self.nodes)), place)
        if len(others) <= POOL:
            return others
        glances, walked = np.full(len(self.nodes), np.inf), np.zeros(len(self.nodes), bool)
        next_up, sites = others[:: -(-len(others) // SAMPLE)], probe.glance_sites()
        for _ in range(STEPS):
            glances[next_up] = probe.distances(self._signatures(next_up, sites), sites, passes=1)
            nearest = np.argsort(glances, kind="stable")[: min(POOL, np.isfinite(glances).sum())]
            leads = nearest[~walked[nearest]][:BEAM]
            walked[leads] = True
            reached = np.unique(self.touching(leads)["ends"])
            if not len(next_up := reached[np.isinf(glances[reached]) & (reached != place)][:SAMPLE]):
                break
        return np.setdiff1d([*selection.pool_of(glances, self.touching(np.isfinite(glances))), relative], [place])

    def _search(
        self,
        place: int,
        decoded: DecodedImage,
        probe: Probe,
        relative: int,
        network: Network | None,
        insist: bool = False,
    ) -> tuple[Array, Affine]:
        """A member's new pairs, and its chart as its closest kin corrects it."""
        pool, chart = self._pool(place, probe, relative), self.nodes[place].chart
        distances = probe.distances(self._signatures(pool))
        own = self.touching([place])
        own = turned(own, own["ends"][:, 0] == place)
        held, closest = {int(pair["ends"][0]): pair for pair in own}, np.inf

        def compare(others: Array) -> Array:
            nonlocal chart, closest
            new = np.array([other for other in others.tolist() if other not in held], int)
            if len(new):
                kin = [image for other in new if (image := self.images.get(self.members[other].image_id))]
                if len(kin) < len(new):
                    raise _UnreadableKinError
                pairs = np.zeros(len(new), PAIR)
                pairs["ends"] = [(other, place) for other in new]
                pairs["distance"] = distances[np.searchsorted(pool, new)]
                charts = np.array([self.nodes[other].chart for other in new])
                _measure(pairs, kin, decoded, np.linalg.inv(chart) @ charts, network)
                if pairs["distance"][best := pairs["distance"].argmin()] < closest:
                    chart, closest = charts[best] @ np.linalg.inv(pairs["map"][best]), pairs["distance"][best]
                held.update(zip(new.tolist(), pairs, strict=True))
            return np.array([held[other] for other in others.tolist()], PAIR)

        while len(pool):
            try:
                _shortlist(pool, distances, self.touching(pool), compare, every=network is None)
                # Signatures cover only the first image's part of the picture, and say nothing of a crop from elsewhere.
                if relative in pool and (insist or distances[np.searchsorted(pool, relative)] == UNRELATED):
                    compare(np.array([relative]))
                break
            except _UnreadableKinError:
                readable = [self.members[other].image_id not in self.images.unreadable for other in pool.tolist()]
                pool, distances = pool[readable], distances[readable]
        return np.array(list(held.values())[len(own) :], PAIR), chart


def _measure(
    pairs: Array, kin: Sequence[DecodedImage], image: DecodedImage, maps: Array, network: Network | None
) -> None:
    """Fill in an image's pairs with its kin, given rough maps from them to it."""
    couples = [facing(other, image, affine) for other, affine in zip(kin, maps, strict=True)]
    pairs["evidence"], pairs["map"] = gather(couples, maps)
    if network:
        pairs["relation"] = relate(network, pairs["evidence"])
    doubtful = np.flatnonzero(worth_examining(pairs)) if network else np.arange(len(pairs))
    for number in doubtful.tolist():
        examine(pairs, number, *couples[number])
    if network and len(doubtful):
        pairs["relation"] = relate(network, pairs["evidence"])


def _shortlist(pool: Array, distances: Array, known: Array, compare: selection.Compare, *, every: bool) -> None:
    if every:
        for some in np.split(pool[np.argsort(distances)], range(2, len(pool), 4)):
            compare(some)
    else:
        selection.search(pool, distances, known, compare)


def _extended(pairs: Array, more: Array) -> Array:
    """`pairs` and then `more`, which go into spare room after them if there is any, so that growth takes linear time.

    Room is spare while its records are blank. No real pair has two equal ends.
    """
    known, total, room = len(pairs), len(pairs) + len(more), pairs.base
    is_ours = room is not None and room.dtype == PAIR and room.ctypes.data == pairs.ctypes.data
    if room is None or not is_ours or len(room) < total or room["ends"][known:total].any():
        room = np.zeros(total + total // 4, PAIR)
        room[:known].view(np.uint8)[:] = pairs.view(np.uint8)  # NumPy copies records a field at a time
    room[known:total] = more
    return room[:total]
