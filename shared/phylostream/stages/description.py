"""All that is read from a file once, and stored beside it."""

from dataclasses import dataclass
from typing import Any, Self

from phylostream.features.extraction import Features, extract
from phylostream.imaging.claims import claims
from phylostream.messages import storable
from phylostream.store import stored_features
from phylostream.store.database import Connection


@dataclass(frozen=True)
class Description:
    features: Features
    length: int
    claims: dict[str, Any]

    @classmethod
    def of(cls, data: bytes) -> Self:
        """Raises RejectedError if the file cannot be used."""
        return cls(extract(data), len(data), {name: storable(value) for name, value in claims(data).items()})

    def save(self, connection: Connection, image_id: str) -> None:
        stored_features.save(connection, image_id, self.features, self.length, self.claims)
