"""The images that the detector can find, and look at."""

import numpy as np
from cachetools import LRUCache

from phylostream.detection.assignment import Catalog
from phylostream.detection.index_entries import Entries
from phylostream.detection.search.index import Index
from phylostream.detection.verification.view import NO_SPOTS, View
from phylostream.geometry import Array

CACHED_BYTES = 32 * 2**20  # the views of a spreading picture are checked again and again
VIEW_BYTES, PAGE_BYTES = 150_000, 2_400_000


class Holdings:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.index = catalog, Index()
        self.footprints: dict[str, bytes] = {}
        self.spots: dict[str, Array] = {}
        self._views: LRUCache[str, View] = LRUCache(CACHED_BYTES, _weight)

    def follow(self, image_id: str, group_id: str | None, data: bytes) -> None:
        if group_id is None or data:
            self.index.remove(image_id)
            for kept in (self.footprints, self.spots, self._views):
                kept.pop(image_id, None)
        if group_id is not None:
            entries = Entries.from_bytes(data)
            if entries.footprint:
                self.footprints[image_id] = entries.footprint
            if len(entries.spots):
                self.spots[image_id] = np.array(entries.spots)
            self.index.put(image_id, group_id, entries.codes)

    def view(self, image_id: str) -> View | None:
        """None if the image has just been removed."""
        if (view := self._views.get(image_id)) is None and (features := self.catalog.features(image_id)):
            view = self._views[image_id] = View(features, self.spots.get(image_id, NO_SPOTS))
        return view


def _weight(view: View) -> int:
    clip = sum(len(moment.preview) for moment in view.features.moments)
    return min(VIEW_BYTES + PAGE_BYTES * bool(view.features.page) + clip, CACHED_BYTES)
