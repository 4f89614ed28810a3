"""Make, list, try and delete the rules of alerts."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Path, Request

from phylostream.alert_messages import AlertRule, AlertRules, NewAlertRule
from phylostream.errors import RejectedError
from phylostream.store import alert_findings, alert_rules
from phylostream.store.alert_rules import RuleRow
from phylostream.store.database import Connection, NotFoundError
from phylostream.store.rows import moment
from phylostream_services.alerts.destinations import is_webhook, new_secret
from phylostream_services.alerts.digests import trial_message
from phylostream_services.api.access import CORRECT, READ
from phylostream_services.api.context import Context

MAX_RULES = 200

RuleId = Annotated[str, Path(pattern=r"^[\w-]{1,64}$")]

router = APIRouter(prefix="/v1/alerts", tags=["alerts"])


@router.post("", dependencies=[CORRECT], status_code=201)
async def add_alert(rule: NewAlertRule, request: Request, context: Context) -> AlertRule:
    """Tell `to` of what happens from now on. A webhook's signing secret is in this answer, and in no other."""
    rule.to = rule.to.strip()
    if not rule.to.isprintable():
        raise RejectedError("bad_destination", "the destination must be one URL on one line")
    shown_as, secret = await context.shared.destinations.check(rule.to), new_secret() if is_webhook(rule.to) else None
    monitor_url = (rule.monitor_url or str(request.base_url)).rstrip("/")

    def add(connection: Connection) -> RuleRow:
        if alert_rules.count(connection) >= MAX_RULES:
            raise RejectedError("bad_request", f"there are already {MAX_RULES} alerts, which is the limit")
        return alert_rules.add(connection, rule, shown_as, secret, monitor_url)

    return _shown(await context.shared.write(add), 0).model_copy(update={"secret": secret})


@router.get("", dependencies=[READ])
def list_alerts(context: Context) -> AlertRules:
    with context.store.database.read() as connection:
        waiting = alert_findings.count_by_rule(connection)
        return AlertRules(alerts=[_shown(rule, waiting.get(rule.id, 0)) for rule in alert_rules.listed(connection)])


@router.post("/{rule_id}/test", dependencies=[CORRECT], status_code=204)
async def test_alert(rule_id: RuleId, context: Context) -> None:
    """Send a test message now. If the destination does not take it, the refusal says why."""
    if not (rule := await context.shared.read(alert_rules.get, rule_id)):
        raise NotFoundError("there is no such alert")
    await context.shared.destinations.send(rule.destination, rule.secret, trial_message(rule))


@router.delete("/{rule_id}", dependencies=[CORRECT], status_code=204)
async def delete_alert(rule_id: RuleId, context: Context) -> None:
    """Whatever it has yet to deliver goes with it."""
    if not await context.shared.write(alert_rules.delete, rule_id):
        raise NotFoundError("there is no such alert")


def _shown(rule: RuleRow, waiting: int) -> AlertRule:
    return AlertRule(
        id=rule.id,
        when=rule.occasion,
        to=rule.shown_as,
        name=rule.name,
        created_at=datetime.fromtimestamp(rule.created_at, UTC),
        waiting=waiting + bool(rule.message),
        last_delivered_at=moment(rule.delivered_at),
        last_error=rule.error,
    )
