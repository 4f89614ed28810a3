"""Keep a source's health, and tell the service of it."""

from datetime import UTC, datetime, timedelta

import structlog

from phylostream.errors import RejectedError
from phylostream.redaction import redact
from phylostream.source_health import MAX_GAPS, MAX_TEXT, Gap, SourceHealth, SourceKind
from phylostream_services.sources import sighting_id
from phylostream_services.sources.ledger import Ledger
from phylostream_services.sources.publisher import Publisher

REPORT_SECONDS = 15.0  # between the reports of a source that is never idle

log = structlog.get_logger()


class Vitals:
    def __init__(self, kind: SourceKind, name: str, publisher: Publisher, ledger: Ledger) -> None:
        self._publisher = publisher
        self._ledger = ledger
        key = sighting_id("source", kind, name)
        kept = ledger.get(key) or {"id": key, "kind": kind, "name": redact(name)[:MAX_TEXT]}
        self.health = SourceHealth.model_validate(kept)

    def succeeded(self) -> None:
        self.health.last_success_at, self.health.failing = datetime.now(UTC), False

    def failed(self, reason: str) -> None:
        self.noticed(reason)
        self.health.failing = True

    def noticed(self, problem: str) -> None:
        """Something went wrong with one picture, and not with the source."""
        self.health.last_error, self.health.last_error_at = redact(problem)[:MAX_TEXT], datetime.now(UTC)

    def listed(self, entries: int, leads: int) -> None:
        self.health.entries, self.health.leads = entries, leads

    def found(self, pictures: int) -> None:
        if pictures:
            self.health.pictures += pictures
            self.health.last_picture_at = datetime.now(UTC)

    def delivered(self, refusal: RejectedError | None) -> None:
        if refusal:
            self.noticed(refusal.reason)
        else:
            self.found(1)

    def missed(self, since: datetime, until: datetime) -> None:
        log.warning("a gap: these posts are no longer to be had", since=since.isoformat(), until=until.isoformat())
        self.health.gaps = [*self.health.gaps, Gap(since=since, until=until)][-MAX_GAPS:]

    async def report(self, next_in: float) -> None:
        health = self.health
        health.reported_at = datetime.now(UTC)
        health.next_report_at = health.reported_at + timedelta(seconds=next_in)
        if health.kind == "feed" and health.state == "empty":
            log.warning("no pictures yet", feed=health.name, entries=health.entries, last_error=health.last_error)
        self._ledger.put(health.id, health.model_dump(mode="json"))
        await self._publisher.report(health)
