"""Servers for the tests. One that cannot be started skips the tests that need it, and with CI=true a skip fails."""

import logging
import os
import shutil
import uuid

import pytest

from phylostream.tuning import tune_process
from tests.servers.kafka import Kafka
from tests.servers.postgresql import Postgresql
from tests.servers.processes import CannotStartError
from tests.servers.s3 import S3
from tests.servers.service import Service

pytest.register_assert_rewrite("tests.replay", "tests.faults")
tune_process()
logging.getLogger("aiokafka").setLevel("CRITICAL")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"no test may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def launch():
    """Start a server that lasts until the end of the run."""
    servers = []

    def start(kind, *arguments, **options):
        try:
            servers.append(kind(*arguments, **options))
        except CannotStartError as error:
            pytest.skip(str(error))
        servers[-1].start()
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def kafka(launch, tmp_path_factory):
    """A broker of our own, which a test may restart."""
    return launch(Kafka, tmp_path_factory.mktemp("kafka"), secure=True)


@pytest.fixture(scope="session")
def postgresql(launch):
    return launch(Postgresql)


@pytest.fixture(scope="session")
def s3(launch, tmp_path_factory):
    return launch(S3, tmp_path_factory.mktemp("s3"))


@pytest.fixture
def cluster(request):
    """Settings for topics that are this test's alone, on the broker at TEST_KAFKA_BROKER or else on our own."""
    address = os.environ.get("TEST_KAFKA_BROKER") or request.getfixturevalue("kafka").address
    return {"broker": address, "topic_prefix": f"test-{uuid.uuid4().hex[:8]}"}


@pytest.fixture
def kcat():
    return shutil.which("kcat") or pytest.skip("kcat is not installed")


@pytest.fixture
def start_service(tmp_path):
    """Start `serve`, or the command given, with settings as keywords."""
    services = []

    def start(*arguments, wait=True, **settings):
        services.append(service := Service(tmp_path, *arguments, **settings))
        service.start()
        if wait:
            service.wait_ready()
        return service

    yield start
    for service in services:
        service.stop()
        print(service.command, service.log.read_text()[-5000:])


@pytest.fixture
def service(start_service):
    return start_service()


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    """One `serve` for all the tests of a module, which is quicker than one each."""
    service = Service(tmp_path_factory.mktemp("service"), fetch_hosts="127.0.0.1")
    service.start()
    try:
        service.wait_ready()
        yield service
    finally:
        service.stop()
