"""Say how any two versions of a picture differ."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from phylostream.messages import Message
from phylostream.phylogeny.appraisal import appraise
from phylostream.phylogeny.describe.edits import Edits
from phylostream.store import reading
from phylostream.store.database import NotFoundError
from phylostream_services.api.access import READ
from phylostream_services.api.context import Context, Service
from phylostream_services.api.models import PathId

Against = Annotated[
    str, Query(pattern="^(cleanest|[0-9a-f]{64})$", description="Another version's id, or the group's cleanest")
]

router = APIRouter(prefix="/v1", tags=["images"], dependencies=[READ])


class Comparison(Message):
    """How one version differs from another. It makes no claim that either came from the other."""

    id: str
    against: str = Field(description="The other version, which stands where `edits` speak of a parent")
    edits: Edits | None = Field(description="Null if either file cannot be read")


@router.get("/images/{image_id}/edits")
async def get_edits(image_id: PathId, context: Context, against: Against = "cleanest") -> Comparison:
    """How an image differs from another of its group, measured afresh."""
    return await context.compute(_compare, context, image_id, against)


def _compare(service: Service, image_id: str, against: str) -> Comparison:
    with service.store.database.read() as connection:
        image = reading.read_image(connection, image_id)
    if image.entry is None:
        raise NotFoundError(f"this image is not in any tree, as it is {image.status}")
    with service.lineages.open(image.entry.group_id) as lineage:
        other_id = appraise(lineage.placements).cleanest if against == "cleanest" else against
        if not {image_id, other_id} <= lineage.placements.keys():
            raise NotFoundError("these two images are not in one tree")
        return Comparison(id=image_id, against=other_id, edits=lineage.edits_between(other_id, image_id))
