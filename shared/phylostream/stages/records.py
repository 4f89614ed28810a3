"""What travels between the stages: references only, since all else is in the store."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from phylostream.messages import Message, Position

Id = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


@dataclass(frozen=True)
class Record:
    """A record as it was read. Without Kafka it has no position."""

    value: bytes
    headers: tuple[tuple[str, bytes | None], ...] = ()
    position: Position | None = None
    timestamp: float = 0.0


class Note(Message):
    """A record that one part of the service writes for another."""

    topic: ClassVar[Literal["images", "features", "matches"]]

    @property
    def key(self) -> str:
        """Records with the same key stay in order."""
        return ""

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class Uploaded(Note):
    """A file is waiting in the inbox."""

    topic = "images"
    inbox: int = Field(ge=0, lt=2**63)
    lane: str = ""

    @property
    def key(self) -> str:
        return self.lane


class Extracted(Note):
    """An image's features are stored."""

    topic = "features"
    image_id: Id


class GroupNews(Note):
    """A group has news."""

    topic = "matches"
    group_id: Id

    @property
    def key(self) -> str:
        return self.group_id
