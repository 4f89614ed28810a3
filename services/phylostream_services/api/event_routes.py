"""The provenance events, as server-sent events."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from phylostream.client import Filter
from phylostream.errors import RejectedError
from phylostream.messages import Event
from phylostream.store import groups, ledger, outbox
from phylostream.store.database import Connection, OutageError
from phylostream_services.api.access import READ
from phylostream_services.api.context import Context, Service
from phylostream_services.api.models import Id
from phylostream_services.api.refusals import BusyError

KEEP_ALIVE = 15  # seconds; proxies drop a silent connection
UNREAD_SECONDS = 60  # after which a reader that takes nothing is dropped; it can resume
MAX_STREAMS = 500

router = APIRouter(prefix="/v1", tags=["events"], dependencies=[READ])


@router.get("/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
async def stream_events(
    context: Context,
    group: Annotated[Sequence[Id], Query(description="Only these groups, and any that absorb them")] = (),
    source: Annotated[Sequence[str], Query(description="Only sightings from these sources")] = (),
    watched: Annotated[bool, Query(description="Only groups that hold a watched image")] = False,
    from_start: Annotated[bool, Query(description="Begin with the oldest event held, rather than from now")] = False,
    follow: Annotated[bool, Query(description="Wait for more, rather than end with the last event held")] = True,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**63)] = None,
) -> StreamingResponse:
    """Each message's data is one event. A `Last-Event-ID` from which it cannot resume is answered with 410."""
    start = await context.shared.read(_start, last_event_id, from_start)
    only = Filter(groups=await context.shared.read(groups.with_successors, group), sources=source, watched=watched)
    return _EventStream(context, _stream(context, start, only, follow))


class _EventStream(StreamingResponse):
    """Holds one of the places for streams while it is open, and gives it up if its reader has stopped reading."""

    def __init__(self, context: Service, messages: AsyncIterator[str]) -> None:
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(messages, media_type="text/event-stream", headers=headers)
        self._listeners = context.listeners

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._listeners.count >= MAX_STREAMS:
            raise BusyError("too many event streams are open")
        self._listeners.count += 1
        try:
            with contextlib.suppress(TimeoutError):
                await super().__call__(scope, receive, lambda message: asyncio.wait_for(send(message), UNREAD_SECONDS))
        finally:
            self._listeners.count -= 1


async def _stream(context: Service, last: int, only: Filter, follow: bool) -> AsyncIterator[str]:
    yield f"retry: 1000\nid: {last}\n\n"  # so that a client that has had no event yet can still resume
    # Ending the stream makes the client reconnect, and it is then told what is wrong.
    with contextlib.suppress(OutageError, RejectedError):
        while not context.listeners.closed:
            messages, reached = await context.shared.read(_messages_after, last, only)
            yield messages or ":\n\n"
            if reached == last and not follow:
                return
            await context.listeners.wait_beyond(reached, KEEP_ALIVE if reached == last else 0)
            last = reached


def _start(connection: Connection, asked: int | None, from_start: bool) -> int:
    expired, latest = ledger.get(connection, ledger.EXPIRED), outbox.last_event(connection)
    if asked is None:
        return expired if from_start else latest
    if not expired <= asked <= latest:
        cause = "too old: the events after it have expired" if asked < expired else "not one that this service gave"
        raise RejectedError("too_old", f"Last-Event-ID {asked} is {cause}; read the groups again and follow from now")
    return asked


def _messages_after(connection: Connection, last: int, only: Filter) -> tuple[str, int]:
    """The next page of events as messages, and the number that it reaches."""
    rows = outbox.page_after(connection, "events", last)
    if not rows or rows[0].number != last + 1:
        _start(connection, last, from_start=False)  # raises if events expired before this reader got to them
    wanted = [row for row in rows if not only or only.passes(Event.model_validate_json(row.body).data)]
    return "".join(f"id: {row.number}\ndata: {row.body}\n\n" for row in wanted), rows[-1].number if rows else last
