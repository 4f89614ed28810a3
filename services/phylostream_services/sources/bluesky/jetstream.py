"""Follow Bluesky's Jetstream: the files of new posts, the deletions of posts, and accounts that leave or return."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import orjson
import structlog
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidURI, WebSocketException

from phylostream.errors import PhylostreamError, RejectedError
from phylostream.fetching import Fetcher, TemporaryFetchError
from phylostream.messages import Sighting
from phylostream_services.sources import sighting_id
from phylostream_services.sources.bluesky.accounts import Directory
from phylostream_services.sources.bluesky.posts import Post, read_post
from phylostream_services.sources.bluesky.words import Words
from phylostream_services.sources.ledger import Ledger
from phylostream_services.sources.publisher import Publication, Publisher
from phylostream_services.sources.vitals import REPORT_SECONDS, Vitals

POSTS = "app.bsky.feed.post"
SECOND = 1_000_000  # cursors are in microseconds
REWIND = 5 * SECOND  # on reconnecting, as Jetstream advises; what is repeated is recognised
LOOKBACK = 36 * 3600 * SECOND  # how far back Jetstream replays. It moves an older cursor up without a word
SILENCE = 60 * SECOND  # the whole network is never quiet for this long
WINDOW = 192  # posts whose files are downloaded at once, ahead of their turn to be published
# With more posts than this waiting, order gives way to pace: each is published once it is ready, several at once.
BACKLOG, LANES = 64, 8
MAX_STEPS = 20_000  # waiting in all; most are deletions of posts that we never took
# A larger or slower file is left to the service to fetch, so that it neither fills the memory nor holds up the rest.
BLOB_BYTES, BLOB_SECONDS = 4 * 2**20, 5.0
MAX_EVENT_BYTES = 16 * 2**20  # above any record that the network carries, since a larger one would block the stream
FIRST_RETRY, LONGEST_RETRY = 0.5, 60.0  # seconds
CLOCK_ERROR = timedelta(minutes=10)  # a post dated further than this from its arrival makes a claim worth keeping

log = structlog.get_logger()


@dataclass
class _Step:
    """What one event comes to."""

    cursor: int
    key: str | None = None  # in the ledger: a post's, or the start of all an account's
    publications: "asyncio.Task[list[Publication]] | None" = None
    keep: list[str] = field(default_factory=list)  # the sightings that the post now has
    hidden: bool | None = None  # set when an account leaves for a while, or returns


class Bluesky:
    """Publishes the posts that have any of `words`, if given, and are by any of `dids`, if given."""

    def __init__(
        self,
        url: str,
        words: Sequence[str],
        dids: Sequence[str],
        directory: Directory,
        fetcher: Fetcher,
        publisher: Publisher,
        ledger: Ledger,
    ) -> None:
        self._url = url
        self._dids = dids
        self._words = Words(words)
        self._directory = directory
        self._fetcher = fetcher
        self._publisher = publisher
        self._ledger = ledger
        self._cursor_key = sighting_id("cursor", sorted(words), sorted(dids))  # cursors hold across instances
        self._vitals = Vitals("bluesky", ", ".join([*sorted(words), *sorted(dids)]), publisher, ledger)
        self._working_on: int | None = None  # the cursor of the oldest unfinished event
        self._lag = 0.0  # the seconds by which the latest event since the last report was old when it was done
        self._connected = False
        self._waiting = 0  # posts that are being downloaded, or wait for their turn
        self._lanes = asyncio.Semaphore(LANES)

    async def follow(self) -> None:
        reporter, retry = asyncio.create_task(self._keep_reporting()), FIRST_RETRY
        try:
            while True:
                before = self._ledger.get(self._cursor_key, 0)
                await self._listen()
                advanced = self._ledger.get(self._cursor_key, 0) > before
                retry = FIRST_RETRY if advanced else min(2 * retry, LONGEST_RETRY)
                await asyncio.sleep(retry)
        finally:
            reporter.cancel()

    async def _listen(self) -> None:
        try:
            async with connect(
                self._address(), max_size=MAX_EVENT_BYTES, user_agent_header=self._fetcher.agent
            ) as socket:
                self._note_long_absence()
                self._connected = True
                await self._report()
                await self._consume(socket)
        except InvalidURI:
            raise PhylostreamError("Jetstream's address must start with ws:// or wss://") from None
        except (WebSocketException, OSError, TemporaryFetchError) as error:
            log.warning("reconnecting to Jetstream", reason=str(error))
            self._connected = False
            self._vitals.failed(f"reconnecting to Jetstream: {error}")
            await self._report()

    def _address(self) -> str:
        query = [("wantedCollections", POSTS), *(("wantedDids", did) for did in self._dids)]
        if cursor := self._ledger.get(self._cursor_key):
            query.append(("cursor", str(max(1, cursor - REWIND))))
        return self._url + ("&" if "?" in self._url else "?") + urlencode(query)

    async def _keep_reporting(self) -> None:
        while True:
            await asyncio.sleep(REPORT_SECONDS)
            await self._report()

    async def _report(self) -> None:
        lag, self._lag = self._lag if self._working_on is None else _age(self._working_on), 0
        self._vitals.health.lag_seconds = round(lag, 1) if self._connected else None
        if self._connected:
            self._vitals.succeeded()
        if self._vitals.health.state == "behind":
            log.warning("behind the network", lag_seconds=round(lag))
        await self._vitals.report(next_in=REPORT_SECONDS)

    def _note_long_absence(self) -> None:
        """A few accounts may be silent for days, so only the clock can tell that their posts were missed."""
        heard, oldest = self._vitals.health.last_success_at, _moment(int(time.time() * SECOND) - LOOKBACK)
        if self._dids and heard and heard < oldest:
            self._vitals.missed(heard, oldest)

    async def _consume(self, socket: ClientConnection) -> None:
        """Apply the steps in the stream's order, so that the cursor never passes unfinished work."""
        steps: asyncio.Queue[_Step | Exception] = asyncio.Queue(MAX_STEPS)
        window, self._waiting = asyncio.Semaphore(WINDOW), 0
        saved = self._ledger.get(self._cursor_key, 0)
        reader = asyncio.create_task(self._read(socket, steps, window, saved))
        try:
            while isinstance(step := await steps.get(), _Step):
                self._working_on = step.cursor
                acted = await self._apply(step)
                self._working_on, self._lag = None, _age(step.cursor)
                if step.publications:
                    window.release()
                    self._waiting -= 1
                if step.cursor > (saved if acted else saved + SECOND):
                    self._ledger.put(self._cursor_key, saved := step.cursor)
            raise step
        finally:
            reader.cancel()
            while not steps.empty():
                if isinstance(step := steps.get_nowait(), _Step) and step.publications:
                    step.publications.cancel()

    async def _read(
        self, socket: ClientConnection, steps: "asyncio.Queue[_Step | Exception]", window: asyncio.Semaphore, last: int
    ) -> None:
        queued = 0
        try:
            while True:
                if not (step := self._plan(await socket.recv())):
                    continue
                if last and not self._dids and step.cursor > last + SILENCE:
                    self._vitals.missed(_moment(last), _moment(step.cursor))
                    await self._report()
                last = max(last, step.cursor)
                if step.key or step.cursor > queued + SECOND:  # of the rest, a few are enough to move the cursor
                    await steps.put(step)
                    queued = step.cursor
                if step.publications:
                    self._waiting += 1
                    await window.acquire()
        except Exception as error:
            await steps.put(error)

    def _plan(self, message: str | bytes) -> _Step | None:
        try:
            event = orjson.loads(message)
            did, cursor = str(event["did"]), int(event["time_us"])
            _moment(cursor)
        except (ValueError, LookupError, TypeError, OverflowError, OSError):
            log.warning("skipped a message that is not a Jetstream event")
            return None
        match event:
            case {"identity": _}:
                self._directory.forget(did)
            case {"account": {"active": False, "status": "deleted" | "takendown"}}:
                return _Step(cursor, f"bluesky/{did}/")
            case {"account": {"status": "desynchronized" | "throttled"}}:
                pass  # the trouble is its server's, and says nothing of whether its posts may be shown
            case {"account": {"active": bool(active)}}:
                return _Step(cursor, f"bluesky/{did}/", hidden=not active)
            case {"commit": {"collection": "app.bsky.feed.post", "rkey": str(name)} as commit}:
                return self._plan_post(cursor, did, name, commit)
        return _Step(cursor)

    def _plan_post(self, cursor: int, did: str, name: str, commit: dict[str, Any]) -> _Step:
        key, post = f"bluesky/{did}/{name}/", read_post(commit.get("record"))  # a deletion has no record
        if not post or not self._words.occur_in(post.searched_text):
            return _Step(cursor, None if commit.get("operation") == "create" else key)
        sightings, sent = _sightings(post, did, name, _moment(cursor)), self._ledger.get(key, [])
        new = {cid: sighting for cid, sighting in sightings.items() if sighting.sighting_id not in sent}
        keep = [str(sighting.sighting_id) for sighting in sightings.values()]
        return _Step(cursor, key, asyncio.create_task(self._download(did, new)) if new else None, keep)

    async def _download(self, did: str, sightings: dict[str, Sighting]) -> list[Publication]:
        """Returns what is left to publish in the post's turn."""
        try:
            account = await self._directory.account(did)
        except RejectedError as error:
            # The one directory of did:plc is worth waiting for. A did:web is anyone's server, and could stall us.
            if isinstance(error, TemporaryFetchError) and did.startswith("did:plc:"):
                raise
            self._skip(did, error)
            return []
        for cid, sighting in sightings.items():
            sighting.image_url = account.blob_url(cid)
        name, collected = await asyncio.gather(
            self._directory.name_of(account), asyncio.gather(*(self._collect(did, each) for each in sightings.values()))
        )
        for sighting in sightings.values():
            sighting.source = name
        publications = [publication for publication in collected if publication]
        if self._waiting <= BACKLOG:
            return publications
        async with self._lanes:
            await self._deliver(publications)
        return []

    async def _deliver(self, publications: list[Publication]) -> None:
        for publication in publications:
            self._vitals.delivered(await self._publisher.deliver(publication))

    async def _collect(self, did: str, sighting: Sighting) -> Publication | None:
        try:
            async with asyncio.timeout(BLOB_SECONDS):
                answer = await self._fetcher.fetch(sighting.image_url or "", max_bytes=BLOB_BYTES)
        except (TimeoutError, TemporaryFetchError):
            return Publication(sighting, None)
        except RejectedError as error:
            if error.code == "too_many_bytes":
                return Publication(sighting, None)
            self._skip(did, error)
            return None
        return Publication(sighting, answer.body)

    def _skip(self, did: str, error: RejectedError) -> None:
        log.warning("skipped", account=did, reason=error.reason)
        self._vitals.noticed(error.reason)

    async def _apply(self, step: _Step) -> bool:
        """Publish, withdraw or hide, and say whether there was anything to do."""
        if step.key is None:
            return False
        if step.publications:
            await self._deliver(await step.publications)
        posts = self._ledger.starting_with(step.key)
        if step.hidden is not None:
            return bool(posts) and await self._set_hidden(f"hidden/{step.key}", posts, step.hidden)
        for post in posts:
            for sighting in set(self._ledger.get(post)) - set(step.keep):
                await self._publisher.withdraw(sighting)
            if not step.keep:
                self._ledger.delete(post)
        if step.keep:
            self._ledger.put(step.key, step.keep)
        return bool(posts or step.keep)

    async def _set_hidden(self, key: str, posts: list[str], hidden: bool) -> bool:
        """Accounts also say that they are active without ever having left."""
        if hidden:
            self._ledger.put(key, True)
        elif not self._ledger.get(key):
            return False
        for sighting in (sighting for post in posts for sighting in self._ledger.get(post)):
            await self._publisher.set_hidden(sighting, hidden)
        if not hidden:
            self._ledger.delete(key)
        return True


def _sightings(post: Post, did: str, name: str, seen_at: datetime) -> dict[str, Sighting]:
    """By CID. A post counts from when the network saw it, since its own date is whatever the poster says."""
    created_at = post.created_at
    misdated = created_at and abs(created_at - seen_at) > CLOCK_ERROR
    return {
        blob.cid: Sighting(
            sighting_id=sighting_id("bluesky", did, name, blob.cid),
            page_url=f"https://bsky.app/profile/{did}/post/{name}",
            text=post.text or blob.description,
            published_at=seen_at,
            claimed_at=created_at if misdated else None,
            graphic=post.graphic or None,
        )
        for blob in post.blobs
    }


def _moment(cursor: int) -> datetime:
    return datetime.fromtimestamp(cursor / SECOND, UTC)


def _age(cursor: int) -> float:
    return max(0.0, time.time() - cursor / SECOND)
