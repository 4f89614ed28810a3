"""Send one HTTP request along a route that the guard has approved."""

import base64
import ssl
from collections.abc import Mapping

import httpcore
import httpx

from phylostream.addresses import Route

CONNECT_TIMEOUT = 8.0  # seconds for one address, leaving time to try the next
PORTS = {"http": 80, "https": 443}


class ProxyRefusedError(OSError):
    """The proxy would not open a tunnel."""


def port_of(url: httpx.URL) -> int:
    return url.port or PORTS[url.scheme]


def basic_authorization(header: str, url: httpx.URL) -> dict[str, str]:
    """The header that carries a URL's user and password, if it has any."""
    token = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    return {header: f"Basic {token}"} if url.userinfo else {}


async def send(
    url: httpx.URL, route: Route, headers: Mapping[str, str], body: bytes | None, tls: ssl.SSLContext
) -> httpcore.Response:
    """GET, or POST a body, on a connection of its own. Closing the answer closes that."""
    headers = {**headers, "Host": url.netloc.decode(), "Connection": "close"}
    headers |= basic_authorization("Authorization", url)
    failure: Exception = OSError("the name has no address")
    for target in route.targets:
        authority = f"[{target}]:{port_of(url)}" if ":" in target else f"{target}:{port_of(url)}"
        try:
            if route.proxy:
                return await _through_proxy(route.proxy, authority, url, headers, body, tls)
            return await _request(await _connect(target, port_of(url)), url, headers, body, tls)
        except (httpcore.ConnectError, httpcore.ConnectTimeout, ProxyRefusedError) as error:
            failure = error
    raise failure


async def _through_proxy(
    proxy: httpx.URL, authority: str, url: httpx.URL, headers: dict[str, str], body: bytes | None, tls: ssl.SSLContext
) -> httpcore.Response:
    """A tunnel comes first even for plain HTTP, since a proxy that forwards to an address may replace `Host` by it."""
    if proxy.scheme != "http":
        raise OSError("the proxy's address must start with http://")
    signed = basic_authorization("Proxy-Authorization", proxy)
    stream = await _connect(proxy.host, port_of(proxy))
    answer = await _exchange(stream, "CONNECT", authority.encode(), {"Host": authority} | signed, None)
    if httpx.codes.is_success(answer.status):
        return await _request(stream, url, headers, body, tls)
    await answer.aclose()
    await stream.aclose()
    if url.scheme == "https":
        raise ProxyRefusedError(f"the proxy answered {answer.status} {httpx.codes.get_reason_phrase(answer.status)}")
    stream, target = await _connect(proxy.host, port_of(proxy)), f"http://{authority}".encode() + url.raw_path
    return await _exchange(stream, "GET" if body is None else "POST", target, headers | signed, body)


async def _connect(host: str, port: int) -> httpcore.AsyncNetworkStream:
    return await httpcore.AnyIOBackend().connect_tcp(host, port, CONNECT_TIMEOUT)


async def _request(
    stream: httpcore.AsyncNetworkStream,
    url: httpx.URL,
    headers: dict[str, str],
    body: bytes | None,
    tls: ssl.SSLContext,
) -> httpcore.Response:
    if url.scheme == "https":
        try:
            stream = await stream.start_tls(tls, url.raw_host.decode(), CONNECT_TIMEOUT)
        except BaseException:
            await stream.aclose()
            raise
    return await _exchange(stream, "GET" if body is None else "POST", url.raw_path, headers, body)


async def _exchange(
    stream: httpcore.AsyncNetworkStream, method: str, target: bytes, headers: dict[str, str], body: bytes | None
) -> httpcore.Response:
    # The stream is already open, so the origin is only a label that httpcore compares with the connection's.
    url = httpcore.URL(scheme="http", host="connected", port=80, target=target)
    length = {} if body is None else {"Content-Length": str(len(body))}
    request = httpcore.Request(method, url, headers=[*(headers | length).items()], content=body)
    return await httpcore.AsyncHTTP11Connection(url.origin, stream).handle_async_request(request)
