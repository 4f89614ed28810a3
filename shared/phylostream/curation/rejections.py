"""Set aside an image that cannot be used, and send it again on request."""

import contextlib
import time

from sqlalchemy import Connection, select

from phylostream.curation import corrections
from phylostream.errors import RejectedError
from phylostream.messages import DeadLetter, StageName
from phylostream.store import inbox, outbox
from phylostream.store.database import NotFoundError
from phylostream.store.rows import sighting_from
from phylostream.store.store import Store
from phylostream.store.tables import State, dead_letters, images, sightings


def reject(connection: Connection, stage: StageName, image_id: str, error: RejectedError) -> None:
    """Turn an image's sightings into dead letters, and keep only the reason and its file, if that was stored."""
    for row in connection.execute(select(sightings).where(sightings.c.image_id == image_id).order_by("number")).all():
        outbox.add_dead_letter(connection, stage, error, sighting_from(row), image_id)
    corrections.forget(connection, [image_id])
    why = {"code": error.code, "reason": outbox.reason_of(error)}
    connection.execute(images.insert().values(id=image_id, state=State.REJECTED, changed_at=time.time(), **why))


def resend(store: Store, number: int) -> None:
    """Put a dead letter back in the inbox, with its stored file or else its URL."""
    this = dead_letters.c.number == number
    with store.database.connect() as connection:
        row = connection.execute(select(dead_letters).where(this)).first()
    if row is None:
        raise NotFoundError(f"there is no dead letter {number}")
    letter, data = DeadLetter.model_validate_json(row.body), None
    if row.image_id:
        with contextlib.suppress(NotFoundError):
            data = store.objects.get(row.image_id)
    if letter.sighting is None or not (data or row.image_url):
        reason = f"dead letter {number} would fail again ({letter.code}), so its file was not kept; publish a sound one"
        raise RejectedError("not_kept", reason)
    with store.database.write() as connection:
        connection.execute(dead_letters.delete().where(this))
        connection.execute(images.delete().where(images.c.id == row.image_id, images.c.state == State.REJECTED))
        inbox.add(connection, letter.sighting.model_copy(update={"image_url": row.image_url}), data, "", letter.record)
