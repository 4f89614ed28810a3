"""Choose which copies enter the index, so that a thousand of one photo take no more room than a few dozen."""

from phylostream.detection.index_entries import Entries
from phylostream.detection.links import MIN_UNEXPLAINED, TOP_KEYPOINTS, Link
from phylostream.detection.verification.view import View
from phylostream.features.extraction import Features, places
from phylostream.features.quantizer import shipped_quantizer
from phylostream.geometry import transform

# A group indexes its first few images, and after that only those that look different, up to a limit.
MIN_INDEXED, MAX_INDEXED = 3, 16
MAX_WITH_SPOTS = 64  # a much doctored picture has many versions, each with a part that a donor may yet come for
SPOT_KEYPOINTS, SPOT_CELLS = 160, 4  # with a code in several cells, even a shallow sweep finds them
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
        return entries_of(view, footprint.to_bytes())
    is_unfamiliar = is_altered or link.inliers < FAMILIAR_INLIERS or view.features.moments
    wanted = MAX_WITH_SPOTS if len(view.spots) else MAX_INDEXED if is_unfamiliar else MIN_INDEXED
    return entries_of(view) if indexed < wanted else b""


def entries_of(view: View, footprint: bytes = b"") -> bytes:
    """The image's usual codes, and more for the keypoints in its spots."""
    codes = view.features.entries
    if len(view.spots):
        codes += shipped_quantizer().encode(view.spot_keypoints["descriptor"][:SPOT_KEYPOINTS], SPOT_CELLS)
    return Entries(codes, footprint, view.spots).to_bytes()


def reissued(old_entries: bytes, features: Features) -> bytes:
    """The entries of an image whose features were recomputed. One that was not indexed stays so."""
    old = Entries.from_bytes(old_entries)
    return old_entries and entries_of(View(features, old.spots), old.footprint)


def _is_collage(view: View, link: Link) -> bool:
    """Whether another picture lies beyond its seams. Frames and captions get few of the best keypoints."""
    best = places(view.features.keypoints[:TOP_KEYPOINTS])
    beyond, _ = link.part.footprint.cuts_off(transform(view.to_full_size, best))
    return bool(beyond.sum() >= MIN_UNEXPLAINED)
