"""Send one message through Apprise, or check one destination. The request is on stdin, and the answer on stdout.

Apprise has no hook for the connections of its many services. In a process of their own they can all be made to pass
the guard on addresses, and one that hangs can be ended.
"""

import asyncio
import http.client
import json
import logging
import os
import re
import socket
import sys
import threading
from typing import Any

import apprise
import httpx
import urllib3.util.connection

from phylostream.addresses import Guard, Route
from phylostream.connections import basic_authorization, port_of
from phylostream.errors import RejectedError
from phylostream_services.settings import FetchSettings

SOCKET_SECONDS = 15.0
_WAYS_OUT = ("socket.connect", "socket.send", "subprocess.", "os.system", "os.exec", "os.posix_spawn", "syslog.")
_create_connection = socket.create_connection  # the real one, before the gate takes its place


class _Gate:
    """The only way out of this process. With `trial`, it checks an address and goes no further."""

    def __init__(self, guard: Guard, *, trial: bool) -> None:
        self._guard = guard
        self._trial = trial
        self._inside = threading.local()
        self.asked = False
        self.refusal: RejectedError | None = None

    def install(self) -> None:
        # Requests would hand a proxy the name, unchecked. The guard has already read these.
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        socket.create_connection = urllib3.util.connection.create_connection = self._connect
        sys.addaudithook(self._audit)

    def _audit(self, event: str, _: tuple[Any, ...]) -> None:
        if event.startswith(_WAYS_OUT) and not getattr(self._inside, "now", False):
            raise PermissionError(event)

    def _connect(self, address: Any, *_: Any, **__: Any) -> socket.socket:
        host, port = address
        self.asked = self._inside.now = True
        try:
            route = asyncio.run(self._guard.route(httpx.URL(scheme="https", host=host.strip("[]")), port))
            if not self._trial:
                return _open(route, port)
        except RejectedError as error:
            self.refusal = error
        finally:
            self._inside.now = False
        raise PermissionError("not connected")


def _open(route: Route, port: int) -> socket.socket:
    failure = OSError("the name has no address")
    for target in route.targets:
        if route.proxy:
            connection = http.client.HTTPConnection(route.proxy.host, port_of(route.proxy), SOCKET_SECONDS)
            connection.set_tunnel(target, port, basic_authorization("Proxy-Authorization", route.proxy))
        else:
            connection = http.client.HTTPConnection(target, port, SOCKET_SECONDS)
        connection._create_connection = _create_connection  # type: ignore[attr-defined]
        try:
            connection.connect()
        except OSError as error:
            failure = error
        else:
            return connection.sock
    raise failure


def _notify(to: str, message: dict[str, str] | None, gate: _Gate) -> str:
    # A destination's options could otherwise name this machine's files, as templates or as keys.
    asset = apprise.AppriseAsset(
        app_id="Phylostream",
        app_desc="Phylostream",
        allow_templates=False,
        reject_path="*",
        async_mode=False,
        pgp_autogen=False,
        pem_autogen=False,
    )
    service = apprise.Apprise.instantiate(to, asset=asset)
    if service is None:
        raise RejectedError("bad_destination", "the destination is neither an http(s) URL nor one that Apprise knows")
    name, text = str(service.service_name), message or {"title": "", "body": "A trial"}
    body, form = text["body"], "text"
    if service.notify_format == apprise.NotifyFormat.MARKDOWN:  # as for Teams: converting text would escape our links
        body, form = re.sub(r"(?m)^https?://\S+$", r"[Open the picture](\g<0>)", body), "markdown"
    result = apprise.Apprise(service, asset=asset).notify(
        body, text["title"], body_format=form, log_level=logging.DEBUG
    )
    if gate.refusal:
        raise gate.refusal
    if not gate.asked:
        raise RejectedError("bad_destination", f"{name} lacks a recipient, or is not reached by HTTP or SMTP")
    if message and not result:
        # Apprise's own words may quote the destination, so only the status is taken from them.
        status = re.search(r"(?:error=|\()([45]\d\d)[,.]", " ".join(entry.message for entry in result.logs()))
        raise RejectedError(
            "delivery_failed", f"{name} {f'answered {status[1]}' if status else 'could not be reached'}"
        )
    return name


def main() -> None:
    request = json.load(sys.stdin)
    gate = _Gate(FetchSettings(**request["fetching"]).fetcher().guard, trial=request["message"] is None)
    gate.install()
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # only then does it say what a mail server answered
    try:
        answer = {"service": _notify(request["to"], request["message"], gate)}
    except RejectedError as error:
        answer = {"code": error.code, "reason": error.reason}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
