"""Visit articles politely: one at a time on each host, with a pause between, and only where robots.txt allows."""

import asyncio
import time
from dataclasses import dataclass, field

from cachetools import LRUCache
from protego import Protego

from phylostream.errors import RejectedError
from phylostream.fetching import AGENT, MAX_REDIRECTS, Fetched, Fetcher, TemporaryFetchError, parse_url
from phylostream.pages.articles import MAX_PAGE_BYTES, Article, read_article

PAUSE = 1.0  # seconds between requests to one host, unless it asks for more
LONGEST_PAUSE = 3600.0
PATIENCE = 60.0  # seconds that a visit waits for its turn; a longer queue would hold up its feed's next poll
ROBOTS_SECONDS = 86400.0  # as RFC 9309 allows
ROBOTS_RETRY_SECONDS = 60.0


class NoTurnError(Exception):
    """The host's queue is too long for now."""


@dataclass
class _Host:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    ready_at: float = 0
    robots: Protego | TemporaryFetchError | None = None  # while it cannot be read, nothing is allowed
    robots_until: float = 0


class Visitor:
    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._hosts: LRUCache[str, _Host] = LRUCache(5000)

    async def read(self, url: str) -> Article:
        """Each redirect is a visit of its own, since it may lead to a host with other rules."""
        target, deadline = parse_url(url), time.monotonic() + PATIENCE
        for _ in range(MAX_REDIRECTS + 1):
            answer = await self._visit(str(target), deadline)
            if not answer.redirect:
                return await asyncio.to_thread(read_article, answer)
            target = parse_url(answer.redirect, base=target)
        raise RejectedError("too_many_redirects", f"the URL redirects more than {MAX_REDIRECTS} times")

    async def sitemaps(self, url: str) -> list[str]:
        """Those that a site's robots.txt names."""
        async with (host := self._host(url)).turn:
            return list((await self._robots(host, url)).sitemaps)

    async def _visit(self, url: str, deadline: float) -> Fetched:
        async with (host := self._host(url)).turn:
            robots = await self._robots(host, url)
            if not robots.can_fetch(url, AGENT):
                raise RejectedError(
                    "disallowed", f"the robots.txt of {parse_url(url).host} does not allow its articles"
                )
            if max(host.ready_at, time.monotonic()) > deadline:
                raise NoTurnError
            await asyncio.sleep(host.ready_at - time.monotonic())
            pause = max(PAUSE, robots.crawl_delay(AGENT) or 0)
            try:
                return await self._fetcher.fetch(url, {"Accept": "text/html"}, max_bytes=MAX_PAGE_BYTES, follow=False)
            except TemporaryFetchError as error:
                pause = max(pause, error.retry_after or 0)
                raise
            finally:
                host.ready_at = time.monotonic() + min(pause, LONGEST_PAUSE)

    def _host(self, url: str) -> _Host:
        return self._hosts.setdefault(parse_url(url).netloc.decode(), _Host())

    async def _robots(self, host: _Host, url: str) -> Protego:
        if host.robots is None or time.monotonic() >= host.robots_until:
            try:
                answer = await self._fetcher.fetch(str(parse_url(url).join("/robots.txt")), max_bytes=MAX_PAGE_BYTES)
                host.robots = await asyncio.to_thread(
                    Protego.parse, answer.body[: 2**19].decode("utf-8-sig", "replace")
                )
            except TemporaryFetchError as error:
                host.robots = error
            except RejectedError:
                host.robots = Protego.parse("")  # a site without one has no rules
            lasts = ROBOTS_SECONDS if isinstance(host.robots, Protego) else ROBOTS_RETRY_SECONDS
            host.robots_until = time.monotonic() + lasts
        if isinstance(host.robots, TemporaryFetchError):
            raise host.robots
        return host.robots
