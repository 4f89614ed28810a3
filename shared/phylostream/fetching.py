"""Fetch a URL that a stranger chose, without letting it reach the private network or exhaust us."""

import asyncio
import contextlib
import functools
import importlib.metadata
import ipaddress
import json
import ssl
import time
import zlib
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from urllib.parse import quote

import httpcore
import httpx

from phylostream.addresses import Guard, Resolver, resolve
from phylostream.connections import PORTS, port_of, send
from phylostream.errors import RejectedError
from phylostream.limits import MAX_BYTES

AGENT = "Phylostream"  # the name to use in robots.txt
TIMEOUT = 30.0  # seconds for a whole fetch, so that a host which drips bytes is cut off too
MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)


class TemporaryFetchError(RejectedError):
    """A fetch failed in a way that may pass, so it is worth trying again."""

    def __init__(self, code: str, reason: str, retry_after: float | None = None) -> None:
        super().__init__(code, reason)
        self.retry_after = retry_after  # the seconds that the host asked us to wait


@dataclass(frozen=True)
class Fetched:
    """An answer that is no failure."""

    url: str  # after redirects, without credentials
    status: int  # 2xx; 304 in answer to a conditional request; or a redirect that was not to be followed
    headers: httpx.Headers
    body: bytes

    @property
    def redirect(self) -> str | None:
        return self.headers.get("Location") if self.status in REDIRECTS else None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that `Retry-After` asks for, whether it gives a number or a date."""
    value = headers.get("Retry-After", "").strip()
    with contextlib.suppress(ValueError, OverflowError):
        return float(value) if value.isdigit() else max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def user_agent(contact: str | None) -> str:
    """Who is asking, and how a host's owner can reach whoever runs it."""
    comment = f" (+{quote(contact.strip(), safe=' @:/?=&%+,;#')})" if contact else ""
    return f"{AGENT}/{importlib.metadata.version('phylostream')}{comment}"


class Fetcher:
    """Reaches public addresses, and `allowed_hosts` wherever they are, through the environment's proxy if it has one.

    It holds no connections, so there is nothing to close. Its errors name a URL's host and nothing more of it, because
    credentials and signatures hide in the rest. `name_server` is the URL of DNS over HTTPS, in its JSON form.
    """

    def __init__(
        self,
        allowed_hosts: Iterable[str] = (),
        *,
        contact: str | None = None,
        name_server: str | None = None,
        max_bytes: int = MAX_BYTES,
        timeout: float = TIMEOUT,
        resolver: Resolver = resolve,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.agent = user_agent(contact)
        self._headers = {"User-Agent": self.agent, "Accept": "*/*", "Accept-Encoding": "gzip"}
        self._max_bytes = max_bytes
        self._timeout = timeout
        self._tls = tls or httpx.create_ssl_context()
        outside = None
        if name_server:
            server = parse_url(name_server)
            asker = Fetcher([server.host], contact=contact, resolver=resolver, tls=self._tls)
            outside = functools.partial(_resolve_over_https, asker, server)
        self.guard = Guard(allowed_hosts, resolver, outside)

    async def fetch(
        self, url: str, headers: Mapping[str, str] | None = None, *, max_bytes: int | None = None, follow: bool = True
    ) -> Fetched:
        """GET a URL. Raises `RejectedError`, as a `TemporaryFetchError` if trying later may help."""
        target, deadline = parse_url(url), asyncio.get_running_loop().time() + self._timeout
        for _ in range(MAX_REDIRECTS + 1):
            async with self._answer(target, headers or {}, None, deadline) as (answer, response):
                if httpx.codes.is_success(answer.status):
                    body = await _read(response, answer.headers, max_bytes or self._max_bytes)
                    return Fetched(answer.url, answer.status, answer.headers, body)
            if not (follow and answer.redirect):
                return answer
            target = parse_url(answer.redirect, base=target)
        raise RejectedError("too_many_redirects", f"the URL redirects more than {MAX_REDIRECTS} times")

    async def post(self, url: str, body: bytes, headers: Mapping[str, str]) -> None:
        """POST to a URL, and to no other: a redirect is a failure."""
        target, deadline = parse_url(url), asyncio.get_running_loop().time() + self._timeout
        async with self._answer(target, headers, body, deadline) as (answer, _):
            if not httpx.codes.is_success(answer.status):
                raise RejectedError("fetch_failed", f"{target.host} redirects, so give the address that it leads to")

    @contextlib.asynccontextmanager
    async def _answer(
        self, url: httpx.URL, headers: Mapping[str, str], body: bytes | None, deadline: float
    ) -> AsyncIterator[tuple[Fetched, httpcore.Response]]:
        """One hop, with its body still to be read. Whatever goes wrong, then or before, becomes a rejection."""
        failed = f"could not {'fetch from' if body is None else 'post to'} {url.host}"
        try:
            async with asyncio.timeout_at(deadline):
                route = await self.guard.route(url, port_of(url))
                response = await send(url, route, self._headers | dict(headers), body, self._tls)
                async with contextlib.aclosing(response):
                    address = str(url.copy_with(userinfo=b""))
                    answer = Fetched(address, response.status, httpx.Headers(response.headers), b"")
                    _check_status(url.host, answer)
                    yield answer, response
        except (TimeoutError, httpcore.TimeoutException):
            raise TemporaryFetchError("fetch_timeout", f"{url.host} took too long to answer") from None
        except httpcore.ProtocolError:  # its text may quote the request or the answer
            raise TemporaryFetchError("fetch_failed", f"{failed}: its answer was cut short or malformed") from None
        except (httpcore.NetworkError, OSError) as error:
            raise TemporaryFetchError("fetch_failed", f"{failed}: {str(error) or 'the connection was lost'}") from None
        except (zlib.error, UnicodeError):
            raise RejectedError("fetch_failed", f"{failed}: bad encoding") from None


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """An http(s) URL, or one relative to the `base` that redirects to it."""
    with contextlib.suppress(httpx.InvalidURL, ValueError):
        url = base.join(text) if base else httpx.URL(text.strip())
        if url.scheme in PORTS and url.host and 0 <= (url.port or 0) < 2**16:
            return url
    subject = "the URL redirects to something that" if base else "the URL"
    raise RejectedError("bad_url", f"{subject} is not a valid http or https address")


def _check_status(host: str, answer: Fetched) -> None:
    status, codes = answer.status, httpx.codes
    if codes.is_success(status) or status == codes.NOT_MODIFIED or answer.redirect:
        return
    reason = f"{host} answered {status} {codes.get_reason_phrase(status)}".strip()
    if codes.is_server_error(status) or status in (codes.REQUEST_TIMEOUT, codes.TOO_MANY_REQUESTS):
        raise TemporaryFetchError("fetch_failed", reason, retry_after(answer.headers))
    raise RejectedError("fetch_failed", reason)


async def _read(response: httpcore.Response, headers: httpx.Headers, limit: int) -> bytes:
    too_large = RejectedError("too_many_bytes", f"the file is larger than the limit of {limit / 2**20:g} MiB")
    stated = headers.get("Content-Length", "")
    if stated.isdecimal() and int(stated) > limit:
        raise too_large
    # Inflated a piece at a time, so that no more than the limit is ever held.
    compressed = headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip", "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    body, downloaded = bytearray(), 0
    async for chunk in response.aiter_stream():
        downloaded += len(chunk)
        body += inflater.decompress(chunk, limit + 1 - len(body)) if compressed else chunk
        if max(len(body), downloaded) > limit:
            raise too_large
    return bytes(body)


async def _resolve_over_https(fetcher: Fetcher, server: httpx.URL, host: str, port: int) -> list[str]:
    question = server.copy_merge_params({"name": host, "type": "A"})
    try:
        answer = await fetcher.fetch(str(question), {"Accept": "application/dns-json"}, max_bytes=2**16)
        records = json.loads(answer.body).get("Answer", [])
        return [str(ipaddress.IPv4Address(record["data"])) for record in records if record["type"] == 1]
    except RejectedError as error:
        raise OSError(f"the name server failed: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise OSError("the name server's answer is not DNS in JSON") from None
