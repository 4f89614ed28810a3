"""Read request bodies within a bound on the memory that they take together."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any

from fastapi import Depends, Request

from phylostream.errors import RejectedError
from phylostream.imaging.decoding import check_length
from phylostream.limits import MAX_BYTES
from phylostream_services.api.context import Context
from phylostream_services.api.refusals import BusyError

MAX_IN_MEMORY = 2 * MAX_BYTES + 2**24  # two of the largest files, and room for ordinary ones beside them
READ_SECONDS = 120  # a stalled client must not keep its share of that for long

FILE_OR_URL: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
            "application/json": {"schema": {"$ref": "#/components/schemas/Sighting"}},
        },
    }
}


async def _body(request: Request, context: Context) -> AsyncIterator[bytes]:
    held = 0

    def hold(length: int) -> None:
        nonlocal held
        if length > held:
            check_length(length)
            if context.body_bytes + length - held > MAX_IN_MEMORY:
                raise BusyError("too many large files are being received")
            context.body_bytes += length - held
            held = length

    try:
        if request.headers.get("Content-Type", "").startswith("multipart/"):
            raise RejectedError("bad_request", "send the file itself as the body, as curl's --data-binary does")
        hold(int(request.headers.get("Content-Length", 0)))
        yield await _read(request, hold)
    finally:
        context.body_bytes -= held


async def _read(request: Request, hold: Callable[[int], None]) -> bytes:
    body = io.BytesIO()
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for chunk in request.stream():
                hold(body.tell() + len(chunk))
                body.write(chunk)
    except TimeoutError:
        raise RejectedError("timeout", f"the body did not arrive within {READ_SECONDS} s") from None
    request.state.body_read = True
    return body.getvalue()


Body = Annotated[bytes, Depends(_body)]
