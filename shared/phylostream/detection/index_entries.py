"""What the index log holds of one image: FAISS codes, after a footprint and spots if it has them."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from phylostream.detection.composites.footprints import STORED
from phylostream.detection.verification.view import NO_SPOTS
from phylostream.features.quantizer import CODE_SIZE
from phylostream.geometry import Array

MAX_SPOTS = 3
_SPOTS_SIZE = MAX_SPOTS * 2 * 2 * 4
# The lengths of the two optional parts, by what they leave when the whole is divided into codes.
_LENGTHS = {sum(each) % CODE_SIZE: each for each in itertools.product((0, STORED.itemsize), (0, _SPOTS_SIZE))}


@dataclass(frozen=True, eq=False)
class Entries:
    codes: bytes
    footprint: bytes = b""
    spots: Array = field(default_factory=lambda: NO_SPOTS)  # see `View`

    def to_bytes(self) -> bytes:
        spots = self.spots[:MAX_SPOTS].astype("<f4").tobytes()
        return self.footprint + (spots and spots.ljust(_SPOTS_SIZE, b"\0")) + self.codes

    @classmethod
    def from_bytes(cls, data: bytes) -> "Entries":
        footprint, spots = _LENGTHS[len(data) % CODE_SIZE]
        boxes = np.frombuffer(data[footprint : footprint + spots], "<f4").reshape(-1, 2, 2)
        return cls(data[footprint + spots :], data[:footprint], boxes[boxes.any(axis=(1, 2))])
