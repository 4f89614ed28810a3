"""Connections and transactions, alike on SQLite and PostgreSQL."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from phylostream.errors import PhylostreamError

__all__ = ["ConflictError", "Connection", "Database", "NewerStoreError", "NotFoundError", "OutageError", "upsert"]

# A migration's file is named for its revision, and they sort in order.
REVISIONS = sorted(path.stem for path in Path(__file__).with_name("migrations").glob("versions/*.py"))
BUSY_MILLISECONDS = 30_000  # that SQLite waits for another process's writer
CHECKPOINT_MILLISECONDS = 100  # that writers wait while the journal waits for its readers
LONGEST_REST = 0.15  # seconds between the turns of a long job; above the interval at which SQLite's writers poll
VACUUM_PAGES = 1000  # given back in one turn
_WRITER_LOCK = 0x7068796C6F  # any number that other programs on the same database are unlikely to lock
_SQLITE_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "secure_delete=ON",
    "foreign_keys=ON",
    "journal_size_limit=16777216",
)
_POSTGRESQL_OPTIONS = {
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
}
# Compiling a query, or starting workers for it, would take longer than any of ours does.
_POSTGRESQL_READ = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
    " SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0"
)
# The server drops a writer that has frozen or lost its machine, which would otherwise hold up all the others.
_POSTGRESQL_BEGIN = (
    f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'; SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
)


class OutageError(PhylostreamError):
    """The database or the object store cannot be used just now. The same work may be tried again."""


class ConflictError(PhylostreamError):
    """Another process changed what this work was based on. It must be read again and redone."""


class NewerStoreError(PhylostreamError):
    def __init__(self) -> None:
        super().__init__(
            "this store has been upgraded by a newer release of Phylostream; run that release, or restore a backup"
        )


class NotFoundError(PhylostreamError):
    """There is no such image, group or sighting."""


class Database:
    """Readers see a snapshot and never wait. Writers take turns, so rows are numbered in commit order."""

    def __init__(self, location: Path | str) -> None:
        """`location` is a SQLite file, or a URL."""
        address = URL.create("sqlite", database=str(location)) if isinstance(location, Path) else _parse(location)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self.engine = create_engine(
            address,
            connect_args={"timeout": BUSY_MILLISECONDS / 1000} if self.is_sqlite else _postgresql_options(address),
            isolation_level="AUTOCOMMIT",  # transactions are begun by hand, below
            max_overflow=20,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
            json_deserializer=orjson.loads,
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
        self._writer = threading.Lock()  # SQLite's own waiting polls, which wastes milliseconds
        self._turn = threading.Lock()  # or one long job would fill the rests of another

    @contextlib.contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection on which each statement stands alone."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if isinstance(error, exc.OperationalError | exc.InterfaceError | exc.InternalError | exc.TimeoutError):
                cause = str(getattr(error, "orig", error)).partition("\n")[0]
                raise OutageError(f"the database is unavailable: {cause}") from error
            raise

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        with self.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else _POSTGRESQL_READ)
            yield connection

    @contextlib.contextmanager
    def write(self) -> Iterator[Connection]:
        """The one open writing transaction, across all processes. No pixel work belongs inside it."""
        with self._writer, self.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _POSTGRESQL_BEGIN)
            yield connection
            connection.commit()

    @contextlib.contextmanager
    def write_in_turn(self) -> Iterator[Connection]:
        """One transaction of a long job, after which other writers get as long as it took."""
        with self._turn:
            with self.write() as connection:
                started = time.monotonic()
                yield connection
            time.sleep(min(time.monotonic() - started, LONGEST_REST))

    def migrate(self) -> None:
        """Create the tables, or bring them up to date."""
        if self.is_migrated():
            return
        from alembic import command, config  # slow to import, and seldom needed

        with self.write() as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            command.upgrade(settings, "head")

    def is_migrated(self) -> bool:
        """Raises NewerStoreError if the tables are beyond what this release knows."""
        with self.connect() as connection:
            if not self.engine.dialect.has_table(connection, "alembic_version"):
                return False
            revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        if revision and revision not in REVISIONS:
            raise NewerStoreError
        return revision == REVISIONS[-1]

    def erase_deleted(self) -> bool:
        """Leave no trace of deleted rows in SQLite's journal, unless a reader still needs it: then return False.

        PostgreSQL's go with its next vacuum.
        """
        if not self.is_sqlite:
            return True
        with self.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()  # most of the work, beside the writers
        with self._writer, self.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={CHECKPOINT_MILLISECONDS}").all()
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_MILLISECONDS}").all()

    def give_back_space(self) -> bool:
        """Shrink a SQLite file a little, and return whether it did."""
        if not self.is_sqlite:
            return False
        with self._writer, self.connect() as connection:
            free = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
            connection.connection.cursor().executescript(f"PRAGMA incremental_vacuum({VACUUM_PAGES})")
            return bool(connection.exec_driver_sql("PRAGMA freelist_count").scalar_one() < free)


def upsert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert rows, overwriting those that have the same primary key."""
    if not rows:
        return
    statement = sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
    values = {name: statement.excluded[name] for name in rows[0]}
    connection.execute(statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=values), rows)


def _parse(url: str) -> URL:
    with contextlib.suppress(exc.ArgumentError, ValueError):  # their messages would quote the password
        address = make_url(url)
        if address.get_backend_name() in ("postgres", "postgresql"):
            return address.set(drivername="postgresql+psycopg")
        if address.drivername == "sqlite" and address.database:
            return address
    raise PhylostreamError("the database must be a URL such as postgresql://user@host/name")


def _postgresql_options(address: URL) -> dict[str, Any]:
    """Our defaults, where the operator has not chosen."""
    chosen = {*address.query, *(["connect_timeout"] if "PGCONNECT_TIMEOUT" in os.environ else [])}
    defaults = {name: value for name, value in _POSTGRESQL_OPTIONS.items() if name not in chosen}
    # Behind a pooler such as PgBouncer, the next transaction may have a session that never prepared the statement.
    return defaults | {"prepare_threshold": None}


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    if not connection.execute("PRAGMA page_count").fetchone()[0]:
        connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
