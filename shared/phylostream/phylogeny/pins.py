"""Parents and roots that people have asserted. The solver works round them."""

from collections.abc import Sequence

from phylostream.geometry import Member


def pins_in_force(members: Sequence[Member]) -> dict[int, int]:
    """The place of each pinned member's parent, or its own for the root.

    A pin waits while its parent is not held. Of two that cannot both hold, the earlier member's does.
    """
    asserted = [(place, member.pinned) for place, member in enumerate(members) if member.pinned]
    places = {member.image_id: place for place, member in enumerate(members)} if asserted else {}
    pins: dict[int, int] = {}
    for place, parent_id in asserted:
        if (parent := places.get(parent_id)) is None:
            continue
        top = parent
        while pins.get(top, top) != top:
            top = pins[top]
        is_possible = all(child != above for child, above in pins.items()) if parent == place else top != place
        if is_possible:
            pins[place] = parent
    return pins
