"""What sources do besides publishing: report their health, and hide sightings for a while."""

from fastapi import APIRouter

from phylostream.curation import hiding
from phylostream.plain_text import storable
from phylostream.source_health import SourceHealth, Sources
from phylostream.store import source_reports
from phylostream_services.api.access import CORRECT, PUBLISH, READ
from phylostream_services.api.aftermath import healed
from phylostream_services.api.context import Context

router = APIRouter(prefix="/v1", tags=["sources"])


@router.get("/sources", dependencies=[READ])
async def list_sources(context: Context) -> Sources:
    """The latest report of each source that has reported within a week."""
    return Sources(sources=await context.shared.read(source_reports.listed))


@router.post("/sources", dependencies=[PUBLISH], status_code=204)
async def report_source(health: SourceHealth, context: Context) -> None:
    await context.shared.write(source_reports.save, health)


@router.put("/hidden-sightings/{sighting_id:path}", dependencies=[CORRECT], status_code=204)
async def hide_sighting(sighting_id: str, context: Context) -> None:
    """Hide a sighting, even if it has yet to arrive. An image with no other sighting is not served meanwhile."""
    await context.shared.write(hiding.set_hidden, storable(sighting_id), True)
    await healed(context)


@router.delete("/hidden-sightings/{sighting_id:path}", dependencies=[CORRECT], status_code=204)
async def show_sighting(sighting_id: str, context: Context) -> None:
    await context.shared.write(hiding.set_hidden, storable(sighting_id), False)
    await healed(context)
