"""Open a store: migrate its tables, check that its two halves belong together, and record which release runs it."""

import uuid
from importlib.metadata import version

from packaging.version import Version

from phylostream.curation.faults import OF_THE_FILE
from phylostream.errors import PhylostreamError
from phylostream.features import extraction
from phylostream.phylogeny import lineage
from phylostream.store import groups, images, ledger
from phylostream.store.database import Connection, Database, NewerStoreError
from phylostream.store.store import Store

SAMPLE = 20  # files that are looked for, when the object store does not say whose it is


def open_store(store: Store, *, adopt: bool = False) -> None:
    """With `adopt`, the object store becomes this database's whatever it holds."""
    store.database.migrate()
    _pair(store, adopt)
    with store.database.write() as connection:
        _record_release(connection)


def check_not_superseded(database: Database) -> None:
    """Raises NewerStoreError if a newer release has taken the store over since this process opened it."""
    database.is_migrated()
    with database.connect() as connection:
        _check_release(ledger.fact(connection, "release"))


def _pair(store: Store, adopt: bool) -> None:
    with store.database.write() as connection:
        if not (pairing := ledger.fact(connection, "objects")):
            ledger.set_fact(connection, "objects", pairing := {"identity": uuid.uuid4().hex, "paired": False})
        held = images.with_files(connection, "", SAMPLE)
    found = store.objects.identity()
    is_fresh = not (pairing["paired"] or held or found)
    if not (adopt or found == pairing["identity"] or is_fresh or any(store.objects.has(image.id) for image in held)):
        problem = "belongs to another database" if found else "has none of this database's files"
        raise PhylostreamError(
            f"the object store at {store.objects.location} {problem}. Name the right one with --data or --objects; "
            "or, if the files are really lost, run `phylostream migrate --adopt-objects`"
        )
    store.objects.belong_to(pairing["identity"])
    if not pairing["paired"]:
        with store.database.write() as connection:
            ledger.set_fact(connection, "objects", pairing | {"paired": True})


def _ours() -> dict[str, str]:
    return {"codebook": extraction.CODEBOOK, "features": extraction.MODEL, "trees": lineage.MODEL}


def _check_release(stored: dict[str, str]) -> None:
    """Two releases with different models would recompute each other's work for ever, so the older gives way."""
    if Version(stored.get("version", "0")) > Version(version("phylostream")) and not _ours().items() <= stored.items():
        raise NewerStoreError


def _record_release(connection: Connection) -> None:
    stored = ledger.fact(connection, "release")
    _check_release(stored)
    if _ours().items() <= stored.items():
        return
    if stored.get("codebook", extraction.CODEBOOK) != extraction.CODEBOOK and not ledger.fact(connection, "blind"):
        ledger.set_fact(connection, "blind", {"after_group": groups.last_number(connection)})
    images.pardon_faults(connection, keep=OF_THE_FILE)  # this release may manage what the last could not
    ledger.set_fact(connection, "release", _ours() | {"version": version("phylostream")})
