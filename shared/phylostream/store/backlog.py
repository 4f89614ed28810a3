"""The work that has reached the store and is not yet published."""

import time

from sqlalchemy import Connection, func, select

from phylostream.store.rows import State
from phylostream.store.tables import IS_FILE, images, inbox, news

_RECEIVED, _EXTRACTED = images.c.state == State.RECEIVED, images.c.state == State.EXTRACTED
_COUNTS = {
    "inbox": select(func.count()).select_from(inbox),
    "feature": select(func.count()).where(_RECEIVED),
    "detector": select(func.count()).where(_EXTRACTED),
    "phylogeny": select(func.count()).select_from(news),
}
# A URL waits for its host, which is not our delay.
_OLDEST = {
    "inbox": select(inbox.c.due_at).where(IS_FILE).order_by(inbox.c.number).limit(1),
    "feature": select(func.min(images.c.changed_at)).where(_RECEIVED),
    "detector": select(func.min(images.c.changed_at)).where(_EXTRACTED),
    "phylogeny": select(news.c.created_at).order_by(news.c.number).limit(1),
}


def counts(connection: Connection) -> dict[str, int]:
    """How many things wait for each stage."""
    return {stage: connection.execute(count).scalar_one() for stage, count in _COUNTS.items()}


def ages(connection: Connection) -> dict[str, float]:
    """For how many seconds the oldest of them has waited."""
    now = time.time()
    return {stage: max(0, now - (connection.scalar(oldest) or now)) for stage, oldest in _OLDEST.items()}
