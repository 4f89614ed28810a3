"""The routes behind the page's views. Their answers are shaped for the page, and may change with it."""

import base64
import zlib
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response

from phylostream.imaging.thumbnails import thumbnail
from phylostream.phylogeny.narration import sentence
from phylostream.plain_text import storable
from phylostream.stages.feature.intake import read_publication
from phylostream.stages.lookup import SearchResult
from phylostream.store import private_photos, watches
from phylostream.store.database import NotFoundError
from phylostream.store.store import Store
from phylostream_services.api.access import READ, Actor
from phylostream_services.api.bodies import FILE_OR_URL, Body
from phylostream_services.api.briefs import overview
from phylostream_services.api.context import Context
from phylostream_services.api.link_routes import searched_links
from phylostream_services.api.link_search import search_for
from phylostream_services.api.models import PathId
from phylostream_services.monitor import views
from phylostream_services.monitor.story import story

ALTERNATIVES = 3
PREVIEW_PIXELS = 640

router = APIRouter(prefix="/v1/monitor", dependencies=[READ], include_in_schema=False)


def _json(document: Any) -> Response:
    """FastAPI's own encoder would take longer over a large group than the queries do."""
    return Response(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


@router.get("/pulse")
def pulse(context: Context) -> dict[str, int]:
    """It shows that the store answers, and whether any watch has begun or ended, which gives no event."""
    with context.store.database.read() as connection:
        starts = [watch.created_at for watch in watches.listed(connection)]
        starts += [photo.created_at for photo in private_photos.listed(connection)]
    return {"watches": zlib.crc32(repr(sorted(starts)).encode())}


@router.get("/spreading")
def spreading(
    context: Context,
    hours: Annotated[int, Query(ge=1, le=24 * 366)] = 24,
    source: Annotated[str | None, Query(max_length=2000)] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 40,
) -> Response:
    with context.store.database.read() as connection:
        return _json(views.spreading(connection, hours, source and storable(source).strip(), limit))


@router.get("/groups/{group_id}")
def group(context: Context, group_id: PathId, actor: Actor) -> Response:
    with context.store.database.read() as connection:
        return _json(story(connection, group_id, actor or ""))


@router.get("/images/{image_id}")
def version(context: Context, image_id: PathId) -> Response:
    with context.store.database.read() as connection:
        return _json(views.version(connection, image_id))


@router.get("/edges/{image_id}")
def edge(context: Context, image_id: PathId, parent: str | None = None) -> Response:
    """An image in register with its parent, or with another of its group, and its likeliest parents."""
    with context.store.database.read() as connection:
        child = views.version(connection, image_id)
    if not (parent := parent or child["parent"]):
        return _json({"child": child, "parent": None})
    with context.lineages.open(child["group_id"]) as lineage:
        if not {parent, image_id} <= lineage.placements.keys():
            raise NotFoundError("these two images are not in one tree")
        alignment = lineage.alignment(parent, image_id).tolist()
        chances = dict(lineage.alternatives(image_id, ALTERNATIVES))
        is_parent = parent == child["parent"]
        edits = child["edits"] if is_parent else lineage.edits_between(parent, image_id)
    if child["parent"]:
        # The stored confidence is older than the others, and together they must not pass 100%.
        room = min(1, (1 - child["confidence"]) / max(sum(chances.values()), 1e-9))
        chances = {child["parent"]: child["confidence"]} | {other: chance * room for other, chance in chances.items()}
    with context.store.database.read() as connection:
        candidates = [views.version(connection, other) | {"probability": chances[other]} for other in chances]
        compared = views.version(connection, parent)
    said = {"edits": edits, "sentence": child["sentence"] if is_parent else (edits or {}).get("differences")}
    return _json({"child": child, "parent": compared, "alignment": alignment, "candidates": candidates} | said)


@router.post("/check", openapi_extra=FILE_OR_URL)
async def check(request: Request, body: Body, context: Context) -> Response:
    """A search, with what the page says of its answer, and a preview, since a browser may not show the file."""
    search = await search_for(context, *read_publication(body, dict(request.query_params)))
    answer, page = search.answer.model_dump(mode="json"), search.answer.page
    results = page.pictures if page else [search.answer]
    details = [
        await context.compute(_describe, context.store, *each) for each in zip(results, search.files, strict=True)
    ]
    if page:
        answer["page"]["pictures"] = [one | more for one, more in zip(answer["page"]["pictures"], details, strict=True)]
    return _json(answer | details[0])


def _describe(store: Store, result: SearchResult, data: bytes) -> dict[str, Any]:
    preview = base64.b64encode(thumbnail(data, PREVIEW_PIXELS)).decode()
    with store.database.read() as connection:
        always: dict[str, Any] = {"preview": preview, "links": searched_links(connection, result).model_dump()}
        if not result.group_id:
            return always
        found = overview(connection, result.group_id)
        nearest = result.image_id if result.known else result.placement and result.placement.parent
        always["sentence"] = result.placement and sentence(result.placement)
        return always | {"group": found, "relative": views.version(connection, nearest or found["root"])}
