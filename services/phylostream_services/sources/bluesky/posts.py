"""Read a post's record. Jetstream does not check records against their schemas, so any part may be anything."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from phylostream.dates import parse_date
from phylostream.errors import RejectedError

MAX_EMBED_PARTS = 32  # well above a gallery
GRAPHIC_LABELS = ("porn", "sexual", "nudity", "graphic-media", "gore")


@dataclass(frozen=True)
class Blob:
    """An uploaded file: a photo, a video or a link card's picture."""

    cid: str
    description: str
    details: str = ""  # more words to search: a card's description


@dataclass(frozen=True)
class Post:
    text: str
    tags: list[str]
    blobs: list[Blob]
    stated_date: str  # whatever the poster says
    graphic: bool

    @property
    def created_at(self) -> datetime | None:
        """Read only on demand, since most posts match nothing."""
        try:
            return parse_date(self.stated_date)
        except RejectedError:
            return None

    @property
    def searched_text(self) -> str:
        described = (text for blob in self.blobs for text in (blob.description, blob.details))
        return " | ".join([self.text, *(f"#{tag}" for tag in self.tags), *described])


def read_post(record: Any) -> Post | None:
    """None if it has no files."""
    blobs = {blob.cid: blob for blob in _blobs(record.get("embed"))} if isinstance(record, dict) else {}
    if not blobs:
        return None
    features = [feature for facet in _objects(record, "facets") for feature in _objects(facet, "features")]
    tags = [*(tags if isinstance(tags := record.get("tags"), list) else []), *(each.get("tag") for each in features)]
    return Post(
        text=str(record.get("text") or ""),
        tags=[tag for tag in tags if isinstance(tag, str)],
        blobs=list(blobs.values()),
        stated_date=str(record.get("createdAt")),
        graphic=any(label.get("val") in GRAPHIC_LABELS for label in _objects(record.get("labels"), "values")),
    )


def _blobs(embed: Any) -> Iterator[Blob]:
    parts = [embed]
    for part in itertools.islice(parts, MAX_EMBED_PARTS):
        match part:
            case {"images": list(items)} | {"items": list(items)} | {"media": list(items)}:
                parts += items
            case {"media": dict(inner)} | {"external": dict(inner)}:
                parts.append(inner)
            case {"image": blob} | {"video": blob} | {"thumb": blob}:
                match blob:
                    case {"ref": {"$link": str(cid)}} | {"cid": str(cid)}:  # the second is a blob's older form
                        yield Blob(
                            cid, str(part.get("alt") or part.get("title") or ""), str(part.get("description", ""))
                        )


def _objects(holder: Any, name: str) -> list[dict[str, Any]]:
    items = holder.get(name) if isinstance(holder, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
