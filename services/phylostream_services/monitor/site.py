"""Serve the page, and sign its users in."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response

from phylostream.errors import RejectedError
from phylostream.store.database import NotFoundError
from phylostream_services.api.access import COOKIE, Actor, rights_of, token_of
from phylostream_services.api.context import Context

TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}

_PAGE = Path(__file__).with_name("page")
_FILES = {path.relative_to(_PAGE).as_posix(): path for path in _PAGE.rglob("*") if path.suffix in TYPES}

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
def page() -> Response:
    return static("index.html")


@router.get("/static/{name:path}")
def static(name: str) -> Response:
    if name not in _FILES:
        raise NotFoundError("there is no such file")
    return Response(_FILES[name].read_bytes(), headers=HEADERS, media_type=TYPES[_FILES[name].suffix])


@router.get("/v1/session")
def session(request: Request, context: Context, actor: Actor) -> dict[str, Any]:
    rights = sorted(rights_of(context.settings, token_of(request)))
    return {"signed_in": bool(rights) and COOKIE in request.cookies, "actor": actor, "rights": rights}


@router.post("/v1/session")
def sign_in(
    context: Context,
    request: Request,
) -> Response:
    """Exchange a bearer token for a cookie."""
    token = token_of(request) or ""
    if "read" not in rights_of(context.settings, token):
        raise RejectedError("unauthorized", "that token does not give the right to read")
    response = Response(status_code=204)
    # By the browser's own account, since a proxy may have ended TLS before us.
    secure = request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(COOKIE, token, httponly=True, samesite="strict", secure=secure)
    return response


@router.delete("/v1/session", status_code=204)
def sign_out(response: Response) -> None:
    response.delete_cookie(COOKIE)
