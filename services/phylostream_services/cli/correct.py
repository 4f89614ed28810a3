"""`phylostream takedown`, `remove-sighting`, `detach` and `dead-letters`."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from phylostream.errors import PhylostreamError, RejectedError
from phylostream_services.settings import ClientSettings, HttpSettings

Images = Annotated[list[str], typer.Argument(help="Image ids, or the files themselves.", metavar="IMAGE...")]


def takedown(images: Images, settings: HttpSettings) -> None:
    """Delete all that is held of images, and ban them for good."""
    for image_id in [id_of(image) for image in images]:
        answer = call(settings, "DELETE", f"/v1/images/{image_id}")
        print(json.dumps({name: value for name, value in answer.items() if value is not None}))


def remove_sighting(
    sighting_ids: Annotated[list[str], typer.Argument(metavar="SIGHTING_ID...")], settings: ClientSettings
) -> None:
    """Remove sightings for good. An image goes with its last one, but is not banned."""
    import asyncio

    async def remove() -> None:
        async with settings.client() as client:
            for sighting_id in sighting_ids:
                await client.remove_sighting(sighting_id)

    asyncio.run(remove())


def detach(images: Images, settings: HttpSettings) -> None:
    """Move wrongly joined images into a group of their own, for good, and print its id."""
    image_ids = [id_of(image) for image in images]
    print(json.dumps(call(settings, "POST", "/v1/detach", json={"image_ids": image_ids})))


def dead_letters(
    settings: HttpSettings,
    resend: Annotated[list[int] | None, typer.Option(help="Send this one again.", metavar="NUMBER")] = None,
    resend_all: Annotated[bool, typer.Option("--resend-all", help="Send again all that can be.")] = False,
) -> None:
    """List what could not be used, one line of JSON each, or send it again."""
    letters, after = [], None if resend else 0
    while after is not None:
        page = call(settings, "GET", "/v1/dead-letters", params={"after": after})
        letters += page["dead_letters"]
        after = page["next"]
    for letter in letters:
        if not resend_all:
            print(json.dumps(letter))
    for number in resend or [letter["number"] for letter in letters if resend_all]:
        try:
            call(settings, "POST", f"/v1/dead-letters/{number}/resend")
            print(json.dumps({"resent": number}))
        except RejectedError as error:
            if resend:
                raise
            print(error, file=sys.stderr)


def id_of(image: str) -> str:
    from phylostream.imaging.decoding import image_id
    from phylostream.imaging.files import read_file

    if re.fullmatch("[0-9a-fA-F]{64}", image):
        return image.lower()
    if not Path(image).is_file():
        raise PhylostreamError(f"{image} is neither a file nor an image id, which is 64 hexadecimal digits")
    return image_id(read_file(Path(image)))


def call(settings: HttpSettings, method: str, path: str, **options: Any) -> Any:
    import asyncio

    from phylostream.client import HttpClient

    async def ask() -> Any:
        async with HttpClient(settings.url, settings.token) as client:
            response = await client.request(method, path, **options)
            return response.json() if response.content else None

    return asyncio.run(ask())
