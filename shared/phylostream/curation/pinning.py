"""Turn people's decisions on parents and roots into constraints on a group's tree."""

from phylostream.errors import RejectedError
from phylostream.store import decision_log, images, news
from phylostream.store.database import Connection


def settle(connection: Connection, group_id: str) -> None:
    """An image's latest decision holds, and so does the latest root."""
    members = {image.id: image for image in images.in_group(connection, group_id)}
    pins: dict[str, str] = {}  # to the parent, or from the root to itself
    for row in decision_log.standing(connection, group_id, ["parent", "root"]):
        image_id, pinned = row.detail["image_id"], row.detail.get("parent_id", row.image_id)
        if image_id in members and pinned in members:
            pins = {child: parent for child, parent in pins.items() if not (pinned == image_id and child == parent)}
            pins[image_id] = pinned
    for image in members.values():
        if (pinned := pins.get(image.id)) != image.pinned:
            images.set_pinned(connection, image.id, pinned)
            news.announce(connection, group_id, news.Redated(image.id), image.position)


def check_parent(connection: Connection, image_id: str, parent_id: str) -> None:
    above, met = parent_id, set()
    while above not in met:
        if above == image_id:
            raise RejectedError("conflict", "a version cannot descend from itself; undo the opposite decision first")
        met.add(above)
        above = (image.pinned if (image := images.get(connection, above)) else None) or above
