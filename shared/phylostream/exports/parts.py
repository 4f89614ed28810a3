"""The parts that a group's images took and gave, as a report shows them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from phylostream.geometry import Size
from phylostream.messages import Donor, Group

MAX_PARTS = 24  # each way, for one group
PIXELS = 360


@dataclass(frozen=True)
class Side:
    id: str
    picture: str | None  # a data URL
    size: Size


@dataclass(frozen=True)
class ShownPart:
    composite: Side
    donor: Side
    part: Donor


def shown_parts(
    group: Group, size: Callable[[str], Size], picture: Callable[[str, int], str | None]
) -> dict[str, list[ShownPart]]:
    """Under their headings, one for each donor and one for each picture that it was used in."""

    def side(image_id: str) -> Side:
        return Side(image_id, picture(image_id, PIXELS), size(image_id))

    def shown(parts: dict[str, tuple[str, Donor]]) -> Iterator[ShownPart]:
        for image_id, part in list(parts.values())[:MAX_PARTS]:
            yield ShownPart(side(image_id), side(part.id), part)

    taken = {donor.id: (image.id, donor) for image in reversed(group.images) for donor in image.donors}
    given = {use.group_id: (use.image_id, use.part) for use in reversed(group.used_in)}
    return {"Made from": list(shown(taken)), "Used in": list(shown(given))}
