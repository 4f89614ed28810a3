"""The nearest-neighbour index: which groups hold descriptors like this one."""

from typing import Any, NamedTuple

import faiss
import numpy as np

from phylostream.features.quantizer import CODE_SIZE, shipped_quantizer
from phylostream.geometry import Array

GROUPS = 6  # that a probe reports
NEIGHBOURS = 24  # enough to see past one group's own images to the others
MIN_CELLS, MAX_CELLS = 2, 24  # that a probe reads, each of them whole, since its newest codes come last
USUAL_CODES = 3000  # a probe reads fewer cells as they fill, to stay near this
CROWDING = 8  # the cells that probes go to hold about this many times the mean
# A sweep looks up all of an image's keypoints at once, each for a small part of a probe's cost.
SWEPT_NEIGHBOURS, DEEPLY_SWEPT_NEIGHBOURS = 4, 16
SWEPT_CELLS = 3
PURGE_SHARE = 0.01  # of the images; a purge reads the whole index, so removals are saved up


class Hit(NamedTuple):
    group_id: str
    image_id: str
    distance: float


class Index:
    def __init__(self) -> None:
        self._faiss = shipped_quantizer().new_index()
        self._slots: dict[str, int] = {}  # by image id
        self._owners: dict[int, tuple[str, str]] = {}  # group and image id, by slot
        self._members: dict[str, list[str]] = {}  # image ids, by group id
        self._next_slot = 0
        self._dead_slots: list[int] = []

    def __len__(self) -> int:
        return len(self._slots)

    def members(self, group_id: str) -> list[str]:
        """A group's indexed images."""
        return self._members.get(group_id, [])

    def put(self, image_id: str, group_id: str, entries: bytes) -> None:
        """Index an image's codes, or move those that it has already to another group."""
        if (slot := self._slots.get(image_id)) is not None:
            self._disown(slot)
        elif entries:
            slot = self._slots[image_id] = self._next_slot
            self._next_slot += 1
            codes = np.frombuffer(entries, np.uint8).reshape(-1, CODE_SIZE)
            self._faiss.add_sa_codes(codes, np.full(len(codes), slot, np.int64))
        else:
            return
        self._owners[slot] = group_id, image_id
        self._members.setdefault(group_id, []).append(image_id)

    def remove(self, image_id: str) -> None:
        if (slot := self._slots.pop(image_id, None)) is None:
            return
        self._disown(slot)
        self._dead_slots.append(slot)
        if len(self._dead_slots) > PURGE_SHARE * len(self):
            faiss.omp_set_num_threads(1)
            self._faiss.remove_ids(faiss.IDSelectorBatch(np.array(self._dead_slots, np.int64)))
            self._dead_slots.clear()

    def probe(self, descriptors: Array, apart_from: str | None = None) -> list[list[Hit]]:
        """For each compact descriptor, its nearest neighbour in each of the nearest groups, nearest first."""
        faiss.omp_set_num_threads(1)
        self._faiss.nprobe = self._affordable_cells()
        squares, slots = self._faiss.search(descriptors.astype(np.float32), NEIGHBOURS)
        rows = zip(slots.tolist(), squares.tolist(), strict=True)
        return [self._nearest_by_group(*row, apart_from) for row in rows]

    def sweep(self, descriptors: Array, *, deep: bool) -> tuple[Array, Array]:
        """The distances to each descriptor's neighbours, and their slots, or -1. Unless `deep`, many are missed."""
        faiss.omp_set_num_threads(1)
        vectors, affordable = descriptors.astype(np.float32), self._affordable_cells()
        self._faiss.nprobe = affordable if deep else min(SWEPT_CELLS, affordable // 2)
        if deep:
            squares, slots = self._faiss.search(vectors, DEEPLY_SWEPT_NEIGHBOURS)
        else:
            cells = shipped_quantizer().nearest_cells(descriptors, self._faiss.nprobe)
            search: Any = self._faiss.search_preassigned  # its type hints are those of the C++ call that it wraps
            squares, slots = search(vectors, SWEPT_NEIGHBOURS, cells, np.zeros(cells.shape, np.float32))
        return np.sqrt(squares), slots

    def owner(self, slot: int) -> tuple[str, str] | None:
        """The group and the image whose codes are in a slot, unless it was removed."""
        return self._owners.get(slot)

    def _affordable_cells(self) -> int:
        codes_per_cell = CROWDING * self._faiss.ntotal / self._faiss.nlist
        return max(MIN_CELLS, min(MAX_CELLS, int(USUAL_CODES / (codes_per_cell + 1))))

    def _nearest_by_group(self, slots: list[int], squares: list[float], apart_from: str | None) -> list[Hit]:
        hits: dict[str, Hit] = {}
        for slot, square in zip(slots, squares, strict=True):
            if (owner := self._owners.get(slot)) and owner[0] not in hits and owner[0] != apart_from:
                hits[owner[0]] = Hit(*owner, square**0.5)
                if len(hits) == GROUPS:
                    break
        return list(hits.values())

    def _disown(self, slot: int) -> None:
        group_id, image_id = self._owners.pop(slot)
        self._members[group_id].remove(image_id)
        if not self._members[group_id]:
            del self._members[group_id]
