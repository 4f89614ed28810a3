"""Read request bodies within a bound on the memory that they take together.

A body takes its share as its bytes arrive, and not by what it declares. Large ones cannot take the last of the room.
"""

import asyncio
import io
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any

from fastapi import Depends, Request

from phylostream.errors import RejectedError
from phylostream.imaging.decoding import check_length
from phylostream.limits import MAX_BYTES
from phylostream.sighting_fields import FIELDS
from phylostream_services.api.context import Context
from phylostream_services.api.refusals import BusyError

ROOM_FOR_LARGE = 2 * MAX_BYTES
MAX_IN_MEMORY = ROOM_FOR_LARGE + 2**24
ORDINARY_BYTES = 2**23  # a body up to this may use the rest of the room
READ_SECONDS, SILENT_SECONDS = 120, 15  # for a whole body, and between two of its parts

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_URL = {"application/json": {"schema": {"$ref": "#/components/schemas/Sighting"}}}
FILE: dict[str, Any] = {"requestBody": {"required": True, "content": _FILE}}
FILE_OR_URL: dict[str, Any] = {
    "requestBody": {"required": True, "content": _FILE | _URL},
    "parameters": [{"name": name, "in": "query", "schema": {"type": "string"}} for name in (*FIELDS, "key")],
}


async def _body(request: Request, context: Context) -> AsyncIterator[bytes]:
    declared, held = int(request.headers.get("Content-Length", 0)), 0

    def hold(length: int) -> None:
        nonlocal held
        if length > held:
            expected = max(declared, length)
            check_length(expected)
            room = MAX_IN_MEMORY if expected <= ORDINARY_BYTES else ROOM_FOR_LARGE
            if context.body_bytes - held + expected > room:  # so that of several large ones, some can finish
                raise BusyError("too many large files are being received")
            context.body_bytes += length - held
            held = length

    try:
        if request.headers.get("Content-Type", "").startswith("multipart/"):
            raise RejectedError("bad_request", "send the file itself as the body, as curl's --data-binary does")
        if declared:
            check_length(declared)
        yield await _read(request, hold)
    finally:
        context.body_bytes -= held


async def _read(request: Request, hold: Callable[[int], None]) -> bytes:
    body, now = io.BytesIO(), asyncio.get_running_loop().time
    deadline = now() + READ_SECONDS
    try:
        async with asyncio.timeout(SILENT_SECONDS) as timeout:
            async for chunk in request.stream():
                hold(body.tell() + len(chunk))
                body.write(chunk)
                timeout.reschedule(min(deadline, now() + SILENT_SECONDS))
    except TimeoutError:
        reason = f"the body stopped for {SILENT_SECONDS} s, or did not arrive within {READ_SECONDS} s"
        raise RejectedError("timeout", reason) from None
    request.state.body_read = True
    return body.getvalue()


Body = Annotated[bytes, Depends(_body)]
