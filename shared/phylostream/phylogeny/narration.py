"""What may be said of a tree. An edge that is not sure is no evidence that anybody did anything."""

from collections.abc import Mapping
from typing import Protocol

from phylostream.messages import SURE
from phylostream.phylogeny.describe.edits import Edits
from phylostream.phylogeny.placement import ASSERTED

UNSEEN = "an original that was not seen"


class Entry(Protocol):
    """A `Placement`, or an image of a `Group`."""

    @property
    def parent(self) -> str | None: ...
    @property
    def confidence(self) -> float | None: ...
    @property
    def edits(self) -> Edits | None: ...
    @property
    def no_ancestor_held(self) -> float | None: ...


def is_sure(entry: Entry) -> bool:
    return (entry.confidence or 0) >= SURE


def is_stray(entry: Entry) -> bool:
    """Whether its parent is probably only a cousin."""
    return entry.parent is not None and (entry.no_ancestor_held or 0) > 0.5


def sentence(entry: Entry) -> str | None:
    """Its edits: as things done on a sure edge, and as differences from the parent on any other."""
    edits = entry.edits or {}
    return edits.get("summary") if is_sure(entry) else edits.get("differences", edits.get("summary"))


def shown_parents(tree: Mapping[str, Entry]) -> dict[str, str | None]:
    """What to hang each version under.

    If there are strays, they and the roots go under the root that a person set, or under UNSEEN, which is no image.
    """
    asserted = (image_id for image_id, entry in tree.items() if not entry.parent and entry.confidence == ASSERTED)
    top = next(asserted, UNSEEN) if any(map(is_stray, tree.values())) else None
    under = {image_id: top if is_stray(entry) else entry.parent or top for image_id, entry in tree.items()}
    return {image_id: None if above == image_id else above for image_id, above in under.items()}
