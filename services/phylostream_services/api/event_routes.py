"""The provenance events, as server-sent events."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.responses import StreamingResponse
from sqlalchemy import Connection, select

from phylostream.client import Filter
from phylostream.errors import RejectedError
from phylostream.messages import Event
from phylostream.store import outbox
from phylostream.store.database import OutageError
from phylostream.store.rows import AnyRow
from phylostream.store.tables import events, groups
from phylostream_services.api.access import READ
from phylostream_services.api.context import Context, Service
from phylostream_services.api.models import Id
from phylostream_services.api.refusals import BusyError

KEEP_ALIVE = 15  # seconds; proxies drop a silent connection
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
    if context.feed.listeners >= MAX_STREAMS:
        raise BusyError("too many event streams are open")
    start = await context.shared.read(_start, last_event_id, from_start)
    only = Filter(groups=await context.shared.read(_with_successors, group), sources=source, watched=watched)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_stream(context, start, only, follow), media_type="text/event-stream", headers=headers)


async def _stream(context: Service, last: int, only: Filter, follow: bool) -> AsyncIterator[str]:
    context.feed.listeners += 1
    try:
        yield f"retry: 1000\nid: {last}\n\n"  # so that a client that has had no event yet can still resume
        # Ending the stream makes the client reconnect, and it is then told what is wrong.
        with contextlib.suppress(OutageError, RejectedError):
            while not context.feed.closed:
                rows = await context.shared.read(_page, last)
                wanted = [row for row in rows if not only or only.passes(Event.model_validate_json(row.body).data)]
                last = rows[-1].number if rows else last
                yield "".join(f"id: {row.number}\ndata: {row.body}\n\n" for row in wanted) or ":\n\n"
                if not (rows or follow):
                    return
                await context.feed.wait_beyond(last, KEEP_ALIVE if follow and len(rows) < outbox.PAGE else 0)
    finally:
        context.feed.listeners -= 1


def _start(connection: Connection, asked: int | None, from_start: bool) -> int:
    expired, latest = outbox.mark(connection, outbox.EXPIRED), outbox.last_event(connection)
    if asked is None:
        return expired if from_start else latest
    if not expired <= asked <= latest:
        cause = "too old: the events after it have expired" if asked < expired else "not one that this service gave"
        raise RejectedError("too_old", f"Last-Event-ID {asked} is {cause}; read the groups again and follow from now")
    return asked


def _page(connection: Connection, last: int) -> Sequence[AnyRow]:
    rows = outbox.rows_after(connection, events, last)
    if not rows or rows[0].number != last + 1:
        _start(connection, last, from_start=False)  # raises if events expired before this reader got to them
    return rows


def _with_successors(connection: Connection, group_ids: Sequence[str]) -> set[str]:
    found, fresh = set(group_ids), set(group_ids)
    while fresh:
        fresh = set(connection.scalars(select(groups.c.merged_into).where(groups.c.id.in_(fresh)))) - found - {None}
        found |= fresh
    return found
