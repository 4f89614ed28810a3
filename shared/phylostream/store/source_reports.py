"""The latest report of each source's health."""

import time

from sqlalchemy import Connection, select

from phylostream.redaction import redact
from phylostream.source_health import SourceHealth
from phylostream.store.database import upsert
from phylostream.store.tables import source_reports

KEPT_SECONDS = 7 * 86_400  # after its last report
MAX_LISTED = 5000


def save(connection: Connection, health: SourceHealth) -> None:
    hidden = {"name": redact(health.name), "last_error": health.last_error and redact(health.last_error)}
    report = health.model_dump(mode="json", exclude={"state"}) | hidden
    upsert(connection, source_reports, [{"id": health.id, "received_at": time.time(), "report": report}])
    connection.execute(source_reports.delete().where(source_reports.c.received_at < time.time() - KEPT_SECONDS))


def listed(connection: Connection) -> list[SourceHealth]:
    kept = select(source_reports.c.report).where(source_reports.c.received_at >= time.time() - KEPT_SECONDS)
    reports = connection.scalars(kept.order_by(source_reports.c.received_at.desc()).limit(MAX_LISTED))
    return sorted(map(SourceHealth.model_validate, reports), key=lambda health: health.name)
