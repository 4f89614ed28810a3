"""Turn events into findings, and findings into messages. A picture's first goes at once, and then ever fewer."""

import uuid
from datetime import UTC, datetime

from phylostream.alert_messages import Alert, AlertData, Finding
from phylostream.messages import Event, Sighting
from phylostream.store import alert_findings, alert_rules, groups, images, ledger, outbox, sightings
from phylostream.store.alert_findings import CURSOR, FindingRow
from phylostream.store.alert_rules import RuleRow
from phylostream.store.database import Connection, Database
from phylostream_services.alerts.occasions import DAY, Happening, Observer

FIRST_HOLD, HOLD_GROWTH, LONGEST_HOLD = 30.0, 4, 3600.0  # seconds between the messages about one picture
MAX_FINDINGS = 100  # in one message
MEMORY = 30 * DAY  # of what has been told


def notice_some(database: Database, now: float) -> bool:
    """Look at the next events, and return whether more are waiting. Findings and cursor are stored together."""
    with database.read() as connection:
        if not (rules := alert_rules.listed(connection)):
            return False
        cursor = ledger.get(connection, CURSOR)
        if not (page := outbox.page_after(connection, "events", max(cursor, min(rule.after_event for rule in rules)))):
            return False
        observer = Observer(connection, sorted({rule.occasion for rule in rules}), now)
        found = [
            (row.number, each) for row in page for each in observer.happenings(Event.model_validate_json(row.body).data)
        ]
    with database.write() as connection:
        if ledger.get(connection, CURSOR) != cursor:  # another process was quicker
            return True
        for rule in alert_rules.listed(connection):
            own = [each for number, each in found if each.occasion == rule.occasion and number > rule.after_event]
            _gather(connection, rule, own, now)
        alert_findings.save_notices(connection, observer.notices)
        ledger.raise_to(connection, CURSOR, page[-1].number)
    return outbox.is_full(page)


def _gather(connection: Connection, rule: RuleRow, happenings: list[Happening], now: float) -> None:
    findings: dict[str, FindingRow] = {}
    for _, group_id, sighting, summary in happenings:
        last = findings.get(group_id) or alert_findings.get(connection, rule.id, group_id)
        is_calm = last is None or (not last.times and now > last.due_at + LONGEST_HOLD)
        times, due_at, hold = (0, now, 0.0) if is_calm or last is None else (last.times, last.due_at, last.hold)
        cause = sighting.image_id, sighting.sighting_id, summary
        findings[group_id] = FindingRow(rule.id, group_id, *cause, times + 1, due_at, hold)
    alert_findings.save(connection, list(findings.values()))


def next_message(connection: Connection, rule_id: str, now: float) -> Alert | None:
    """The one that is still undelivered, or else a new one of all the rule's findings that are due."""
    if not (rule := alert_rules.get(connection, rule_id)):
        return None
    if rule.message:
        return _with_sightings(connection, Alert.model_validate_json(rule.message))
    rows = alert_findings.ripe(connection, rule.id, now, MAX_FINDINGS)
    holds = [min(row.hold * HOLD_GROWTH or FIRST_HOLD, LONGEST_HOLD) for row in rows]
    told = [
        row._replace(times=0, sighting_id="", due_at=now + hold, hold=hold)
        for row, hold in zip(rows, holds, strict=True)
    ]
    alert_findings.save(connection, told)
    if not (findings := [finding for row in rows if (finding := _finding(connection, rule, row))]):
        return None
    alert = _alert(rule, rule.occasion, findings)
    alert_rules.set_message(connection, rule.id, alert.model_dump_json())
    return _with_sightings(connection, alert)


def trial_message(rule: RuleRow) -> Alert:
    summary = "This is a test. Alerts of this rule will arrive here, each with a link to its picture."
    return _alert(rule, "test", [Finding(group_id="test", url=f"{rule.monitor_url}/#/alerts", summary=summary)])


def _alert(rule: RuleRow, kind: str, findings: list[Finding]) -> Alert:
    data = AlertData(**dict(findings[0]), rule_id=rule.id, when=rule.occasion, others=findings[1:])
    alert_id, now = f"msg_{uuid.uuid4().hex}", datetime.now(UTC)
    return Alert(id=alert_id, type=f"phylostream.alert.{kind}.v1", subject=data.group_id, time=now, data=data)


def _finding(connection: Connection, rule: RuleRow, row: FindingRow) -> Finding | None:
    """None if all that it would tell of has been removed or hidden meanwhile."""
    sighting, image = sightings.get(connection, row.sighting_id), images.get(connection, row.image_id)
    group_id, page = groups.living(connection, row.group_id).id, f"{rule.monitor_url}/#/groups"
    summary = row.summary + (f" That has happened {row.times:,} times since the last alert." if row.times > 1 else "")
    if not (sighting and sighting.group_id and image and image.group_id):
        return (
            Finding(group_id=group_id, url=f"{page}/{group_id}", summary=summary, count=row.times)
            if row.times > 1
            else None
        )
    return Finding(
        group_id=group_id,
        image_id=image.id,
        url=f"{page}/{image.group_id}?image={image.id}",
        summary=summary,
        count=row.times,
        sighting=Sighting(sighting_id=row.sighting_id),
    )


def _with_sightings(connection: Connection, alert: Alert) -> Alert:
    """A stored message has only their ids, so that a post which is deleted while a receiver is down is not sent."""
    for finding in [alert.data, *alert.data.others]:
        row = sightings.get(connection, finding.sighting.sighting_id or "") if finding.sighting else None
        finding.sighting = row.sighting if row and row.group_id else None
    return alert
