"""Tell two panels of a collage, which never share a group, from two parts of one photograph.

A seam parts them only if the image that has it shows both. A framed crop has seams too, but beyond them lies its
frame, and not the rest of the photograph.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from phylostream.detection.composites.footprints import Footprint
from phylostream.detection.verification.agreement import MIN_AGREEING, MIN_CORRELATION
from phylostream.detection.verification.tiles import compare_tiles
from phylostream.detection.verification.view import View
from phylostream.geometry import Affine, transform

# An image's view and the map from it to the query's full-size pixels, or None if the image was removed.
Place = Callable[[str], tuple[View, Affine] | None]


@dataclass(frozen=True, eq=False)
class Part:
    """An image's footprint in the query's full-size pixels."""

    image_id: str
    footprint: Footprint
    place: Place  # for the image and for its match

    def is_other_panel(self, other: "Part") -> bool:
        if not self.footprint.is_other_panel(other.footprint):
            return False
        return self._facing(other).is_other_panel(other._facing(self))

    def is_same_panel(self, other: "Part") -> bool:
        return self.footprint.is_same_panel(other.footprint) or self._facing(other).is_same_panel(other._facing(self))

    def _facing(self, other: "Part") -> Footprint:
        """The footprint, with only those seams beyond which the other part is to be seen."""
        shown = np.array([self._shows(side, other) for side in (0, 1)])
        return replace(self.footprint, seams=self.footprint.seams * shown[:, None, None])

    def _shows(self, side: int, other: "Part") -> bool:
        """Whether the image (side 0) or its match (side 1) shows the other part beyond its seams. In doubt, it does."""
        image_id = (self.image_id, self.footprint.match_id)[side]
        if not self.footprint.seams[side].any() or image_id in (other.image_id, other.footprint.match_id):
            return True
        if not ((ours := self.place(image_id)) and (theirs := other.place(other.image_id))):
            return True
        (view, to_query), (other_view, other_to_query) = ours, theirs
        if (tiles := compare_tiles(view.luma, other_view.luma, np.linalg.inv(other_to_query) @ to_query)) is None:
            return False
        alike = transform(to_query, tiles.centres[tiles.correlation > MIN_CORRELATION])
        return bool((other.footprint.covers(alike) & self.footprint.cuts_off(alike)[side]).sum() >= MIN_AGREEING)
