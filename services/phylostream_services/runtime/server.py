"""Listen for HTTP, on loopback unless there are tokens."""

import asyncio
import contextlib
import ipaddress
import socket
from collections.abc import Iterator

import structlog
import uvicorn

from phylostream.errors import PhylostreamError
from phylostream_services.api.access import has_tokens, names_of_tokens
from phylostream_services.api.context import Service
from phylostream_services.runtime.app import create_app
from phylostream_services.runtime.resources import Resources
from phylostream_services.settings import DEFAULT_PORT, Settings

LONGEST_HEAD = 2**17  # bytes; a sighting travels in the query string
GRACE_SECONDS = 5  # for requests under way, when stopping
SILENT_START = 5  # seconds; a client that finds the port open can usually publish at once

log = structlog.get_logger()


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the process has more to stop than this


class Server:
    """Binds at once, so that a bad address is refused before anything else happens."""

    def __init__(self, settings: Settings, *, monitor: bool) -> None:
        self._socket = _bind(settings)
        self._app = create_app(monitor=monitor)
        self._service: Service | None = None
        config = uvicorn.Config(
            self._app,
            lifespan="off",
            ws="none",
            http="h11",
            log_config=None,
            access_log=False,
            server_header=False,
            h11_max_incomplete_event_size=LONGEST_HEAD,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        self._uvicorn = _Uvicorn(config)

    async def run(self, shared: Resources) -> None:
        self._service = self._app.state.service = Service(shared)
        deadline = asyncio.get_running_loop().time() + SILENT_START
        while not (shared.health.started or shared.health.outages or self._uvicorn.should_exit):
            if asyncio.get_running_loop().time() > deadline:
                break
            await asyncio.sleep(0.02)
        host, port = self._socket.getsockname()[:2]
        log.info("listening", url=f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        await self._uvicorn.serve([self._socket])

    def stop(self) -> None:
        self._uvicorn.should_exit = True
        if self._service:
            self._service.listeners.close()


def _bind(settings: Settings) -> socket.socket:
    names_of_tokens(settings)  # a mistake in them stops it now, and not at the first decision
    port = DEFAULT_PORT if settings.port is None else settings.port
    try:
        found = socket.getaddrinfo(settings.host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found, key=lambda entry: entry[0])  # IPv4 first
        if not ipaddress.ip_address(address[0]).is_loopback and not has_tokens(settings):
            raise PhylostreamError(
                f"listening on {settings.host} would let other machines in, so it needs access tokens: "
                "set --read-token, --publish-token and --correct-token"
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise PhylostreamError(f"cannot listen on {settings.host}:{port}: {error.strerror}") from None
    return listener
