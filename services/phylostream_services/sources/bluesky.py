"""Follow Bluesky's Jetstream: the images of new posts, and the deletions of posts."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import orjson
import structlog
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidURI, WebSocketException

from phylostream.dates import parse_date
from phylostream.errors import PhylostreamError, RejectedError
from phylostream.fetching import TemporaryFetchError
from phylostream.messages import Sighting
from phylostream_services.sources import sighting_id
from phylostream_services.sources.atproto import Directory, embedded_images
from phylostream_services.sources.ledger import Ledger
from phylostream_services.sources.publisher import Publication, Publisher

POSTS = "app.bsky.feed.post"
SECOND = 1_000_000  # cursors are in microseconds
REWIND = 5 * SECOND  # on reconnecting, as Jetstream advises; what is repeated is recognised
WINDOW = 32  # events whose files are downloaded at once, ahead of their turn to be published
MAX_EVENT_BYTES = 16 * 2**20  # above any record that the network carries, since a larger one would block the stream
FIRST_RETRY, LONGEST_RETRY = 0.5, 60.0  # seconds
# Not next to a letter or digit, unless it is of a script that puts no spaces between words.
_WHOLE_WORDS = r"(?<![^\W\u2e80-\ud7ff])(?:{})(?![^\W\u2e80-\ud7ff])"

log = structlog.get_logger()


@dataclass
class _Step:
    """What one event comes to."""

    cursor: int
    key: str | None = None  # in the ledger: a post's, or the start of all an account's
    publications: "asyncio.Task[list[Publication]] | None" = None
    keep: list[str] = field(default_factory=list)  # the sightings that the post now has


class Bluesky:
    """Publishes the posts that have any of `words`, if given, and are by any of `dids`, if given."""

    def __init__(
        self,
        url: str,
        words: Sequence[str],
        dids: Sequence[str],
        directory: Directory,
        publisher: Publisher,
        ledger: Ledger,
    ) -> None:
        self._url = url
        self._dids = dids
        self._words = re.compile(_WHOLE_WORDS.format("|".join(map(re.escape, words))) if words else "", re.IGNORECASE)
        self._directory = directory
        self._publisher = publisher
        self._ledger = ledger
        self._cursor_key = sighting_id("cursor", sorted(words), sorted(dids))  # cursors hold across instances

    async def follow(self) -> None:
        retry = FIRST_RETRY
        while True:
            before = self._ledger.get(self._cursor_key, 0)
            try:
                async with connect(self._address(), max_size=MAX_EVENT_BYTES) as socket:
                    await self._consume(socket)
            except InvalidURI:
                raise PhylostreamError("Jetstream's address must start with ws:// or wss://") from None
            except (WebSocketException, OSError, TemporaryFetchError) as error:
                log.warning("reconnecting to Jetstream", reason=str(error))
            advanced = self._ledger.get(self._cursor_key, 0) > before
            retry = FIRST_RETRY if advanced else min(2 * retry, LONGEST_RETRY)
            await asyncio.sleep(retry)

    def _address(self) -> str:
        query = [("wantedCollections", POSTS), *(("wantedDids", did) for did in self._dids)]
        if cursor := self._ledger.get(self._cursor_key):
            query.append(("cursor", str(max(1, cursor - REWIND))))
        return self._url + ("&" if "?" in self._url else "?") + urlencode(query)

    async def _consume(self, socket: ClientConnection) -> None:
        """Apply the steps in the stream's order, so that the cursor never passes unfinished work."""
        steps: asyncio.Queue[_Step | Exception] = asyncio.Queue(WINDOW)

        async def read() -> None:
            try:
                while True:
                    if step := self._plan(await socket.recv()):
                        await steps.put(step)
            except Exception as error:
                await steps.put(error)

        reader, saved = asyncio.create_task(read()), self._ledger.get(self._cursor_key, 0)
        try:
            while isinstance(step := await steps.get(), _Step):
                acted = await self._apply(step)
                if step.cursor > (saved if acted else saved + SECOND):
                    self._ledger.put(self._cursor_key, saved := step.cursor)
            raise step
        finally:
            reader.cancel()
            while not steps.empty():
                if isinstance(step := steps.get_nowait(), _Step) and step.publications:
                    step.publications.cancel()

    def _plan(self, message: str | bytes) -> _Step | None:
        try:
            event = orjson.loads(message)
            did, cursor = str(event["did"]), int(event["time_us"])
        except (ValueError, LookupError, TypeError):
            log.warning("skipped a message that is not a Jetstream event")
            return None
        match event:
            case {"identity": _}:
                self._directory.forget(did)
            case {"account": {"active": False, "status": "deleted" | "takendown"}}:
                return _Step(cursor, f"bluesky/{did}/")
            case {"commit": {"collection": "app.bsky.feed.post", "rkey": str(name)} as commit}:
                return self._plan_post(cursor, did, name, commit)
        return _Step(cursor)

    def _plan_post(self, cursor: int, did: str, name: str, commit: dict[str, Any]) -> _Step:
        key = f"bluesky/{did}/{name}/"
        record = commit["record"] if isinstance(commit.get("record"), dict) else {}  # a deletion has none
        images, text = dict(embedded_images(record.get("embed"))), str(record.get("text") or "")
        if not images or not self._words.search("\n".join([text, *images.values()])):
            return _Step(cursor, None if commit.get("operation") == "create" else key)
        sightings = {
            cid: Sighting(
                sighting_id=sighting_id("bluesky", did, name, cid),
                page_url=f"https://bsky.app/profile/{did}/post/{name}",
                text=text or description,
                published_at=_stated_time(record, cursor),
            )
            for cid, description in images.items()
        }
        sent = self._ledger.get(key, [])
        new = {cid: sighting for cid, sighting in sightings.items() if sighting.sighting_id not in sent}
        keep = [str(sighting.sighting_id) for sighting in sightings.values()]
        return _Step(cursor, key, asyncio.create_task(self._download(did, new)) if new else None, keep)

    async def _download(self, did: str, sightings: dict[str, Sighting]) -> list[Publication]:
        try:
            account = await self._directory.account(did)
        except RejectedError as error:
            # The one directory of did:plc is worth waiting for. A did:web is anyone's server, and could stall us.
            if isinstance(error, TemporaryFetchError) and did.startswith("did:plc:"):
                raise
            log.warning("skipped", account=did, reason=error.reason)
            return []
        for cid, sighting in sightings.items():
            sighting.source, sighting.image_url = account.name, account.blob_url(cid)
        return [
            publication for sighting in sightings.values() if (publication := await self._publisher.collect(sighting))
        ]

    async def _apply(self, step: _Step) -> bool:
        """Publish and withdraw, and say whether there was anything to do."""
        if step.key is None:
            return False
        for publication in await step.publications if step.publications else []:
            await self._publisher.deliver(publication)
        posts = self._ledger.starting_with(step.key)
        for post in posts:
            for sighting in set(self._ledger.get(post)) - set(step.keep):
                await self._publisher.withdraw(sighting)
            if not step.keep:
                self._ledger.delete(post)
        if step.keep:
            self._ledger.put(step.key, step.keep)
        return bool(posts or step.keep)


def _stated_time(record: dict[str, Any], cursor: int) -> datetime | None:
    try:
        return parse_date(record.get("createdAt", cursor / SECOND))
    except RejectedError:
        return None
