"""`phylostream takedown`, `remove-sighting`, `detach` and `dead-letters`."""

import json
import sys
from typing import Annotated

import typer

from phylostream.errors import RejectedError
from phylostream_services.cli.calling import Reason, call, group_of, id_of
from phylostream_services.settings import ClientSettings, HttpSettings

Images = Annotated[list[str], typer.Argument(help="Image ids, or the files themselves.", metavar="IMAGE...")]


def takedown(
    images: Images,
    settings: HttpSettings,
    whole: Annotated[bool, typer.Option("--whole", help="With every other version of their pictures.")] = False,
    reason: Reason = None,
) -> None:
    """Delete all that is held of images, and ban them."""
    for image_id in [id_of(image) for image in images]:
        if whole:
            answer = call(
                settings,
                "POST",
                "/v1/decisions",
                json={"kind": "takedown", "group_id": group_of(settings, image_id), "reason": reason},
            )
        else:
            answer = call(settings, "DELETE", f"/v1/images/{image_id}", params={"reason": reason} if reason else {})
        print(json.dumps({name: value for name, value in answer.items() if value not in (None, [])}))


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


def detach(images: Images, settings: HttpSettings, reason: Reason = None) -> None:
    """Move wrongly joined images into a group of their own, and print its id and the decision's."""
    image_ids = [id_of(image) for image in images]
    print(json.dumps(call(settings, "POST", "/v1/detach", json={"image_ids": image_ids, "reason": reason})))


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
