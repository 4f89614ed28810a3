"""The two endless jobs of alerts. A message leaves the store only once its destination has taken it."""

import asyncio
import time

import structlog

from phylostream.errors import RejectedError
from phylostream.store import alert_findings, alert_rules, outbox
from phylostream.store.alert_rules import RuleRow
from phylostream_services.alerts import digests
from phylostream_services.runtime.resources import Resources

POLL = 0.5  # seconds
# Seconds after a message before the rule's next, in which findings of different pictures gather into one.
WEBHOOK_SPACING, PERSON_SPACING = 5.0, 30.0
FIRST_RETRY, LONGEST_RETRY, LONGEST_RETRY_AFTER = 2.0, 300.0, 3600.0

log = structlog.get_logger()


async def notice(shared: Resources) -> None:
    tidied = time.monotonic()
    while True:
        if not await asyncio.to_thread(digests.notice_some, shared.store.database, time.time()):
            await asyncio.sleep(POLL)
        if time.monotonic() > tidied + 3600:
            await shared.write(alert_findings.forget_before, time.time() - digests.MEMORY)
            tidied = time.monotonic()


async def deliver(shared: Resources) -> None:
    """Each rule has a task of its own, so that a receiver which hangs delays no other."""
    sending: dict[str, asyncio.Task[None]] = {}
    try:
        while True:
            for rule_id in [rule_id for rule_id, task in sending.items() if task.done()]:
                sending.pop(rule_id).result()
            for rule in await shared.read(alert_rules.due, time.time()):
                if rule.id not in sending:
                    sending[rule.id] = asyncio.create_task(_send(shared, rule))
            await asyncio.sleep(POLL)
    finally:
        for task in sending.values():
            task.cancel()


async def _send(shared: Resources, rule: RuleRow) -> None:
    if not (alert := await shared.write(digests.next_message, rule.id, time.time())):
        return
    try:
        await shared.destinations.send(rule.destination, rule.secret, alert)
    except RejectedError as error:
        asked = min(getattr(error, "retry_after", None) or 0, LONGEST_RETRY_AFTER)
        pause = max(asked, min(FIRST_RETRY * 2 ** min(rule.attempts, 20), LONGEST_RETRY))
        log.warning("an alert was not delivered", rule=rule.id, reason=error.reason, retry_in_seconds=round(pause))
        await shared.write(alert_rules.record_failure, rule.id, outbox.reason_of(error), time.time() + pause)
    else:
        spacing = WEBHOOK_SPACING if rule.secret else PERSON_SPACING
        await shared.write(alert_rules.record_delivery, rule.id, time.time(), time.time() + spacing)
