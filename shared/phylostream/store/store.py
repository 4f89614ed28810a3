"""All that a deployment keeps."""

from dataclasses import dataclass
from pathlib import Path

from phylostream.errors import PhylostreamError
from phylostream.store.database import Database
from phylostream.store.objects import Objects

DATABASE_FILE, OBJECTS_FOLDER = "phylostream.db", "objects"


@dataclass(frozen=True)
class Store:
    database: Database
    objects: Objects

    @classmethod
    def at(cls, folder: Path, *, database: str | None = None, objects: str | None = None) -> "Store":
        """Whichever part is not given as a URL is kept in the folder. Nothing is connected to yet."""
        folder = folder.expanduser().absolute()
        if not (database and objects):
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise PhylostreamError(f"cannot use {folder} as the data folder: {error.strerror}") from None
        return cls(Database(database or folder / DATABASE_FILE), Objects(objects or folder / OBJECTS_FOLDER))
