"""Measure an arrival against its group: align it, shortlist its likely kin, and gather the evidence of each pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phylostream.geometry import Affine, Array, Member, corners, resizing, transform
from phylostream.phylogeny import layout, residuals, signatures
from phylostream.phylogeny.prediction import predict
from phylostream.phylogeny.registration import refine
from phylostream.phylogeny.signatures import GLANCE, POINTS, POOL, Probe
from phylostream.phylogeny.specimens import TRAITS, Specimen, Specimens

EVIDENCE = residuals.MEASURES + layout.MEASURES + TRAITS
RELATIONS = PARENT, ANCESTOR, COUSIN, DESCENDANT, CHILD = range(5)  # what one image is to another; symmetric
MISALIGNED = 0.3  # in pixels: the linear fit cannot absorb more, so the pair is sampled again

# A pair of compared images, which holds two cells of the matrix.
PAIR = np.dtype(
    [
        ("ends", "<i4", 2),  # their places in the joining order, the earlier first
        ("distance", "<f4"),  # between their signatures
        ("map", "<f8", (3, 3)),  # from the first's pixels to the second's
        ("evidence", "<f2", (2, EVIDENCE)),  # for the first as the parent, and for the second
        ("relation", "<f2", len(RELATIONS)),  # log-probabilities of what the first is to the second
    ]
)


@dataclass(frozen=True, eq=False)
class Node:
    chart: Affine
    signature: Array

    def to_bytes(self) -> bytes:
        return self.chart.astype("<f8").tobytes() + self.signature.astype("<f2").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(np.frombuffer(data, "<f8", 9).reshape(3, 3), np.frombuffer(data, "<f2", POINTS, offset=72))


@dataclass(frozen=True, eq=False)
class Survey:
    """A group's members, their nodes, and the pairs compared so far. It is never changed, only succeeded."""

    specimens: Specimens
    members: Sequence[Member]
    nodes: Sequence[Node]  # empty while there is only one member
    pairs: Array

    def joined(self, member: Member, specimen: Specimen, also: Sequence[int] = ()) -> "Survey":
        """With one more member, whose pairs come last. `also` are members to compare it with in any case."""
        nodes = self.nodes or [self._first_node()]
        anchor = self._anchor(member)
        guess = np.linalg.inv(self.members[anchor].to_frame) @ member.to_frame
        chart = nodes[anchor].chart @ refine(specimen, self.specimens[self.members[anchor].image_id], guess)
        probe, place = Probe(specimen, chart), len(nodes)
        grown = Survey(self.specimens, [*self.members, member], [*nodes, Node(chart, np.empty(0))], self.pairs)
        fresh = grown._compare(place, specimen, probe, np.arange(place), also, anchor)
        # Its closest kin aligns it best, and is what later arrivals will have to tell it from.
        closest = fresh[fresh["distance"].argmin()]
        chart = nodes[closest["ends"][0]].chart @ np.linalg.inv(closest["map"])
        node = Node(chart, probe.signature(chart))
        return Survey(self.specimens, grown.members, [*nodes, node], np.concatenate([self.pairs, fresh]))

    def without(self, places: Sequence[int]) -> "Survey":
        kept = np.setdiff1d(np.arange(len(self.members)), places)
        pairs = self.pairs[np.isin(self.pairs["ends"], kept).all(axis=1)]
        pairs["ends"] = np.searchsorted(kept, pairs["ends"])
        nodes = [self.nodes[place] for place in kept] if self.nodes else []
        return Survey(self.specimens, [self.members[place] for place in kept], nodes, pairs)

    def revisited(self, place: int, also: Sequence[int]) -> "Survey":
        """With the pairs that a member would get if it arrived now, and does not have yet."""
        specimen, others = self.specimens[self.members[place].image_id], np.delete(np.arange(len(self.nodes)), place)
        fresh = self._compare(place, specimen, Probe(specimen, self.nodes[place].chart), others, also, others[0])
        return Survey(self.specimens, self.members, self.nodes, np.concatenate([self.pairs, fresh]))

    def linked(self, places: Sequence[int] | Array) -> Array:
        """Which pairs have an end among `places`."""
        among = np.zeros(len(self.members), bool)
        among[places] = True
        return among[self.pairs["ends"][:, 0]] | among[self.pairs["ends"][:, 1]]

    def alignment(self, source: int, target: int) -> Affine:
        """The map from one member's pixels to another's."""
        first, second = self.pairs["ends"].T
        for affine in self.pairs["map"][(first == min(source, target)) & (second == max(source, target))]:
            return affine if source < target else np.linalg.inv(affine)
        return np.linalg.inv(self.nodes[target].chart) @ self.nodes[source].chart if source != target else np.eye(3)

    def _first_node(self) -> Node:
        first = self.members[0]
        chart = resizing(first.size, (1, 1))
        chart[:2, 2] += 0.5
        return Node(chart, Probe(self.specimens[first.image_id], chart).signature(chart))

    def _anchor(self, member: Member) -> int:
        """The member that the detector aligned it to or, if that is not here, the one that lies most like it."""
        for place, other in enumerate(self.members):
            if other.image_id == member.anchor_id:
                return place
        outlines = np.array([transform(each.to_frame, corners(each.size)) for each in (member, *self.members[-POOL:])])
        boxes = np.hstack([outlines.min(axis=1), outlines.max(axis=1)])
        return max(0, len(self.members) - POOL) + int(np.abs(boxes[1:] - boxes[0]).sum(axis=1).argmin())

    def _compare(
        self, place: int, specimen: Specimen, probe: Probe, others: Array, also: Sequence[int], fallback: int
    ) -> Array:
        if len(others) > POOL:
            glances = probe.distances(np.array([self.nodes[other].signature[:GLANCE] for other in others.tolist()]))
            others = np.union1d(others[np.argsort(glances, kind="stable")[:POOL]], [*also, fallback])
        distances = probe.distances(np.array([self.nodes[other].signature for other in others]))
        known = self.pairs[self.linked(others)]
        known = known[np.isin(known["ends"], others).all(axis=1)]
        chosen = others[signatures.shortlist(distances, np.searchsorted(others, known["ends"]), known["distance"])]
        chosen = np.union1d(chosen, [*also, fallback if distances.min() == signatures.UNRELATED else chosen[0]])
        chosen = np.setdiff1d(chosen, self.pairs["ends"][self.linked([place])])
        fresh = np.zeros(len(chosen), PAIR)
        if len(chosen):
            kin = [self.specimens[self.members[other].image_id] for other in chosen]
            guesses = np.linalg.inv(self.nodes[place].chart) @ [self.nodes[other].chart for other in chosen]
            fresh["ends"] = [(other, place) for other in chosen]
            fresh["distance"] = distances[np.searchsorted(others, chosen)]
            fresh["evidence"], fresh["map"] = gather(kin, specimen, guesses)
            later = chosen > place
            fresh["ends"][later], fresh["evidence"][later] = fresh["ends"][later, ::-1], fresh["evidence"][later, ::-1]
            fresh["map"][later] = np.linalg.inv(fresh["map"][later])
        return fresh


def gather(kin: Sequence[Specimen], image: Specimen, maps: Array) -> tuple[Array, Array]:
    """The evidence, shape (n, 2, EVIDENCE), for each of `kin` as the image's parent and as its child.

    `maps` take each of them to the image, and come back corrected.
    """
    pairs = [pair for other in kin for pair in ((other, image), (image, other))]
    maps, unsettled = maps.copy(), np.arange(len(kin))
    fine = np.empty((len(kin), 2, residuals.MEASURES), np.float32)
    for _ in range(3):
        some = [pairs[2 * number + side] for number in unsettled for side in (0, 1)]
        prediction = predict(some, _both_ways(maps[unsettled]))
        fine[unsettled] = residuals.measure([child for _, child in some], prediction).reshape(len(unsettled), 2, -1)
        # The finer image predicts the coarser one better than the other way round, so its correction is the one to take.
        finer = np.abs(np.linalg.det(maps[unsettled])) < 1
        maps[unsettled] = np.where(finer[:, None, None], np.linalg.inv(prediction.maps[::2]), prediction.maps[1::2])
        unsettled = unsettled[np.where(finer, prediction.error[::2], prediction.error[1::2]) > MISALIGNED]
        if not len(unsettled):
            break
    traits = [child.traits for _, child in pairs]
    evidence = np.hstack([fine.reshape(len(pairs), -1), layout.measure(pairs, _both_ways(maps)), traits])
    return np.nan_to_num(evidence).clip(-50, 50).reshape(len(kin), 2, -1), maps


def _both_ways(maps: Array) -> Array:
    return np.stack([np.linalg.inv(maps), maps], axis=1).reshape(-1, 3, 3)
