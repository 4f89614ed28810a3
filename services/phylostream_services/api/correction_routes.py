"""Take down, remove and detach; list and re-send dead letters."""

import asyncio
from typing import Annotated

import orjson
from fastapi import APIRouter, Path, Response

from phylostream.curation import deciding, rejections
from phylostream.decisions import Proposal
from phylostream.plain_text import storable
from phylostream.store import outbox
from phylostream_services.api.access import CORRECT, Actor
from phylostream_services.api.aftermath import STILL_ERASING, healed
from phylostream_services.api.context import Context, Service
from phylostream_services.api.decision_routes import carry_out
from phylostream_services.api.models import (
    After,
    DeadLetterPage,
    Detached,
    Detachment,
    ImageStatus,
    NumberedDeadLetter,
    PathId,
    Reason,
)

router = APIRouter(prefix="/v1", tags=["corrections"], dependencies=[CORRECT])


@router.delete("/images/{image_id}", responses={202: {"model": ImageStatus, **STILL_ERASING}})
async def take_down(
    image_id: PathId, context: Context, actor: Actor, response: Response, reason: Reason = None
) -> ImageStatus:
    """Delete all that is held of an image, and ban its id, even if it has yet to arrive."""
    _, is_erased = await carry_out(context, Proposal(kind="takedown", image_id=image_id, reason=reason), actor)
    if is_erased:
        return ImageStatus(id=image_id, status="removed")
    response.status_code = 202
    wait = "its bytes are erased once the object store answers, and any long read of the database has ended"
    return ImageStatus(id=image_id, status="removed", code="erasing", reason=wait)


@router.delete("/sightings/{sighting_id:path}", status_code=204)
async def remove_sighting(sighting_id: str, context: Context, actor: Actor, reason: Reason = None) -> None:
    """Remove a sighting for good, even if it has yet to arrive. An image goes with its last sighting, unbanned."""
    if await context.shared.write(deciding.remove_sighting, storable(sighting_id), actor, reason):
        await healed(context)


@router.post("/groups/{group_id}/detach")
async def detach(group_id: PathId, detachment: Detachment, context: Context, actor: Actor) -> Detached:
    """Move images into a new group, which stays apart from this one."""
    return await _detach(context, Proposal(kind="detach", group_id=group_id, **dict(detachment)), actor)


@router.post("/detach")
async def detach_wherever(detachment: Detachment, context: Context, actor: Actor) -> Detached:
    """The same, from whichever group the images are in. It needs no right to read."""
    return await _detach(context, Proposal(kind="detach", **dict(detachment)), actor)


async def _detach(context: Service, proposal: Proposal, actor: str | None) -> Detached:
    made, _ = await carry_out(context, proposal, actor)
    return Detached(group_id=made.detail["other_group_id"], decision_id=made.number)


@router.get("/dead-letters")
def list_dead_letters(context: Context, after: After = 0) -> DeadLetterPage:
    with context.store.database.read() as connection:
        rows = outbox.page_after(connection, "dead_letters", after)
        has_more = bool(rows and outbox.page_after(connection, "dead_letters", rows[-1].number))
    letters = [NumberedDeadLetter(number=row.number, **orjson.loads(row.body)) for row in rows]
    return DeadLetterPage(dead_letters=letters, next=rows[-1].number if has_more else None)


@router.post("/dead-letters/{number}/resend", status_code=204)
async def resend(number: Annotated[int, Path(ge=0, lt=2**63)], context: Context) -> None:
    await asyncio.to_thread(rejections.resend, context.store, number)
    context.shared.uploaded.wake()
