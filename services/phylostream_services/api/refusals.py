"""Every refusal is a JSON object with a `code` for programs and a `reason` for people."""

import asyncio
import contextlib
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from phylostream.errors import PhylostreamError, RejectedError, UnreadableImageError
from phylostream.messages import Message
from phylostream.plain_text import storable
from phylostream.stages.phylogeny.lineages import RebuildingError
from phylostream.store.database import ConflictError, NotFoundError, OutageError
from phylostream_services.runtime import metrics

RETRY_AFTER = {"Retry-After": "1"}
STATUSES = {"too_many_bytes": 413, "removed": 410, "too_old": 410, "unauthorized": 401, "forbidden": 403}
STATUSES |= {"not_kept": 409, "sighting_id_reused": 409, "timeout": 408, "conflict": 409}
PROBLEMS = {
    "missing": "is missing",
    "extra_forbidden": "is not a known field",
    "json_invalid": "is not valid JSON",
    "model_attributes_type": "must be a JSON object, sent as application/json",
    "string_pattern_mismatch": "is not one of the values that it takes",
    "int_parsing": "must be a whole number",
}
DISCARD_SECONDS, DISCARD_SILENCE = 5, 0.3  # spent on the body of a refused request: in all, and with nothing coming


class Refusal(Message):
    code: str
    reason: str


class BusyError(PhylostreamError):
    """The request was not taken, and should be sent again shortly."""


def add_handlers(app: FastAPI) -> None:
    for kind in (PhylostreamError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    headers: dict[str, str] = {}
    status, code, reason = 400, "bad_request", str(error)
    match error:
        case RejectedError():
            status, code = STATUSES.get(error.code, 400), error.code
            headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        case NotFoundError():
            status, code = 404, "not_found"
        case ConflictError():
            status, code = 409, "conflict"
        case UnreadableImageError():
            status, code = 404, error.code
        case RebuildingError():
            status, code, headers = 503, "rebuilding", RETRY_AFTER
        case BusyError():
            status, code, headers = 429, "busy", RETRY_AFTER
            metrics.THROTTLED.inc()
        case OutageError():  # the details name internal hosts
            status, code, reason, headers = 503, "unavailable", reason.partition(":")[0], RETRY_AFTER
        case HTTPException():
            status, code, reason = error.status_code, HTTPStatus(error.status_code).name.lower(), str(error.detail)
            headers = dict(error.headers or {})
        case RequestValidationError():
            reason = "; ".join(map(_in_words, error.errors()[:5]))
    await _discard_body(request)
    return JSONResponse({"code": code, "reason": storable(reason)}, status, headers)


def _in_words(problem: Mapping[str, Any]) -> str:
    """Our own checks are whole sentences already. The validator's speak of "input" and "string", not of the field."""
    name = next((part for part in reversed(problem["loc"][1:]) if isinstance(part, str)), None)
    subject, said = name or "the request's body", problem["msg"]
    if problem["type"] == "value_error":
        return (f"{name}: " if name else "") + said.removeprefix("Value error, ")
    if problem["type"] in PROBLEMS:
        return f"{subject} {PROBLEMS[problem['type']]}"
    _, should, rest = said.partition(" should ")
    return f"{subject} must {rest.partition(', unable')[0].replace('a valid', 'a')}" if should else f"{subject}: {said}"


async def _discard_body(request: Request) -> None:
    """A client that is still sending would see a broken connection rather than the answer."""
    if request.method != "POST" or getattr(request.state, "body_read", False):
        return
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(DISCARD_SECONDS):
            while (await asyncio.wait_for(request.receive(), DISCARD_SILENCE)).get("more_body"):
                pass
