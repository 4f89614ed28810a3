"""Make, list and undo decisions."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from phylostream.curation import deciding
from phylostream.curation.deciding import Bridge
from phylostream.decisions import Decision, Proposal
from phylostream.stages.bridging import find_bridge
from phylostream.store import decision_log, groups
from phylostream.store.decision_log import DecisionRow
from phylostream_services.api.access import CORRECT, READ, Actor
from phylostream_services.api.aftermath import STILL_ERASING, erased, healed
from phylostream_services.api.context import Context, Service
from phylostream_services.api.models import After, DecisionPage, Id, Limit, Reason

router = APIRouter(prefix="/v1/decisions", tags=["decisions"])


@router.post("", dependencies=[CORRECT], status_code=201, responses={202: {"model": Decision, **STILL_ERASING}})
async def decide(proposal: Proposal, context: Context, actor: Actor, response: Response) -> Decision:
    """Correct a tree or a group, give a verdict or a note, or take a picture down."""
    made, is_complete = await carry_out(context, proposal, actor)
    if not is_complete:
        response.status_code = 202
    return made.decision


@router.get("", dependencies=[READ])
def list_decisions(
    context: Context,
    group: Annotated[Id | None, Query(description="Only those about this group")] = None,
    after: After = 0,
    limit: Limit = 100,
) -> DecisionPage:
    """The log, oldest first."""
    with context.store.database.read() as connection:
        rows = decision_log.page(connection, group and groups.living(connection, group).id, after, limit + 1)
    last = rows[limit - 1].number if len(rows) > limit else None
    return DecisionPage(decisions=[row.decision for row in rows[:limit]], next=last)


@router.delete("/{decision_id}", dependencies=[CORRECT])
async def undo(
    decision_id: Annotated[int, Path(ge=0, lt=2**63)], context: Context, actor: Actor, reason: Reason = None
) -> Decision:
    """Undo a decision, which is logged as another. Undoing a takedown lifts its ban; what was erased stays erased."""
    undone, bridge = await context.shared.read(deciding.undoable, decision_id), None
    if undone.kind == "detach" and undone.group_id != undone.other_group_id:
        bridge = await _bridge(context, undone.other_group_id, undone.group_id)
    made = await context.shared.write(deciding.undo, decision_id, actor, reason, bridge)
    await healed(context)
    return made.decision


async def carry_out(context: Service, proposal: Proposal, actor: str | None) -> tuple[DecisionRow, bool]:
    """The decision, and whether all that it takes down is erased yet."""
    bridge = None
    if proposal.kind == "join":
        ends = [
            await context.shared.read(deciding.group_of, each or "")
            for each in (proposal.other_group_id, proposal.group_id)
        ]
        bridge = await _bridge(context, *ends)
    made = await context.shared.write(deciding.decide, proposal, actor, bridge)
    if proposal.kind == "takedown":
        return made, await erased(context, made.effects["image_ids"])
    await healed(context)
    return made, True


async def _bridge(context: Service, *ends: str | None) -> Bridge:
    source, target = (group_id or "" for group_id in ends)
    return await context.compute(find_bridge, context.store, context.shared.index, source, target)
