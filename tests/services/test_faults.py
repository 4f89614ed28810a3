"""A short run of what `benchmarks.faults` does at length."""

import signal
import time

from phylostream.client import HttpClient
from tests.faults import Deployment, Load
from tests.servers.processes import wait_for


def test_a_deployment_loses_and_doubles_nothing_through_every_kind_of_fault(tmp_path, kafka, postgresql, s3):
    deployment = Deployment(tmp_path, kafka, postgresql, s3, rate=4)
    with deployment.under_load():
        for fault in deployment.faults.values():
            fault()
            time.sleep(1)
        events = deployment.check()
    assert any(event["data"]["merged_into"] for event in events)
    logs = "".join(log.read_text() for log in tmp_path.glob("*.log"))
    assert "waiting for a dependency" in logs
    assert "-for-tests" not in logs  # the end of every test server's password
    assert "a stage failed" not in logs


def test_the_embedded_service_loses_nothing_when_it_is_killed(service):
    load = Load(lambda: [HttpClient(service.url)], rate=60, seed=1)
    load.start()
    for how in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        wanted = len(load.accepted) + 25
        wait_for(lambda wanted=wanted: len(load.accepted) >= wanted)
        assert service.stop(how) == (0 if how == signal.SIGTERM else -how)
        service.start()
    load.finish()
    service.wait_ready()
    service.settle()
    load.check(service.groups(), service.events(), set(), set())
