"""The guard on addresses: where a connection to a host that a stranger chose may go, and by which way."""

import asyncio
import ipaddress
import socket
import urllib.request
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx

from phylostream.errors import RejectedError

Resolver = Callable[[str, int], Awaitable[list[str]]]

GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Not public, although `is_global` says so in some Python releases. The last is Azure's host agent.
RESERVED = [ipaddress.ip_network(block) for block in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16")]

# A look-up cannot be cancelled, so slow name servers get their own threads rather than the event loop's.
_lookups = ThreadPoolExecutor(64, thread_name_prefix="resolver")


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


def is_address(host: str) -> bool:
    """Whether a host is given in a way that no name server can point elsewhere."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return True


@dataclass(frozen=True)
class Route:
    """Connect to these very targets, so that a second look-up, ours or a proxy's, cannot change them."""

    targets: list[str]  # addresses; or a listed host's name, if only the proxy can look it up
    proxy: httpx.URL | None


class Guard:
    """Allows public addresses, and `allowed_hosts` ("host" or "host:port") wherever they are.

    `outside` looks up the names that are not listed, for a network whose own name server knows no others.
    """

    def __init__(self, allowed_hosts: Iterable[str], resolver: Resolver, outside: Resolver | None = None) -> None:
        self._allowed = {host.strip().lower().replace("[", "").replace("]", "") for host in allowed_hosts}
        self._resolver = resolver
        self._outside = outside or resolver
        self._proxies = urllib.request.getproxies_environment()

    async def route(self, url: httpx.URL, port: int) -> Route:
        host = url.raw_host.decode()
        listed = bool(self._allowed & {host, url.host, f"{host}:{port}"})
        proxy = self._proxy(url.scheme, f"{host}:{port}")
        try:
            addresses = await (self._resolver if listed or is_address(host) else self._outside)(host, port)
        except socket.gaierror as error:
            if not proxy:
                raise
            if listed:
                return Route([host], proxy)
            raise OSError(
                f"its address cannot be looked up ({error.strerror}), and the proxy is given only checked addresses; "
                "if no outside name resolves here, set --name-server"
            ) from None
        if all(map(is_public, addresses)):
            return Route(addresses, proxy)
        if listed:
            return Route(addresses, None)  # it is on our side of the proxy
        reason = f"{url.host} is not a public address, and is not among the hosts that may be fetched from"
        raise RejectedError("forbidden_address", reason)

    def _proxy(self, scheme: str, authority: str) -> httpx.URL | None:
        address = self._proxies.get(scheme)
        if not address or urllib.request.proxy_bypass_environment(authority, self._proxies):  # type: ignore[attr-defined]
            return None
        try:
            return httpx.URL(address if "://" in address else f"http://{address}")
        except httpx.InvalidURL:  # its text would quote the password
            raise OSError("the proxy's address is not a URL") from None
