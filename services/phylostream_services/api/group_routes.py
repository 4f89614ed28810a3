"""Read groups and their trees."""

from typing import Annotated, Any, Literal

import orjson
from fastapi import APIRouter, Query, Response

from phylostream.phylogeny.lineage import Lineage
from phylostream.store import reading
from phylostream.store.rows import moment
from phylostream_services.api.access import READ
from phylostream_services.api.context import Context
from phylostream_services.api.models import After, GroupPage, GroupSummary, HeldGroup, Limit, PathId

Trees = Annotated[str | None, Query(pattern="^(auto|[1-9][0-9]{0,5})$", description="Cut it into K trees, or `auto`")]

router = APIRouter(prefix="/v1", tags=["groups"], dependencies=[READ])


@router.get("/groups")
def list_groups(context: Context, after: After = 0, limit: Limit = 100) -> GroupPage:
    """Every group, oldest first."""
    with context.store.database.connect() as connection:
        rows = reading.group_page(connection, after, limit + 1)
    summaries = [
        GroupSummary(
            **row._asdict() | {"first_seen_at": moment(row.first_seen_at), "last_seen_at": moment(row.last_seen_at)},
            roots=[row.root_id],
        )
        for row in rows[:limit]
    ]
    return GroupPage(groups=summaries, next=rows[limit - 1].number if len(rows) > limit else None)


@router.get("/groups/{group_id}", response_model=HeldGroup)
def get_group(group_id: PathId, context: Context, trees: Trees = None) -> Response:
    """One group's tree. An absorbed group's id gives the group that it ended up in, under that group's own id."""
    with context.store.database.read() as connection:
        group = reading.published_group(connection, group_id)
        members = reading.group_images(connection, group)
        if trees not in (None, "1"):
            with context.lineages.borrow(connection, group) as lineage:
                _cut(members, lineage, "auto" if trees == "auto" else min(int(trees or 1), group.size))
    roots = [image["id"] for image in members if image["parent"] is None]
    document = {"id": group.id, "revision": group.revision, "size": group.size, "roots": roots, "images": members}
    return Response(
        orjson.dumps(document, option=orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY), media_type="application/json"
    )


def _cut(members: list[dict[str, Any]], lineage: Lineage, trees: int | Literal["auto"]) -> None:
    forest = lineage.forest(trees)
    for image in members:
        placed = forest[image["id"]]
        image.update(parent=placed.parent, confidence=placed.confidence, edits=placed.edits)
