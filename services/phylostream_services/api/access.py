"""Who may do what: separate tokens to read, publish and correct, and nothing at all for other web sites."""

import contextlib
import hmac
import ipaddress
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phylostream.errors import PhylostreamError, RejectedError
from phylostream.plain_text import storable
from phylostream_services.api.context import service_of
from phylostream_services.settings import Settings, listed

COOKIE = "phylostream_token"  # for the page, whose images and event stream cannot send a header
LONGEST_NAME = 200
GUARDS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def _tokens(settings: Settings) -> dict[str, list[str]]:
    given = {"read": settings.read_token, "publish": settings.publish_token, "correct": settings.correct_token}
    return {right: listed(tokens) for right, tokens in given.items()}


def has_tokens(settings: Settings) -> bool:
    return any(_tokens(settings).values())


def rights_of(settings: Settings, token: str | None) -> set[str]:
    """With no tokens set, the service is on loopback and everyone has every right."""
    offered, is_open = (token or "").encode(errors="replace"), not has_tokens(settings)
    return {
        right
        for right, tokens in _tokens(settings).items()
        if is_open or any(hmac.compare_digest(offered, known.encode()) for known in tokens)
    }


def token_of(request: Request) -> str | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip().encode("latin-1").decode(errors="replace")
    return request.cookies.get(COOKIE)


def names_of_tokens(settings: Settings) -> dict[str, str]:
    """Raises if a name or the proxy's token belongs to no token that has a right."""
    known = {token for tokens in _tokens(settings).values() for token in tokens}
    pairs = [item.partition("=") for item in listed(settings.token_names)]
    names = {token.strip(): name.strip() for name, _, token in pairs}
    if not (names.keys() <= known and all(names.values())):
        raise PhylostreamError("--token-names takes NAME=TOKEN pairs, each with a read, publish or correct token")
    if not known.issuperset(listed(settings.proxy_token)):
        raise PhylostreamError("--proxy-token must also be a read, publish or correct token")
    return names


async def actor_of(request: Request) -> str | None:
    """Only the proxy's token is believed when it names a user."""
    settings, token = service_of(request).settings, token_of(request) or ""
    if not rights_of(settings, token):
        return None
    user = request.headers.get(settings.user_header, "").encode("latin-1").decode(errors="replace").strip()
    if user and token in listed(settings.proxy_token):
        return storable(user)[:LONGEST_NAME]
    return names_of_tokens(settings).get(token)


Actor = Annotated[str | None, Depends(actor_of)]


def _requiring(right: str) -> Any:
    async def check(request: Request) -> None:
        rights = rights_of(service_of(request).settings, token_of(request))
        if not rights:
            raise RejectedError("unauthorized", f"this needs a token that may {right}, as Authorization: Bearer TOKEN")
        if right not in rights:
            raise RejectedError("forbidden", f"this token may not {right}")

    return Depends(check)


READ, PUBLISH, CORRECT = _requiring("read"), _requiring("publish"), _requiring("correct")


async def refuse_other_sites(request: Request) -> None:
    """A browser lets any page send requests to a local port, and read the answers if its own name points there."""
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if not has_tokens(service_of(request).settings) and not _is_local(host):
        raise RejectedError("forbidden", "without access tokens, the service answers only as localhost or 127.0.0.1")
    is_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    site = request.headers.get("Sec-Fetch-Site")  # set by the browser itself, and right even behind a proxy
    is_ours = site in ("same-origin", "none") if site else origin is None or origin.partition("://")[2] == host
    if not (is_ours or is_link):
        raise RejectedError("forbidden", "requests from other web sites are refused")


def _is_local(host: str) -> bool:
    with contextlib.suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    return False


class Guards:
    """Adds the headers that stop other sites from framing or embedding an answer."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in GUARDS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, guarded)
