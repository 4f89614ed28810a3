"""Takedowns, removals and detaches. Each takes effect at once, and leaves news from which the tree then heals."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from phylostream.errors import RejectedError
from phylostream.redaction import stored_id
from phylostream.store import (
    decision_log,
    donors,
    groups,
    images,
    inbox,
    index_log,
    ledger,
    membership,
    news,
    outbox,
    private_photos,
    sightings,
    trash,
    watches,
)
from phylostream.store.database import Connection, NotFoundError
from phylostream.store.rows import ImageRow, State


def take_down(connection: Connection, *image_ids: str) -> None:
    """Forget images and ban their ids, whether or not they have arrived yet. `erasure` deletes what they leave."""
    forget(connection, [image for image_id in image_ids if (image := images.get(connection, image_id))])
    for image_id in image_ids:
        waiting = inbox.of_image(connection, image_id)
        for number in waiting:
            inbox.remove(connection, number)
        sightings.withdraw(connection, [*waiting.values(), *outbox.delete_letters_of_image(connection, image_id)])
        news.drop_image(connection, image_id)
        news.drop_removed_id(connection, image_id)
        private_photos.delete(connection, image_id)
        images.ban(connection, image_id)
    watches.drop(connection, image_ids)
    trash.add(connection, image_ids)


def remove_sighting(connection: Connection, given_id: str) -> ImageRow | None:
    """Forget a sighting for good, and return its image if it had arrived. An image goes with its last one, unbanned."""
    sighting_id = stored_id(given_id)
    sightings.withdraw(connection, [sighting_id])
    outbox.delete_letters_of_sighting(connection, sighting_id)
    ledger.count_deletion(connection)
    if waiting := inbox.of_sighting(connection, sighting_id):
        inbox.remove(connection, waiting.number)
    if (sighting := sightings.get(connection, sighting_id)) is None:
        return None
    outbox.scrub_sightings(connection, [sighting_id])
    sightings.delete(connection, [sighting_id])
    news.drop_sighting(connection, sighting_id)
    image = images.get(connection, sighting.image_id)
    if image is None or image.state == State.REMOVED:
        return image
    if not sightings.of_image(connection, image.id, limit=1):
        forget(connection, [image], sighting_id=sighting_id)
        news.drop_image(connection, image.id)
        return image
    if sighting.group_id and image.group_id:
        news.announce(connection, image.group_id, news.Withdrawn(image.id, sighting_id))
    if sighting.published_at is not None and sighting.published_at == image.stated_at:
        redate(connection, image, sightings.earliest_stated(connection, image.id))
    return image


def redate(connection: Connection, image: ImageRow, stated_at: float | None) -> None:
    """Trees weigh the earliest date that is stated for an image."""
    if stated_at != image.stated_at:
        images.set_stated_at(connection, image.id, stated_at)
        if image.group_id:
            news.announce(connection, image.group_id, news.Redated(image.id), image.position)


def detach(connection: Connection, group_id: str, image_ids: Sequence[str]) -> str:
    """Move images into a new group of their own, which never merges with the one that they left. Returns its id."""
    group_id, wanted = groups.living(connection, group_id).id, set(image_ids)
    everyone = images.in_group(connection, group_id)
    leaving = [image for image in everyone if image.id in wanted]
    if strangers := wanted.difference(image.id for image in leaving):
        raise NotFoundError(f"image {min(strangers)} is not in group {group_id}")
    if not 0 < len(leaving) < len(everyone):
        raise RejectedError("bad_request", "a detach must move at least one image, and leave at least one")
    watches.bequeath(connection, group_id, wanted)  # nobody can say which of the two pictures was meant
    new_id = split(connection, group_id, leaving)
    membership.keep_apart(connection, new_id, [group_id])
    return new_id


def split(connection: Connection, group_id: str, leaving: Sequence[ImageRow]) -> str:
    """Move some of a group's images into a new one, and return its id."""
    ids = [image.id for image in leaving]
    new_id = groups.found(connection, ids[0], len(ids))
    to_frame = np.linalg.inv(leaving[0].member.to_frame).astype(np.float64)
    position = membership.move(connection, leaving, new_id, to_frame)
    membership.move_sightings(connection, ids, new_id)
    groups.resize(connection, group_id, -len(ids))
    membership.keep_apart(connection, new_id, membership.kept_from(connection, group_id))
    decision_log.follow_images(connection, group_id, ids, new_id)
    news.announce(connection, group_id, news.Detached(ids))
    news.announce(connection, new_id, news.Founded(), position)
    news.move(connection, group_id, ids, new_id, position)
    donors.announce(connection, donors.touching(connection, ids))
    for each in (group_id, new_id):
        membership.keep_searchable(connection, each)
    return new_id


def forget(connection: Connection, leaving: Sequence[ImageRow], *, sighting_id: str | None = None) -> None:
    """Take images out of the index and their groups, and put them in the trash. Their news is the caller's to drop."""
    if not leaving:
        return
    ids, by_group = [image.id for image in leaving], defaultdict[str, list[str]](list)
    for image in leaving:
        if image.group_id:
            by_group[image.group_id].append(image.id)
    for group_id, members in by_group.items():
        watches.bequeath(connection, group_id, set(members))
    watches.drop(connection, ids)
    donors.delete(connection, ids)
    images.delete(connection, ids)
    trash.add(connection, ids)
    index_log.replace(connection, [index_log.Entry(image.id, None) for image in leaving if image.group_id])
    for group_id, members in by_group.items():
        groups.resize(connection, group_id, -len(members))
        news.announce(connection, group_id, news.Removed(members, sighting_id))
        membership.keep_searchable(connection, group_id)
