"""Choose which copies enter the index, so that a thousand of one photo take no more room than a few dozen."""

import numpy as np

from phylostream.detection.composites.footprints import STORED
from phylostream.detection.links import MIN_UNEXPLAINED, TOP_KEYPOINTS, Link
from phylostream.detection.verification.overlap import View
from phylostream.features.extraction import Features
from phylostream.features.quantizer import CODE_SIZE
from phylostream.geometry import transform

# A group indexes its first few images, and after that only those that look different, up to a limit.
MIN_INDEXED, MAX_INDEXED = 3, 16
FAMILIAR_INLIERS, FAMILIAR_AGREEMENT = 30, 0.85

# A collage, or a narrower part than the group has met, is indexed too, with its footprint before its codes.
# Past the first few, only if it may be a collage's source, so that many crops of a collage leave room for those.
MIN_FOOTPRINTS, MAX_FOOTPRINTS = 4, 16


def entries_for(view: View, link: Link, indexed: int) -> bytes:
    """What to index of an image that joins a group with this many images indexed. It may be nothing."""
    footprint, held = link.part.footprint, [part.footprint for part in link.held]
    is_altered, is_collage = link.overlap.agreement < FAMILIAR_AGREEMENT, _is_collage(view, link)
    may_be_source = is_altered or is_collage or not all(map(footprint.is_same_panel, held))
    has_room = len(held) < (MAX_FOOTPRINTS if may_be_source else MIN_FOOTPRINTS)
    if has_room and (is_collage or not any(map(footprint.contains, held))):
        return footprint.to_bytes() + view.features.entries
    wanted = MAX_INDEXED if is_altered or link.inliers < FAMILIAR_INLIERS else MIN_INDEXED
    return view.features.entries if indexed < wanted else b""


def split_entries(entries: bytes) -> tuple[bytes, bytes]:
    """The footprint, which may be empty, and the codes. A footprint's length is no multiple of a code's."""
    length = STORED.itemsize if len(entries) % CODE_SIZE else 0
    return entries[:length], entries[length:]


def reissued(old_entries: bytes, features: Features) -> bytes:
    """The entries of an image whose features were recomputed. One that was not indexed stays so."""
    footprint, _ = split_entries(old_entries)
    return footprint + features.entries if old_entries else b""


def _is_collage(view: View, link: Link) -> bool:
    """Whether another picture lies beyond its seams. Frames and captions get few of the best keypoints."""
    best = view.features.keypoints["position"][:TOP_KEYPOINTS]
    beyond, _ = link.part.footprint.cuts_off(transform(view.to_full_size, np.column_stack([best.real, best.imag])))
    return bool(beyond.sum() >= MIN_UNEXPLAINED)
