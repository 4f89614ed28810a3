import pytest

from phylostream.client import Client, UnreachableError
from phylostream.fetching import Fetcher
from phylostream.messages import Receipt
from phylostream_services.sources import publisher as publisher_module
from phylostream_services.sources.ledger import Ledger
from phylostream_services.sources.publisher import Publisher
from tests.website import Website


class Recorder(Client):
    """Keeps what it is sent. `faults` are raised first, one for each attempt; None lets an attempt through."""

    def __init__(self):
        self.sent, self.removed, self.faults, self.hidden, self.health = [], [], [], set(), {}

    async def _send(self, image, sighting):
        if self.faults and (fault := self.faults.pop(0)):
            raise fault
        self.sent.append((image, sighting))
        return Receipt(image_id=None, sighting_id=sighting.sighting_id)

    async def remove_sighting(self, sighting_id):
        self.removed.append(sighting_id)

    async def hide_sighting(self, sighting_id, hidden=True):
        (self.hidden.add if hidden else self.hidden.discard)(sighting_id)

    async def report_source(self, health):
        self.health[health.name] = health.model_copy()

    def events(self, only=None, *, from_start=False):
        raise UnreachableError("a source never follows events")

    async def close(self):
        pass


@pytest.fixture
def site():
    with Website() as site:
        yield site


@pytest.fixture
def fetcher(site):
    async def loopback(host, port):
        return ["127.0.0.1"]

    return Fetcher([f"127.0.0.1:{site.port}", "news.example", "feeds.feedburner.com"], resolver=loopback)


@pytest.fixture
def client():
    return Recorder()


@pytest.fixture
def publisher(client, monkeypatch):
    monkeypatch.setattr(publisher_module, "RETRY_SECONDS", 0)
    return Publisher(client)


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger(tmp_path / "progress" / "sources.db")
    yield ledger
    ledger.close()
