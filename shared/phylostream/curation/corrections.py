"""Takedowns, removals and detaches. Each takes effect at once, and leaves news from which the tree then heals."""

import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, select

from phylostream.errors import RejectedError
from phylostream.store import membership, outbox
from phylostream.store.database import NotFoundError, upsert
from phylostream.store.rows import digest, unpack_affine
from phylostream.store.store import Store
from phylostream.store.tables import (
    Kind,
    State,
    dead_letters,
    events,
    features,
    images,
    inbox,
    index_log,
    news,
    sightings,
    trash,
    watches,
    withdrawals,
)

TRASH_BATCH = 20  # files deleted in one transaction; other writers wait meanwhile


def take_down(connection: Connection, image_id: str) -> None:
    """Forget an image and ban its id, whether or not it has arrived yet."""
    for table in (sightings, inbox, dead_letters):
        ids = connection.scalars(select(table.c.sighting_id).where(table.c.image_id == image_id))
        upsert(connection, withdrawals, [{"digest": digest(sighting_id)} for sighting_id in set(ids) if sighting_id])
    for table in (inbox, dead_letters):
        connection.execute(table.delete().where(table.c.image_id == image_id))
    forget(connection, [image_id])
    connection.execute(images.insert().values(id=image_id, state=State.REMOVED, changed_at=time.time()))


def remove_sighting(connection: Connection, sighting_id: str) -> bool:
    """Forget a sighting for good, and return whether it had arrived. An image goes with its last one, unbanned."""
    upsert(connection, withdrawals, [{"digest": digest(sighting_id)}])
    for table in (inbox, dead_letters):
        connection.execute(table.delete().where(table.c.sighting_id == sighting_id))
    sighting = connection.execute(select(sightings).where(sightings.c.sighting_id == sighting_id)).first()
    if sighting is None:
        return False
    image_id = sighting.image_id
    outbox.scrub_events(connection, events.c.sighting_id == sighting_id)
    connection.execute(sightings.delete().where(sightings.c.number == sighting.number))
    connection.execute(news.delete().where(news.c.sighting_id == sighting_id))
    if not connection.scalar(select(sightings.c.number).where(sightings.c.image_id == image_id).limit(1)):
        forget(connection, [image_id], sighting_id=sighting_id)
    elif sighting.group_id:
        group_id = connection.execute(select(images.c.group_id).where(images.c.id == image_id)).scalar_one()
        membership.announce(connection, group_id, Kind.WITHDRAWN, image_id=image_id, sighting_id=sighting_id)
    return True


def detach(connection: Connection, group_id: str, image_ids: Sequence[str]) -> str:
    """Move images into a new group of their own, which never merges with the one that they left. Returns its id."""
    everyone = connection.execute(select(images).where(images.c.group_id == group_id).order_by("position")).all()
    wanted = set(image_ids)
    leaving = [image for image in everyone if image.id in wanted]
    if strangers := wanted - {image.id for image in leaving}:
        raise NotFoundError(f"image {min(strangers)} is not in group {group_id}")
    if not 0 < len(leaving) < len(everyone):
        raise RejectedError("bad_request", "a detach must move at least one image, and leave at least one")
    new_id = membership.found(connection, leaving[0].id, len(leaving))
    to_frame = np.linalg.inv(unpack_affine(leaving[0].to_frame)).astype(np.float64)
    position = membership.move(connection, leaving, new_id, to_frame)
    membership.resize(connection, group_id, -len(leaving))
    membership.keep_apart(connection, new_id, [group_id, *membership.kept_from(connection, group_id)])
    membership.announce(connection, group_id, Kind.DETACHED, detail=[image.id for image in leaving])
    membership.announce(connection, new_id, Kind.FOUNDED, position=position)
    unfinished = news.update().where(news.c.group_id == group_id, news.c.image_id.in_(wanted))
    connection.execute(unfinished.values(group_id=new_id, position=position))
    published = sightings.update().where(sightings.c.image_id.in_(wanted), sightings.c.group_id.is_not(None))
    connection.execute(published.values(group_id=new_id))
    for each in (group_id, new_id):
        membership.keep_searchable(connection, each)
    return new_id


def forget(connection: Connection, image_ids: Sequence[str], *, sighting_id: str | None = None) -> None:
    """Delete all that is held of some images. Their files go when the trash is emptied."""
    leaving: dict[str, list[str]] = defaultdict(list)
    for image in connection.execute(select(images).where(images.c.id.in_(image_ids), images.c.group_id.is_not(None))):
        leaving[image.group_id].append(image.id)
    last = membership.last_sequence(connection)
    theirs = select(sightings.c.sighting_id).where(sightings.c.image_id.in_(image_ids))
    outbox.scrub_events(connection, events.c.sighting_id.in_(theirs))
    for table in (sightings, features, watches, news):
        connection.execute(table.delete().where(table.c.image_id.in_(image_ids)))
    connection.execute(images.delete().where(images.c.id.in_(image_ids)))
    upsert(connection, trash, [{"image_id": image_id} for image_id in image_ids])
    gone = [image_id for ids in leaving.values() for image_id in ids]
    connection.execute(index_log.delete().where(index_log.c.image_id.in_(gone)))
    membership.log(connection, [(image_id, None, b"") for image_id in gone], after=last)
    for group_id, ids in leaving.items():
        membership.resize(connection, group_id, -len(ids))
        membership.announce(connection, group_id, Kind.REMOVED, sighting_id=sighting_id, detail=ids)
        membership.keep_searchable(connection, group_id)


def empty_trash(store: Store, image_id: str | None = None) -> bool:
    """Delete some of the files of forgotten images, or one in particular. Returns whether there were any."""
    batch = select(trash.c.image_id).limit(TRASH_BATCH)
    if image_id:
        batch = batch.where(trash.c.image_id == image_id)
    with store.database.connect() as connection:
        if not connection.scalar(batch):
            return False
    store.objects.check()  # so as not to hold up the other writers by waiting for a store that is down
    # An arrival writes its row before its file, so inside a transaction no file that is wanted can look unwanted.
    with store.database.write() as connection:
        ids = connection.scalars(batch).all()
        wanted = select(images.c.id).where(images.c.id.in_(ids), images.c.state != State.REMOVED)
        store.objects.delete(list(set(ids) - set(connection.scalars(wanted))))
        connection.execute(trash.delete().where(trash.c.image_id.in_(ids)))
    return True
