"""Fetch a URL that a stranger chose, without letting it reach the private network or exhaust us."""

import asyncio
import base64
import contextlib
import ipaddress
import socket
import ssl
import time
import zlib
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx

from phylostream.errors import RejectedError
from phylostream.limits import MAX_BYTES

Resolver = Callable[[str, int], Awaitable[list[str]]]

TIMEOUT = 30.0  # seconds for a whole fetch, so that a host which drips bytes is cut off too
CONNECT_TIMEOUT = 8.0  # seconds for one address, leaving time to try the next
MAX_REDIRECTS = 5
PORTS = {"http": 80, "https": 443}
HEADERS = {"User-Agent": "Phylostream", "Accept": "*/*", "Accept-Encoding": "gzip"}

GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Not public, although `is_global` says so in some Python releases. The last is Azure's host agent.
RESERVED = [ipaddress.ip_network(block) for block in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16")]

# A look-up cannot be cancelled, so slow name servers get their own threads rather than the event loop's.
_lookups = ThreadPoolExecutor(64, thread_name_prefix="resolver")


class TemporaryFetchError(RejectedError):
    """A fetch failed in a way that may pass, so it is worth trying again."""

    def __init__(self, code: str, reason: str, retry_after: float | None = None) -> None:
        super().__init__(code, reason)
        self.retry_after = retry_after  # the seconds that the host asked us to wait


@dataclass(frozen=True)
class Fetched:
    """A successful answer."""

    url: str  # after redirects, without credentials
    status: int  # 2xx, or 304 in answer to a conditional request
    headers: httpx.Headers
    body: bytes


def is_public(address: str) -> bool:
    """Whether an IP address is on the public internet, judging one that wraps an IPv4 address by what it wraps."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if wrapped := ip.ipv4_mapped or ip.sixtofour or (ip in NAT64 and ipaddress.IPv4Address(ip.packed[-4:])):
            return is_public(str(wrapped))
        if ip not in GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in block for block in RESERVED)


async def resolve(host: str, port: int) -> list[str]:
    """A host's addresses, in the order that the system prefers."""
    loop = asyncio.get_running_loop()
    found = await loop.run_in_executor(_lookups, socket.getaddrinfo, host, port, 0, socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that `Retry-After` asks for, whether it gives a number or a date."""
    value = headers.get("Retry-After", "").strip()
    with contextlib.suppress(ValueError, OverflowError):
        return float(value) if value.isdigit() else max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


class Fetcher:
    """Downloads from public addresses, and from `allowed_hosts` ("host" or "host:port") wherever they are.

    It holds no connections, so there is nothing to close. Its errors name a URL's host and nothing more of it, because
    credentials and signatures hide in the rest.
    """

    def __init__(
        self,
        allowed_hosts: Iterable[str] = (),
        *,
        max_bytes: int = MAX_BYTES,
        timeout: float = TIMEOUT,
        resolver: Resolver = resolve,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._allowed = {host.strip().lower().replace("[", "").replace("]", "") for host in allowed_hosts}
        self._max_bytes = max_bytes
        self._timeout = timeout
        self._resolver = resolver
        self._tls = tls or httpx.create_ssl_context()

    async def fetch(self, url: str, headers: Mapping[str, str] | None = None) -> Fetched:
        """GET a URL. Raises `RejectedError`, as an `TemporaryFetchError` if trying later may help."""
        target = parse_url(url)
        try:
            async with asyncio.timeout(self._timeout):
                for _ in range(MAX_REDIRECTS + 1):
                    answer = await self._get(target, headers or {})
                    if isinstance(answer, Fetched):
                        return answer
                    target = parse_url(answer, base=target)
        except (TimeoutError, httpx.TimeoutException):
            raise TemporaryFetchError("fetch_timeout", f"{target.host} took too long to answer") from None
        except (httpx.TransportError, OSError) as error:
            # A protocol error may quote the request or the answer; the system's errors quote neither.
            cause = "its answer was cut short or malformed" if isinstance(error, httpx.ProtocolError) else str(error)
            reason = f"could not fetch from {target.host}: {cause or 'the connection was lost'}"
            raise TemporaryFetchError("fetch_failed", reason) from None
        except (zlib.error, UnicodeError):
            raise RejectedError("fetch_failed", f"could not fetch from {target.host}: bad encoding") from None
        raise RejectedError("too_many_redirects", f"the URL redirects more than {MAX_REDIRECTS} times")

    async def _get(self, url: httpx.URL, headers: Mapping[str, str]) -> Fetched | str:
        """One hop: the answer, or where it redirects."""
        # A transport for each hop: a pool is keyed by address, and would reuse one name's TLS session for another.
        async with httpx.AsyncHTTPTransport(verify=self._tls) as transport:
            response = await _send(transport, url, await self._addresses(url), headers)
            if response.has_redirect_location:
                return response.headers["Location"]
            status = response.status_code
            if not response.is_success and status != httpx.codes.NOT_MODIFIED:
                reason = f"{url.host} answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
                if response.is_server_error or status in (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS):
                    raise TemporaryFetchError("fetch_failed", reason, retry_after(response.headers))
                raise RejectedError("fetch_failed", reason)
            body = await self._read(response) if response.is_success else b""
            return Fetched(str(url.copy_with(userinfo=b"")), status, response.headers, body)

    async def _addresses(self, url: httpx.URL) -> list[str]:
        host, port = url.raw_host.decode(), url.port or PORTS[url.scheme]
        addresses = await self._resolver(host, port)
        if not self._allowed & {host, url.host, f"{host}:{port}"} and not all(map(is_public, addresses)):
            reason = f"{url.host} is not a public address, and is not among the hosts that may be fetched from"
            raise RejectedError("forbidden_address", reason)
        return addresses

    async def _read(self, response: httpx.Response) -> bytes:
        limit = self._max_bytes
        too_large = RejectedError("too_many_bytes", f"the file is larger than the limit of {limit / 2**20:g} MiB")
        if int(response.headers.get("Content-Length", 0)) > limit:
            raise too_large
        # Inflated here, because httpx would inflate each chunk whole, however large it turned out.
        compressed = response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip", "deflate")
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        body = bytearray()
        async for chunk in response.aiter_raw():
            body += inflater.decompress(chunk, limit + 1 - len(body)) if compressed else chunk
            if max(len(body), response.num_bytes_downloaded) > limit:
                raise too_large
        return bytes(body)


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """An http(s) URL, or one relative to the `base` that redirects to it."""
    with contextlib.suppress(httpx.InvalidURL, ValueError):
        url = base.join(text) if base else httpx.URL(text.strip())
        if url.scheme in PORTS and url.host and 0 <= (url.port or 0) < 2**16:
            return url
    subject = "the URL redirects to something that" if base else "the URL"
    raise RejectedError("bad_url", f"{subject} is not a valid http or https address")


async def _send(
    transport: httpx.AsyncHTTPTransport, url: httpx.URL, addresses: list[str], headers: Mapping[str, str]
) -> httpx.Response:
    """Connect to the very addresses that were checked, so that a second look-up cannot change them."""
    headers = {**HEADERS, **headers, "Host": url.netloc.decode()}
    if url.userinfo:
        headers["Authorization"] = "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": CONNECT_TIMEOUT}}
    failure: Exception = OSError("the name has no address")
    for address in addresses:
        pinned = url.copy_with(host=address, userinfo=b"")
        try:
            return await transport.handle_async_request(
                httpx.Request("GET", pinned, headers=headers, extensions=extensions)
            )
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            failure = error
    raise failure
