"""Download a group."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Response

from phylostream.exports.dossier import Dossier
from phylostream.exports.report import Loader, render_report
from phylostream.exports.table import render_csv
from phylostream.messages import Image
from phylostream.phylogeny.appraisal import appraise
from phylostream.store import decision_log, donors, reading
from phylostream.store.database import Database
from phylostream_services.api.access import READ
from phylostream_services.api.briefs import labels
from phylostream_services.api.context import Context
from phylostream_services.api.models import PathId

TYPES = {"html": "text/html", "json": "application/json", "csv": "text/csv"}

router = APIRouter(tags=["groups"])


@router.get("/v1/groups/{group_id}/export.{form}", dependencies=[READ], response_class=Response)
async def export_group(context: Context, group_id: PathId, form: Literal["html", "json", "csv"]) -> Response:
    """A group with all its sightings: as a self-contained report, as JSON, or as CSV with a sighting to a row."""
    group = await asyncio.to_thread(whole_group, context.store.database, group_id)
    headers = {"Content-Disposition": f'attachment; filename="phylostream-{group.id[:12]}.{form}"'}
    body = await context.compute(_render, group, form, context.read_for_pixels)
    return Response(body, headers=headers, media_type=TYPES[form])


def whole_group(database: Database, group_id: str) -> Dossier:
    with database.read() as connection:
        group = reading.read_group(connection, group_id, reading.Sightings.ALL)
        used_in = [link.use() for link in donors.used_in(connection, group.row.id)]
        decisions = [row.decision for row in decision_log.page(connection, group.row.id)]
        said = labels(connection, group.row.id) | {"decisions": decisions}
    seen = group.sightings_by_image()
    images = [
        Image(**entry.fields, sightings=[each.sighting for each in seen[entry.image_id]]) for entry in group.entries
    ]
    appraisal = vars(appraise({image.id: image for image in images})) if images else {}
    return Dossier(id=group.row.id, revision=group.row.revision, images=images, used_in=used_in, **appraisal, **said)


def _render(group: Dossier, form: str, load: Loader) -> str | bytes:
    if form == "html":
        return render_report([group], load)
    return render_csv([group]) if form == "csv" else group.model_dump_json()
