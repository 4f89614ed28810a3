"""A short run of what `benchmarks.faults` does at length."""

import signal
import time

from phylostream.client import HttpClient
from phylostream.imaging.decoding import image_id
from phylostream.stages.stage import MAX_ATTEMPTS
from tests.faults import Deployment, Load
from tests.pictures import copies
from tests.servers.processes import wait_for

CRASHING_DECODER = """
import resource, signal
from phylostream.features import keypoints

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
decode = keypoints.decode
keypoints.decode = lambda data, *mode, **size: (
    signal.raise_signal(signal.SIGSEGV) if data.endswith(b"poison") else decode(data, *mode, **size)
)
"""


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


def test_an_image_that_segfaults_the_decoder_is_dead_lettered_and_the_next_goes_on(start_service, tmp_path):
    poison, sound = copies(1, 1)[0] + b"poison", copies(2, 1)[0]
    monitor = start_service("monitor")
    for data in (poison, sound):
        monitor.publish(data)
    monitor.stop()
    (tmp_path / "sitecustomize.py").write_text(CRASHING_DECODER)
    service = start_service(wait=False, PYTHONPATH=tmp_path)
    for _ in range(MAX_ATTEMPTS):
        assert service.process.wait(90) == -signal.SIGSEGV
        service.start()
    service.wait_ready()
    assert service.image(image_id(poison))["code"] == "crashed"
    assert service.image(image_id(sound))["status"] == "placed"
