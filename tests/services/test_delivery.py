"""Break each step of store, send, acknowledge."""

import asyncio

import pytest

from phylostream.client import UnreachableError
from phylostream.errors import RejectedError
from phylostream.stages.records import Record
from phylostream.stages.stage import Stage
from phylostream.store.database import ConflictError, OutageError
from phylostream_services.pipeline import delivery
from phylostream_services.pipeline.delivery import Delivery
from phylostream_services.runtime.health import Health


class Scripted(Stage):
    """Raises the faults that it is given, one a call, and notes what happens."""

    name = "feature"

    def __init__(self, faults=(), send_faults=()):
        super().__init__(None)
        self.faults, self.send_faults, self.trace, self.health = list(faults), list(send_faults), [], Health()
        self.delivery = Delivery(self, self.send, self.health, lambda: None)

    def process(self, record):
        if self.faults:
            raise self.faults.pop(0)
        self.trace.append("store")
        return []

    def reject(self, record, error):
        self.trace.append(error.code)
        return []

    async def send(self, notes):
        if self.send_faults:
            raise self.send_faults.pop(0)
        self.trace.append("send")

    async def acknowledge(self):
        self.trace.append("acknowledge")

    def deliver(self):
        return self.delivery.deliver(Record(b""), self.acknowledge)


@pytest.mark.parametrize(
    ("faults", "send_faults", "stored"),
    [
        ([OutageError(), ConflictError(), OutageError()], [], "store"),
        ([], [UnreachableError()] * 2, "store"),
        ([KeyError()], [], "store"),
        ([KeyError()] * 3, [], "internal_error"),
        ([RejectedError("truncated", "")], [], "truncated"),
    ],
)
def test_a_record_is_acknowledged_only_after_it_is_stored_and_sent(faults, send_faults, stored):
    stage = Scripted(faults, send_faults)
    asyncio.run(stage.deliver())
    assert stage.trace == [stored, "send", "acknowledge"]


def test_an_outage_is_not_a_stall_and_stopping_during_one_acknowledges_nothing(monkeypatch):
    monkeypatch.setattr(delivery, "STALL_SECONDS", 0)
    stage = Scripted(send_faults=[UnreachableError()] * 1000)
    stage.health.started = True

    async def stop_during_outage():
        task = asyncio.create_task(stage.deliver())
        while stage.health.ready:
            await asyncio.sleep(0.01)
        assert not stage.health.stalled()
        task.cancel()

    asyncio.run(stop_during_outage())
    assert stage.trace == ["store"]


def test_liveness_fails_only_when_records_wait_and_none_is_handled(monkeypatch):
    monkeypatch.setattr(delivery, "STALL_SECONDS", 0)
    stage = Scripted()
    assert not stage.health.stalled()
    stage.delivery.report_lag(5)
    assert stage.health.stalled() == ["feature"]
