"""Copy a data folder that may be in use."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

from phylostream.errors import PhylostreamError
from phylostream.store.store import DATABASE_FILE, OBJECTS_FOLDER


def back_up(source: Path, target: Path) -> None:
    """The database is copied first. A file is stored before the row that needs it, so none is then missing."""
    if not (source / DATABASE_FILE).is_file():
        raise PhylostreamError(f"{source} is not a data folder: it has no {DATABASE_FILE}")
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise PhylostreamError(f"{target} already exists; name a new folder")
    unfinished = target / f"{DATABASE_FILE}.unfinished"
    try:
        target.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(source / DATABASE_FILE, timeout=30)) as database:
            database.execute("VACUUM INTO ?", [str(unfinished)])
        shutil.copytree(source / OBJECTS_FOLDER, target / OBJECTS_FOLDER, copy_function=_copy_unless_gone)
        unfinished.rename(target / DATABASE_FILE)
    except (OSError, sqlite3.Error) as error:
        raise PhylostreamError(f"the backup in {target} is incomplete: {error}") from error


def _copy_unless_gone(source: str, target: str) -> None:
    with contextlib.suppress(FileNotFoundError):  # it was being written, or has just been removed
        shutil.copyfile(source, target)
