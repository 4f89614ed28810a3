"""Choose one process for a job. Every such job is safe to do twice, so a lease only saves effort."""

import time

from sqlalchemy import select

from phylostream.store.database import Database, upsert
from phylostream.store.tables import leases

DURATION = 6.0  # seconds: the longest that a job waits for a holder that has died


def hold(database: Database, name: str, holder: str) -> bool:
    """Take a lease or renew it, unless another process has it."""
    now = time.time()
    is_running = leases.c.expires_at.between(now, now + 10 * DURATION)  # a later end was written under a wrong clock
    taken = select(leases.c.name).where(leases.c.name == name, leases.c.holder != holder, is_running)
    with database.connect() as connection:
        if connection.scalar(taken):
            return False
    with database.write() as connection:
        if connection.scalar(taken):
            return False
        upsert(connection, leases, [{"name": name, "holder": holder, "expires_at": time.time() + DURATION}])
    return True


def release(database: Database, holder: str) -> None:
    with database.write() as connection:
        connection.execute(leases.delete().where(leases.c.holder == holder))
