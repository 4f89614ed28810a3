"""Each file's Content Credentials, with a digest of the trust list against which they were validated."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from phylostream.imaging.credentials import Credentials
from phylostream.store.images import UPDATE
from phylostream.store.tables import HAS_CREDENTIALS, images


def save(connection: Connection, image_id: str, found: Credentials | None, trust_digest: str = "") -> None:
    values = {"credentials": found and found.model_dump(), "trust_digest": trust_digest if found else None}
    connection.execute(UPDATE, {"image": image_id} | values)


def of_group(connection: Connection, group_id: str) -> dict[str, Credentials]:
    """By the images that carry any."""
    carriers = select(images.c.id, images.c.credentials).where(images.c.group_id == group_id, HAS_CREDENTIALS)
    return {image_id: Credentials.model_validate(found) for image_id, found in connection.execute(carriers)}


def validated_otherwise(connection: Connection, trust_digest: str, limit: int) -> Sequence[str]:
    other = (images.c.trust_digest < trust_digest) | (images.c.trust_digest > trust_digest)  # ranges use the index
    return connection.scalars(select(images.c.id).where(other, images.c.code.is_(None)).limit(limit)).all()
