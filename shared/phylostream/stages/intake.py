"""Read a record of the images topic."""

import contextlib
import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from phylostream.errors import RejectedError
from phylostream.messages import Position, Sighting, Withdrawal, storable
from phylostream.sightings import parse_sighting
from phylostream.stages.records import Record, Uploaded

MAX_JSON_BYTES = 2**20
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*\{|\xff\xfe\{|\xfe\xff\0\{")  # no image format starts like this


@dataclass(frozen=True)
class Arrival:
    sighting: Sighting
    data: bytes | None  # None: the sighting's image_url is still to be fetched
    record: Position | None = None
    inbox: int | None = None  # the row that it waits in


def read_record(record: Record) -> Arrival | Uploaded | Withdrawal:
    headers = {name: value.decode(errors="replace") for name, value in record.headers if value is not None}
    if not is_json(record.value):
        return Arrival(_stamped(parse_sighting(headers), record), record.value, record.position)
    fields = read_json(record.value)
    try:
        if "remove_sighting" in fields:
            return Withdrawal(remove_sighting=storable(Withdrawal.model_validate(fields).remove_sighting))
        if "inbox" in fields and "image_url" not in fields:
            return Uploaded.model_validate(fields)
    except ValidationError as error:
        raise RejectedError("bad_sighting", f"{error.errors()[0]['loc']} has a value of the wrong kind") from None
    return Arrival(_stamped(url_sighting(headers | fields), record), None, record.position)


def read_json(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_JSON_BYTES:
        raise RejectedError("bad_sighting", f"a JSON sighting is limited to {MAX_JSON_BYTES} bytes")
    try:
        fields: dict[str, Any] = json.loads(data)  # orjson would refuse a caption that was cut inside an emoji
    except (ValueError, RecursionError) as error:
        raise RejectedError("bad_sighting", f"it starts like JSON but is not: {error}") from None
    return fields


def is_json(data: bytes) -> bool:
    return bool(_JSON_START.match(data))


def url_sighting(fields: dict[str, Any]) -> Sighting:
    sighting = parse_sighting(fields)
    if not sighting.image_url:
        raise RejectedError("bad_sighting", "a JSON sighting needs an image_url")
    return sighting


def salvage_sighting(record: Record) -> Sighting:
    """As much as can be read of a sighting that was refused, to tell its publisher which it was."""
    fields: dict[str, Any] = {name: value.decode(errors="replace") for name, value in record.headers if value}
    kept: dict[str, Any] = {}
    with contextlib.suppress(RejectedError):
        fields |= read_json(record.value) if is_json(record.value) else {}
    for name in fields.keys() & {"sighting_id", "source", "page_url", "text", "published_at"}:
        with contextlib.suppress(RejectedError):
            kept[name] = getattr(parse_sighting({name: fields[name]}), name)
    return _stamped(parse_sighting(kept), record)


def _stamped(sighting: Sighting, record: Record) -> Sighting:
    sighting.observed_at = datetime.now(UTC)
    if not sighting.sighting_id and (at := record.position):
        # The time tells records apart if the topic is made again and its offsets start over.
        sighting.sighting_id = f"{at.topic}:{at.partition}:{at.offset}:{round(record.timestamp * 1000)}"
    return sighting
