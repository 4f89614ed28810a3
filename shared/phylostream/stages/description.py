"""All that is read from a file once, and stored beside it."""

from dataclasses import dataclass
from typing import Any, Self

from phylostream.features.extraction import Features, extract
from phylostream.imaging.claims import claims
from phylostream.imaging.credentials import Credentials, read_credentials
from phylostream.plain_text import storable
from phylostream.store import stored_credentials, stored_features
from phylostream.store.database import Connection


@dataclass(frozen=True)
class Description:
    features: Features
    length: int
    claims: dict[str, Any]
    credentials: Credentials | None  # with no trust list; a job applies that

    @classmethod
    def of(cls, data: bytes) -> Self:
        """Raises RejectedError if the file cannot be used."""
        features = extract(data)
        stated = {name: storable(value) for name, value in claims(data).items()}
        return cls(features, len(data), stated, read_credentials(data))

    def save(self, connection: Connection, image_id: str) -> None:
        stored_features.save(connection, image_id, self.features, self.length, self.claims)
        stored_credentials.save(connection, image_id, self.credentials)
