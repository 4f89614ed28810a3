"""Read groups and their trees."""

from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Response

from phylostream.phylogeny.appraisal import appraise
from phylostream.store import donors, reading
from phylostream_services.api import link_routes
from phylostream_services.api.access import READ
from phylostream_services.api.briefs import labels
from phylostream_services.api.context import Context
from phylostream_services.api.models import HeldGroup, PathId

Trees = Annotated[str | None, Query(pattern="^(auto|[1-9][0-9]{0,5})$", description="Cut it into K trees, or `auto`")]

router = APIRouter(prefix="/v1", tags=["groups"], dependencies=[READ])
router.include_router(link_routes.router)


@router.get("/groups/{group_id}", response_model=HeldGroup)
def get_group(group_id: PathId, context: Context, trees: Trees = None) -> Response:
    """One group's tree. An absorbed group's id gives the group that it ended up in, under that group's own id."""
    with context.store.database.read() as connection:
        group = reading.read_group(connection, group_id, reading.Sightings.FIRST_OF_EACH_IMAGE)
        uses = [link.use().model_dump() for link in donors.used_in(connection, group.row.id)]
        labelled = labels(connection, group.row.id) | {"used_in": uses}
        placements = {entry.image_id: entry.placement for entry in group.entries}
        labelled |= vars(appraise(placements)) if placements else {}
        if trees not in (None, "1"):
            with context.lineages.borrow(connection, group.row) as lineage:
                placements = lineage.forest("auto" if trees == "auto" else min(int(trees or 1), group.row.size))
    seen = group.sightings_by_image()
    members = [  # plain dictionaries, since there can be thousands
        {
            "id": entry.image_id,
            **vars(placements[entry.image_id]),
            "donors": entry.donors or [],
            "width": entry.width,
            "height": entry.height,
            "sighting_count": group.sighting_counts.get(entry.image_id, 0),
            "sightings": [sighting.fields for sighting in seen[entry.image_id]],
        }
        for entry in group.entries
    ]
    roots = [image_id for image_id, placed in placements.items() if placed.parent is None]
    document = {"id": group.row.id, "revision": group.row.revision, "size": group.row.size, "roots": roots}
    body = orjson.dumps(document | labelled | {"images": members}, option=orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")
