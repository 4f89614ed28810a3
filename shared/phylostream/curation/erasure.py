"""Erase what forgotten images leave behind, in turns short enough that no other writer waits long.

It can be stopped at any point and taken up by any process. An image that arrives again waits until it is done.
"""

import time
from collections.abc import Sequence

from phylostream.store import ledger, outbox, sightings, stored_features, trash, uploads
from phylostream.store.database import Connection
from phylostream.store.store import Store

IMAGES_AT_ONCE = 20
ROWS_AT_ONCE = 500  # sightings or events in one transaction


def erase_some(store: Store, among: Sequence[str] | None = None) -> bool:
    """Erase some images in the trash, or some of those given. Returns whether there were any."""
    with store.database.connect() as connection:
        if not (image_ids := trash.unclaimed(connection, IMAGES_AT_ONCE, among)):
            return False
    claimed: Sequence[str] | None = None
    while claimed is None:
        with store.database.write_in_turn() as connection:
            claimed_at = time.time()
            if not _erase_rows(connection, image_ids):
                claimed = trash.claim(connection, image_ids, claimed_at)
    deleted = []
    try:
        for image_id in claimed:
            if time.time() < claimed_at + trash.CLAIM_SECONDS / 2:  # later, the delete might outlast the claim
                store.objects.delete(image_id)
                deleted.append(image_id)
    finally:
        with store.database.write() as connection:
            trash.let_go(connection, claimed, claimed_at, deleted)
    return True


def discard_some_upload(store: Store) -> bool:
    """Delete a part of a file that no longer waits in the inbox. Returns whether there was one."""
    with store.database.connect() as connection:
        if not (key := uploads.next_loose(connection)):
            return False
    with store.database.write_in_turn() as connection:
        uploads.delete_some(connection, key)
        ledger.count_deletion(connection)
    return True


def erase(store: Store, image_ids: Sequence[str]) -> bool:
    """Returns False if another process is deleting one of their files just now."""
    while erase_some(store, image_ids) or discard_some_upload(store):
        pass
    with store.database.connect() as connection:
        return not any(trash.holds(connection, image_id) for image_id in image_ids)


def _erase_rows(connection: Connection, image_ids: Sequence[str]) -> bool:
    """Returns whether there may be more."""
    is_banned = trash.still_unwanted(connection, image_ids)
    some = sightings.some_of(connection, list(is_banned), ROWS_AT_ONCE)
    sighting_ids = [sighting.sighting_id for sighting in some]
    sightings.withdraw(connection, [sighting.sighting_id for sighting in some if is_banned[sighting.image_id]])
    outbox.scrub_sightings(connection, sighting_ids)
    sightings.delete(connection, sighting_ids)
    stored_features.delete(connection, list(is_banned))
    scrubbed = outbox.scrub_removed_ids(connection, [each for each in is_banned if is_banned[each]], ROWS_AT_ONCE)
    ledger.count_deletion(connection)
    return ROWS_AT_ONCE in (len(some), scrubbed)
