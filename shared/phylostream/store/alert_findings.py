"""What each rule has yet to say of each picture, and what has been noticed already."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from phylostream.store.database import upsert
from phylostream.store.rows import select_row
from phylostream.store.tables import alert_findings, alert_notices

CURSOR = "events alerted"  # the mark up to which events have been looked at


class FindingRow(NamedTuple):
    """It names its sighting and does not copy it, so that one which is removed meanwhile is never sent."""

    rule_id: str
    group_id: str
    image_id: str
    sighting_id: str
    summary: str
    times: int  # that it has happened since the last message; 0 while the picture only waits out its hold
    due_at: float
    hold: float  # the seconds that were kept after the last message


class Notice(NamedTuple):
    at: float
    level: int


_SELECT = select_row(FindingRow, alert_findings)


def get(connection: Connection, rule_id: str, group_id: str) -> FindingRow | None:
    this = alert_findings.c.rule_id == rule_id, alert_findings.c.group_id == group_id
    row = connection.execute(_SELECT.where(*this)).first()
    return FindingRow._make(row) if row else None


def save(connection: Connection, findings: list[FindingRow]) -> None:
    upsert(connection, alert_findings, [finding._asdict() for finding in findings])


def ripe(connection: Connection, rule_id: str, now: float, limit: int) -> list[FindingRow]:
    waiting = _SELECT.where(alert_findings.c.rule_id == rule_id, alert_findings.c.times > 0)
    rows = connection.execute(
        waiting.where(alert_findings.c.due_at <= now).order_by(alert_findings.c.due_at).limit(limit)
    )
    return [FindingRow._make(row) for row in rows]


def count_by_rule(connection: Connection) -> dict[str, int]:
    waiting = select(alert_findings.c.rule_id, func.count()).where(alert_findings.c.times > 0)
    return dict(connection.execute(waiting.group_by(alert_findings.c.rule_id)).all())


def last_notice(connection: Connection, key: str) -> Notice | None:
    row = connection.execute(select(*alert_notices.c["at", "level"]).where(alert_notices.c.key == key)).first()
    return Notice._make(row) if row else None


def save_notices(connection: Connection, notices: dict[str, Notice]) -> None:
    upsert(connection, alert_notices, [{"key": key} | notice._asdict() for key, notice in notices.items()])


def forget_before(connection: Connection, cutoff: float) -> None:
    connection.execute(alert_notices.delete().where(alert_notices.c.at < cutoff))
    connection.execute(alert_findings.delete().where(alert_findings.c.times == 0, alert_findings.c.due_at < cutoff))
