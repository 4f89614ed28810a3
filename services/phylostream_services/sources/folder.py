"""Publish the images that appear in a folder."""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import structlog

from phylostream.errors import RejectedError
from phylostream.imaging.decoding import decode, image_id
from phylostream.imaging.files import read_file
from phylostream.messages import Sighting
from phylostream.plain_text import storable
from phylostream_services.sources import sighting_id
from phylostream_services.sources.ledger import Ledger
from phylostream_services.sources.publisher import Publication, Publisher
from phylostream_services.sources.vitals import REPORT_SECONDS, Vitals

UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", "~")

Stamp = list[int]  # a file's size and its time of modification

log = structlog.get_logger()


class Folder:
    """A file is taken once it is unchanged between two scans and decodes to its end, since a writer may pause."""

    def __init__(
        self, path: Path, interval: float, publisher: Publisher, ledger: Ledger, ignored: Path | None = None
    ) -> None:
        self._path = path.resolve()
        self._interval = interval
        self._publisher = publisher
        self._ledger = ledger
        self._ignored = ignored and ignored.resolve()
        self._last_scan: dict[Path, Stamp] = {}
        self._handled: dict[Path, Stamp] = {}
        self._vitals = Vitals("folder", storable(str(self._path)), publisher, ledger)
        self._archive: dict[Path, Stamp] = {}  # what was there when the folder was first watched

    async def follow(self) -> None:
        reported = (0.0, -1)
        while True:
            await self.poll()
            if time.time() - reported[0] > REPORT_SECONDS or self._vitals.health.pictures != reported[1]:
                await self._vitals.report(next_in=REPORT_SECONDS + self._interval)
                reported = (time.time(), self._vitals.health.pictures)
            await asyncio.sleep(self._interval)

    async def poll(self) -> None:
        earlier, self._last_scan = self._last_scan, await asyncio.to_thread(lambda: dict(self._scan()))
        if self._vitals.health.last_success_at is None:
            self._archive = self._last_scan
        self._handled = {path: stamp for path, stamp in self._handled.items() if self._last_scan.get(path) == stamp}
        settled = [path for path, stamp in self._last_scan.items() if earlier.get(path) == stamp]
        for path in sorted(set(settled) - self._handled.keys(), key=lambda path: (earlier[path][1], path)):
            await self._handle(path, earlier[path])
        if self._path.is_dir():
            self._vitals.succeeded()
        else:
            self._vitals.failed("the folder is not there")

    async def _handle(self, path: Path, stamp: Stamp) -> None:
        key = sighting_id("file", path)
        if self._ledger.get(key) != stamp:
            try:
                data = await asyncio.to_thread(_read_whole, path)
            except RejectedError as error:
                if error.code == "unreadable":  # locked by its writer, perhaps
                    return
                log.warning("skipped until it changes", file=str(path), reason=error.reason)
                self._vitals.noticed(storable(f"{path.name}: {error.reason}"))
            else:
                if _stamp(path) != stamp:
                    return
                sighting = Sighting(
                    sighting_id=sighting_id("folder", path, image_id(data)),
                    source=str(path.relative_to(self._path.parent)),
                    published_at=datetime.fromtimestamp(stamp[1] / 1e9, UTC),
                    archived=self._archive.get(path) == stamp,
                )
                self._vitals.delivered(await self._publisher.deliver(Publication(sighting, data)))
                self._ledger.put(key, stamp)
        self._handled[path] = stamp

    def _scan(self) -> Iterator[tuple[Path, Stamp]]:
        for parent, folders, names in os.walk(self._path):
            folders[:] = [name for name in folders if _finished(name) and Path(parent, name) != self._ignored]
            for path in (Path(parent, name) for name in names if _finished(name)):
                if stamp := _stamp(path):
                    yield path, stamp


def _finished(name: str) -> bool:
    return not name.startswith(".") and not name.lower().endswith(UNFINISHED)


def _stamp(path: Path) -> Stamp | None:
    with contextlib.suppress(OSError):  # it has just gone
        status = path.stat()
        return [status.st_size, status.st_mtime_ns] if status.st_size else None
    return None


def _read_whole(path: Path) -> bytes:
    data = read_file(path)
    decode(data, "L", longest=1)
    return data
