"""What the sources remember between runs."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from phylostream.errors import PhylostreamError


class Ledger:
    """JSON values by key, in a SQLite file that several `watch` commands may share."""

    def __init__(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
            self._connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                "CREATE TABLE IF NOT EXISTS ledger (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID"
            )
        except (OSError, sqlite3.Error) as error:
            raise PhylostreamError(f"cannot keep progress in {path}: {error}") from error

    def get(self, key: str, default: Any = None) -> Any:
        row = self._connection.execute("SELECT value FROM ledger WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else default

    def put(self, key: str, value: Any) -> None:
        self._connection.execute("REPLACE INTO ledger VALUES (?, ?)", (key, json.dumps(value)))

    def delete(self, key: str) -> None:
        self._connection.execute("DELETE FROM ledger WHERE key = ?", (key,))

    def starting_with(self, prefix: str) -> list[str]:
        rows = self._connection.execute(
            "SELECT key FROM ledger WHERE key >= ? AND key < ?", (prefix, prefix + "\uffff")
        )
        return [key for (key,) in rows]

    def close(self) -> None:
        self._connection.close()
