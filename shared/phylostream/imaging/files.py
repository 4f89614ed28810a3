"""Find and read the files that a user names."""

import os
from collections.abc import Iterable
from pathlib import Path

from phylostream.errors import PhylostreamError, RejectedError
from phylostream.imaging.decoding import check_length


def find_files(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The named files in their order, each folder replaced by its files at any depth, by name and without hidden ones.

    Extensions are not looked at, since they are often wrong or missing.
    """
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise PhylostreamError(f"there is no file or folder {path}")
        found += _visible_files(path) if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def read_file(path: Path) -> bytes:
    """A file's bytes. One that is too large is refused unread."""
    try:
        check_length(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise RejectedError("unreadable", f"it cannot be read: {error.strerror}") from error


def _visible_files(folder: Path) -> list[Path]:
    """A folder that cannot be listed stands for its files, and is rejected like any file that cannot be read."""
    found: list[Path] = []
    failures: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=failures.append):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted([*found, *(Path(failure.filename) for failure in failures)])
