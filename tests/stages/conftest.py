import pytest

from phylostream.curation.opening import open_store
from phylostream.store.store import Store
from tests.stages.bench import Bench


@pytest.fixture(params=["sqlite", "postgresql"])
def bench(request, tmp_path):
    url = request.getfixturevalue("postgresql").new_database() if request.param == "postgresql" else None
    store = Store.at(tmp_path, database=url)
    open_store(store)
    yield Bench(store)
    store.database.engine.dispose()
