"""The rules of alerts, each with the one message that it is trying to deliver."""

import time
import uuid
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from phylostream.alert_messages import NewAlertRule, Occasion
from phylostream.store import outbox
from phylostream.store.rows import select_row
from phylostream.store.tables import alert_findings, alert_rules


class RuleRow(NamedTuple):
    id: str
    occasion: Occasion
    destination: str  # with its secrets
    shown_as: str
    name: str | None
    secret: str | None  # None unless it is a webhook
    monitor_url: str
    created_at: float
    after_event: int  # earlier events are none of its business
    message: str | None  # kept as it is until it is delivered, so that every attempt is the same
    due_at: float
    attempts: int
    delivered_at: float | None
    error: str | None


_SELECT = select_row(RuleRow, alert_rules)


def add(connection: Connection, rule: NewAlertRule, shown_as: str, secret: str | None, monitor_url: str) -> RuleRow:
    values = {
        "id": uuid.uuid4().hex[:16],
        "occasion": rule.when,
        "destination": rule.to,
        "shown_as": shown_as,
        "name": rule.name,
        "secret": secret,
        "monitor_url": monitor_url,
        "created_at": time.time(),
        "after_event": outbox.last_event(connection),
        "due_at": 0,
    }
    return RuleRow._make(connection.execute(alert_rules.insert().returning(*_SELECT.selected_columns), values).one())


def get(connection: Connection, rule_id: str) -> RuleRow | None:
    row = connection.execute(_SELECT.where(alert_rules.c.id == rule_id)).first()
    return RuleRow._make(row) if row else None


def listed(connection: Connection) -> list[RuleRow]:
    return [RuleRow._make(row) for row in connection.execute(_SELECT.order_by(alert_rules.c.created_at))]


def count(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(alert_rules)).scalar_one()


def delete(connection: Connection, rule_id: str) -> bool:
    connection.execute(alert_findings.delete().where(alert_findings.c.rule_id == rule_id))
    return connection.execute(alert_rules.delete().where(alert_rules.c.id == rule_id)).rowcount > 0


def due(connection: Connection, now: float) -> list[RuleRow]:
    """Those that have something to send, and may send it now."""
    ripe = alert_findings.c.rule_id == alert_rules.c.id, alert_findings.c.times > 0, alert_findings.c.due_at <= now
    has_news = alert_rules.c.message.is_not(None) | select(alert_findings.c.times).where(*ripe).exists()
    return [RuleRow._make(row) for row in connection.execute(_SELECT.where(alert_rules.c.due_at <= now, has_news))]


def set_message(connection: Connection, rule_id: str, message: str) -> None:
    connection.execute(alert_rules.update().where(alert_rules.c.id == rule_id).values(message=message))


def record_delivery(connection: Connection, rule_id: str, now: float, due_at: float) -> None:
    done = alert_rules.update().values(message=None, attempts=0, error=None, delivered_at=now, due_at=due_at)
    connection.execute(done.where(alert_rules.c.id == rule_id))


def record_failure(connection: Connection, rule_id: str, error: str, due_at: float) -> None:
    failed = alert_rules.update().values(attempts=alert_rules.c.attempts + 1, error=error, due_at=due_at)
    connection.execute(failed.where(alert_rules.c.id == rule_id))
