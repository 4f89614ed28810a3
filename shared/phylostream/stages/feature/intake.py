"""Read what a publisher sent."""

import contextlib
import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from phylostream.errors import RejectedError
from phylostream.messages import Hiding, Position, Sighting, Withdrawal
from phylostream.plain_text import storable
from phylostream.redaction import stored_id
from phylostream.sighting_fields import FIELDS, address_of, parse_sighting
from phylostream.source_health import HealthReport
from phylostream.stages.records import Record, Uploaded

MAX_JSON_BYTES = 2**20
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*\{|\xff\xfe\{|\xfe\xff\0\{")  # no image format starts like this

Request = Withdrawal | Hiding | HealthReport  # what a record may be besides a sighting


@dataclass(frozen=True)
class Arrival:
    sighting: Sighting
    data: bytes | None  # None: the sighting's image_url, or else its page_url, is still to be fetched
    record: Position | None = None
    inbox: int | None = None  # the row that it waits in


def read_record(record: Record) -> Arrival | Uploaded | Request:
    fields = _json_fields(record.value)
    if record.position and record.position.topic.endswith(".removals"):
        return _withdrawal(fields)
    if "source_health" in fields:
        try:
            return HealthReport.model_validate(fields)
        except ValidationError:
            raise RejectedError("bad_record", "a source's report does not follow its schema") from None
    for name in fields.keys() & {"remove_sighting", "hide_sighting"}:  # or whoever may publish could also erase
        reason = f"{stored_id(str(fields[name]))[:500]} was not removed: send that to the removals topic"
        raise RejectedError("wrong_topic", reason)
    if "inbox" in fields and "image_url" not in fields:
        with contextlib.suppress(ValidationError):
            return Uploaded.model_validate(fields)
    sighting, data = read_publication(record.value, _headers(record))
    return Arrival(_stamped(sighting, record), data, record.position)


def read_publication(body: bytes, fields: dict[str, str]) -> tuple[Sighting, bytes | None]:
    """The sighting in a body and its headers or query, and the file; or None if a URL is to be fetched."""
    sighting = parse_sighting(fields | _json_fields(body))
    if not is_json(body):
        return sighting, None if sighting.image_url and not body else body
    if not address_of(sighting):
        raise RejectedError("bad_sighting", "a JSON sighting needs an image_url or a page_url")
    return sighting, None


def is_json(body: bytes) -> bool:
    return bool(_JSON_START.match(body))


def salvage_sighting(record: Record) -> Sighting:
    """As much as can be read of a sighting that was refused, to tell its publisher which it was."""
    fields: dict[str, Any] = _headers(record)
    kept: dict[str, Any] = {}
    with contextlib.suppress(RejectedError):
        fields |= _json_fields(record.value)
    for name in fields.keys() & FIELDS:
        with contextlib.suppress(RejectedError):
            kept[name] = getattr(parse_sighting({name: fields[name]}), name)
    return _stamped(parse_sighting(kept), record)


def _withdrawal(fields: dict[str, Any]) -> Withdrawal | Hiding:
    try:
        if "hide_sighting" in fields:
            return Hiding.model_validate(fields | {"hide_sighting": storable(str(fields["hide_sighting"]))})
        return Withdrawal(remove_sighting=storable(Withdrawal.model_validate(fields).remove_sighting))
    except ValidationError:
        raise RejectedError(
            "bad_record", 'a removal must be {"remove_sighting": ID} or {"hide_sighting": ID}'
        ) from None


def _headers(record: Record) -> dict[str, str]:
    return {name: value.decode(errors="replace") for name, value in record.headers if value is not None}


def _json_fields(body: bytes) -> dict[str, Any]:
    """A body that is a file has none."""
    if not is_json(body):
        return {}
    if len(body) > MAX_JSON_BYTES:
        raise RejectedError("bad_sighting", f"a JSON sighting is limited to {MAX_JSON_BYTES} bytes")
    try:
        return dict(json.loads(body))  # orjson would refuse a caption that was cut inside an emoji
    except (ValueError, RecursionError) as error:
        raise RejectedError("bad_sighting", f"it starts like JSON but is not: {error}") from None


def _stamped(sighting: Sighting, record: Record) -> Sighting:
    sighting.observed_at = datetime.now(UTC)
    if not sighting.sighting_id and (at := record.position):
        # The time tells records apart if the topic is made again and its offsets start over.
        sighting.sighting_id = f"{at.topic}:{at.partition}:{at.offset}:{round(record.timestamp * 1000)}"
    sighting.sighting_id = sighting.sighting_id and stored_id(sighting.sighting_id)
    return sighting
