"""Composites and their sources, for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from phylostream.messages import Analysis, Donor, Image
from phylostream.phylogeny.describe.edits import Box


def composite_lines(analysis: Analysis) -> Iterator[str]:
    """What each composite was made from. Its reposts have the same donors, and are only counted."""
    names = {image.id: image.sightings[0].source for group in analysis.groups for image in group.images}
    for group in analysis.groups:
        composites: dict[frozenset[str], list[Image]] = {}
        for image in sorted(group.images, key=lambda image: image.parent is not None):
            if image.donors:
                composites.setdefault(frozenset(donor.id for donor in image.donors), []).append(image)
        for first, *reposts in composites.values():
            yield f"{names[first.id]}{f' (and {len(reposts)} more like it)' if reposts else ''} is made from"
            for donor in first.donors:
                yield f"  {names[donor.id]}  {_part(donor)}"


def link_lines(links: Mapping[str, Any], page: str) -> Iterator[tuple[str, dict[str, Any] | None, str]]:
    """For each link of a search: what it says, the other image's earliest sighting, and the address of its group."""
    for kind, title, other in (("made_from", "Made from", "donor"), ("used_in", "Used in", "composite")):
        for link in links[kind]:
            details = _details(link["confidence"], link["composite"]["box"], link["seconds"])
            yield f"{title} ({details})", link[other]["earliest"], f"{page}#/groups/{link[other]['group_id']}"


def _part(donor: Donor) -> str:
    return _details(donor.confidence, donor.box, donor.seconds)


def _details(confidence: float, box: Box, seconds: float | None) -> str:
    when = "" if seconds is None else f", at {seconds:.1f} s in the clip"
    return f"{confidence:.0%}, {box['width']} × {box['height']} px at {box['x']}, {box['y']}{when}"
