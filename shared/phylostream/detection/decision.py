"""What the detector reads, and what it answers."""

from dataclasses import dataclass, field
from typing import Protocol

from phylostream.features.extraction import Features
from phylostream.geometry import Affine, Member


class Catalog(Protocol):
    """The images and groups that have been decided so far."""

    def features(self, image_id: str) -> Features | None: ...

    def member(self, image_id: str) -> Member | None: ...

    def size(self, group_id: str) -> int: ...

    def kept_apart(self, group_id: str, other_id: str) -> bool:
        """Whether someone has ruled that these two groups are different pictures."""
        ...


@dataclass(frozen=True, eq=False)
class Match:
    """A held image that the pixels confirm as a copy."""

    image_id: str
    group_id: str
    to_match: Affine  # from the query's pixels to that image's
    agreement: float  # the share of the picture that agrees


@dataclass(frozen=True, eq=False)
class Decision:
    group_id: str | None  # None for a new picture
    to_frame: Affine
    anchor_id: str | None
    entries: bytes  # for `Detector.follow`; empty when the index covers the group well enough already
    probes: int
    posterior: float  # what the probes alone gave this answer, before the pixels confirmed it
    matches: list[Match] = field(default_factory=list)  # best first
    absorbed: dict[str, Affine] = field(default_factory=dict)  # groups that merge in, and the maps from their frames
