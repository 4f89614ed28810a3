"""Groups as CSV, a sighting to a row."""

import csv
import io
from collections.abc import Iterable

from phylostream.messages import Group, Sighting
from phylostream.phylogeny.narration import sentence
from phylostream.plain_text import escape_controls

_SIGHTING = ("source", "page_url", "image_url", "text", "published_at", "observed_at", "sighting_id")


def render_csv(groups: Iterable[Group]) -> bytes:
    """UTF-8 with a byte-order mark, without which Excel would assume a local encoding."""
    text = io.StringIO()
    # All quoted, so that a spreadsheet which splits at semicolons cannot start a cell in the middle of a caption.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(["group_id", "image_id", "parent_id", "confidence", "edits", *_SIGHTING, "made_from", "used_in"])
    for group in groups:
        for image in group.images:
            placed = [group.id, image.id, image.parent, image.confidence, sentence(image)]
            users = [use.image_id for use in group.used_in if use.part.id == image.id]
            links = [" ".join(donor.id for donor in image.donors), " ".join(users)]
            for sighting in image.sightings or [Sighting()]:
                seen = sighting.model_dump(mode="json")
                writer.writerow(map(_as_text, [*placed, *(seen[name] for name in _SIGHTING), *links]))
    return text.getvalue().encode("utf-8-sig")


def _as_text(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    starts = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms
    is_formula = isinstance(value, str) and (value.lstrip().startswith(starts) or value.startswith(("\t", "\r")))
    return escape_controls("'" * is_formula + value) if isinstance(value, str) else value
