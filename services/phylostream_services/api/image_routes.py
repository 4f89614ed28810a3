"""Publish, look up and search for images."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from PIL import Image as Pillow

from phylostream.curation import admission, faults
from phylostream.imaging.decoding import check_length
from phylostream.imaging.thumbnails import blank, blurred, thumbnail
from phylostream.messages import Receipt
from phylostream.stages.feature.intake import read_publication
from phylostream.store import images, inbox, reading, sightings, visibility
from phylostream.store.database import Connection, NotFoundError
from phylostream.store.rows import ImageRow
from phylostream_services.api.access import PUBLISH, READ
from phylostream_services.api.bodies import FILE_OR_URL, Body
from phylostream_services.api.context import Context
from phylostream_services.api.link_search import SearchAnswer, search_for
from phylostream_services.api.models import After, ImageStatus, Limit, PathId, SightingPage
from phylostream_services.api.refusals import BusyError

_AN_IMAGE: dict[int | str, dict[str, Any]] = {200: {"content": {"image/*": {}}}}

router = APIRouter(prefix="/v1", tags=["images"])


@router.post("/images", status_code=202, dependencies=[PUBLISH], openapi_extra=FILE_OR_URL)
async def publish(request: Request, body: Body, context: Context) -> Receipt:
    """Publish a file, or JSON with an `image_url`, or with only a `page_url` for that page's pictures.

    Files with one `key`, or else from one address, stay in order.
    """
    fields = dict(request.query_params)
    sighting, data = read_publication(body, fields)
    if data is not None:
        check_length(len(data))
    lane = fields.get("key") or (request.client.host if request.client else "")

    def check_room(connection: Connection) -> None:
        depth = inbox.depth(connection)
        if depth.urls >= inbox.MAX_URLS if data is None else context.shared.is_full(depth):
            raise BusyError("the service has more images waiting than it has room for")

    def admit_url(connection: Connection) -> Receipt:
        check_room(connection)
        return admission.admit_url(connection, sighting)

    if data is None:
        receipt = await context.shared.write(admit_url)
    else:
        receipt = await context.shared.upload(len(data), admission.admit_file, sighting, data, lane, None, check_room)
    context.shared.uploaded.wake()
    return receipt


@router.get("/images/{image_id}", dependencies=[READ])
def get_image(image_id: PathId, context: Context) -> ImageStatus:
    with context.store.database.read() as connection:
        return ImageStatus.of(reading.read_image(connection, image_id))


@router.get("/images/{image_id}/sightings", dependencies=[READ])
def list_sightings(image_id: PathId, context: Context, after: After = 0, limit: Limit = 100) -> SightingPage:
    with context.store.database.read() as connection:
        is_removed = reading.read_image(connection, image_id).status == "removed"
        page = [] if is_removed else sightings.shown_of_image(connection, image_id, after, limit + 1)
    last = page[limit - 1].number if len(page) > limit else None
    return SightingPage(sightings=[row.sighting for row in page[:limit]], next=last)


@router.get("/images/{image_id}/file", dependencies=[READ], response_class=Response, responses=_AN_IMAGE)
async def get_file(image_id: PathId, request: Request, context: Context) -> Response:
    """The file, untouched."""
    image = await context.shared.read(_held, image_id)
    file_format, length = image.format or "", image.length or 0
    headers = _revalidated(image_id) | {
        "Content-Disposition": f'inline; filename="{image_id[:16]}.{file_format.lower()}"',
        "Content-Security-Policy": "sandbox",
    }
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    if fault := await asyncio.to_thread(faults.check, context.store, image_id, image.code):
        raise fault
    return StreamingResponse(
        context.store.objects.parts(image_id, length),
        media_type=Pillow.MIME.get(file_format, f"image/{file_format.lower()}"),
        headers=headers | {"Content-Length": str(length)},
    )


@router.get("/images/{image_id}/thumbnail", dependencies=[READ], response_class=Response, responses=_AN_IMAGE)
async def get_thumbnail(
    image_id: PathId,
    request: Request,
    context: Context,
    size: Annotated[int, Query(ge=16, le=2048)] = 320,
    veiled: Annotated[bool, Query(description="Blur it if it is graphic, and give a blank if it is hidden")] = False,
) -> Response:
    """An upright JPEG with no metadata, at most `size` pixels a side."""
    is_withheld, blur = await context.shared.read(_is_withheld_or_graphic, image_id) if veiled else (False, False)
    if is_withheld:
        return Response(blank(), media_type="image/jpeg", headers={"Cache-Control": "no-store"})
    await context.shared.read(_held, image_id)
    headers = _revalidated(f"{image_id}-{size}{'-blurred' * blur}")
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    if (data := context.thumbnails.get((image_id, size, blur))) is None:
        data = await context.compute(lambda: (blurred if blur else thumbnail)(context.read_for_pixels(image_id), size))
        context.thumbnails[image_id, size, blur] = data
    return Response(data, media_type="image/jpeg", headers=headers)


@router.post("/search", dependencies=[READ], openapi_extra=FILE_OR_URL)
async def search(request: Request, body: Body, context: Context) -> SearchAnswer:
    """Find the group of a file, of JSON's `image_url` or of each picture of its `page_url`, and where it would sit in
    the tree. Nothing is stored."""
    return (await search_for(context, *read_publication(body, dict(request.query_params)))).answer


def _is_withheld_or_graphic(connection: Connection, image_id: str) -> tuple[bool, bool]:
    return visibility.is_withheld(connection, image_id), visibility.is_graphic(connection, image_id)


def _held(connection: Connection, image_id: str) -> ImageRow:
    image = images.get(connection, image_id)
    if not (image and image.has_file) or visibility.is_withheld(connection, image_id):
        raise NotFoundError(f"the file of image {image_id} is not held")
    return image


def _revalidated(tag: str) -> dict[str, str]:
    """Browsers keep the bytes but ask each time, so that a takedown takes effect at once."""
    return {"ETag": f'"{tag}"', "Cache-Control": "private, no-cache"}
