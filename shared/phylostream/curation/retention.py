"""Forget what is old. Nothing is banned: an expired picture that is seen again is a new picture."""

from typing import NamedTuple

from phylostream.curation.corrections import forget
from phylostream.store import groups, images, ledger, outbox
from phylostream.store.database import Connection

IMAGES_AT_ONCE, ROWS_AT_ONCE = 100, 1000  # in one transaction, though a group is never split; other writers wait


class Expired(NamedTuple):
    groups: int
    images: int
    events: int
    dead_letters: int


def expire(connection: Connection, cutoff: float, relayed: bool) -> Expired:
    """Forget some of what last arrived before `cutoff`. A picture goes whole; one that is watched or judged stays.

    With `relayed`, so do events and dead letters that have yet to reach Kafka.
    """
    leaving, count = images.rejected_before(connection, cutoff, IMAGES_AT_ONCE), 0
    for group_id in groups.dormant(connection, cutoff, IMAGES_AT_ONCE):
        if len(leaving) < IMAGES_AT_ONCE:
            leaving += images.in_group(connection, group_id)
            count += 1
    forget(connection, leaving)
    expired = Expired(
        count,
        len(leaving),
        outbox.delete_oldest(connection, "events", cutoff, ROWS_AT_ONCE, relayed=relayed),
        outbox.delete_oldest(connection, "dead_letters", cutoff, ROWS_AT_ONCE, relayed=relayed),
    )
    if any(expired):
        ledger.count_deletion(connection)
    return expired
