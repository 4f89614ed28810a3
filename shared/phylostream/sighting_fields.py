"""Check what a publisher says of a sighting."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from phylostream.errors import RejectedError
from phylostream.messages import Sighting

FIELDS = ("sighting_id", "source", "page_url", "image_url", "text", "published_at", "claimed_at", "graphic", "archived")
MAX_CAPTION = 10_000  # characters; a longer caption is cut, since its start is still of use
# In bytes. The first two are indexed, and PostgreSQL indexes at most 2,700 bytes of a row.
MAX_LENGTHS = {"sighting_id": 2000, "source": 2000, "page_url": 8000, "image_url": 8000}


def parse_sighting(fields: Mapping[str, Any]) -> Sighting:
    """A sighting from headers, query parameters or JSON. Names that are not a publisher's to give are ignored."""
    given = {name.lower().replace("-", "_"): value for name, value in fields.items()}
    try:
        sighting = Sighting.model_validate({name: given.get(name) for name in FIELDS})
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        kind = "true or false" if name in ("graphic", "archived") else "text"
        raise RejectedError("bad_sighting", f"{name} must be {kind}") from None
    for name, limit in MAX_LENGTHS.items():
        if len((getattr(sighting, name) or "").encode()) > limit:
            raise RejectedError("bad_sighting", f"{name} is longer than the limit of {limit} bytes")
    sighting.image_url = sighting.image_url and sighting.image_url.strip()
    sighting.text = sighting.text and sighting.text[:MAX_CAPTION]
    return sighting


def stated_fields(sighting: Sighting) -> dict[str, str]:
    """What `parse_sighting` reads back."""
    stated = sighting.model_dump(mode="json", include=set(FIELDS), exclude_none=True)
    return {name: "true" if value is True else value for name, value in stated.items()}


def address_of(sighting: Sighting) -> str:
    """What is fetched for a sighting that comes with no file: its image, or else its page."""
    return sighting.image_url or sighting.page_url or ""
