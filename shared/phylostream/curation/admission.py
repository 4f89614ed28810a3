"""Take a sighting into the inbox, or say why it cannot be."""

import contextlib
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from phylostream.errors import RejectedError
from phylostream.imaging import decoding
from phylostream.messages import Position, Receipt, Sighting
from phylostream.redaction import redact, stored_id
from phylostream.sighting_fields import address_of
from phylostream.store import images, inbox, outbox, sightings, uploads
from phylostream.store.database import Connection, Database
from phylostream.store.inbox import InboxRow
from phylostream.store.rows import State
from phylostream.store.uploads import Upload

# Runs first in the transaction, and raises to refuse.
Guard = Callable[[Connection], object]


def id_reused() -> RejectedError:
    return RejectedError("sighting_id_reused", "this sighting_id already names a sighting of another image")


def admit_file(
    database: Database,
    sighting: Sighting,
    data: bytes,
    lane: str = "",
    record: Position | None = None,
    guard: Guard = lambda connection: None,
) -> Receipt:
    """A repeat of a sighting that is held is taken too, since its bytes may repair the stored file."""
    given_id, sighting = _stamped(sighting)
    image_id, upload, is_kept = decoding.image_id(data), Upload.of(data), False
    try:
        if upload.is_large:
            with database.read() as connection:
                _check_file(connection, sighting, image_id)
            uploads.write_ahead(database, upload)
        with database.write() as connection:
            guard(connection)
            waiting = _check_file(connection, sighting, image_id)
            if waiting and not waiting.image_id:  # the file spares us the fetch
                inbox.remove(connection, waiting.number)
            if is_kept := not (waiting and waiting.image_id):
                inbox.add_file(connection, sighting, record, image_id, upload, lane)
    finally:
        if upload.is_large and not is_kept:
            with database.write() as connection:
                uploads.discard(connection, upload.key, len(data))
    return Receipt(image_id=image_id, sighting_id=given_id)


def admit_url(connection: Connection, sighting: Sighting, record: Position | None = None) -> Receipt:
    """If its id is held for another URL, only the fetch can tell whether the image is the same."""
    given_id, sighting = _stamped(sighting)
    sighting_id = _check_not_withdrawn(connection, sighting)
    if waiting := inbox.of_sighting(connection, sighting_id):
        if not _is_awaited(waiting.sighting, sighting):
            raise id_reused()
        return Receipt(image_id=waiting.image_id, sighting_id=given_id)
    held = sightings.get(connection, sighting_id)
    image = images.get(connection, held.image_id) if held else None
    if held and image and image.has_file and not image.code and _same_url(held.image_url, sighting.image_url):
        return Receipt(image_id=image.id, sighting_id=given_id)
    inbox.add_url(connection, sighting, record)
    return Receipt(image_id=None, sighting_id=given_id)


def fill(database: Database, row: InboxRow, found: Sequence[Sighting], lead: bytes | None) -> None:
    """Replace a URL by the file that it gave, unless either has been removed meanwhile.

    A page gives several sightings. All take its place at once: the first with its file, if that could be had.
    """

    def take_its_place(connection: Connection) -> None:
        if not inbox.remove(connection, row.number):
            raise RejectedError("removed", "this sighting has been removed")
        for sighting in found if lead is None else found[1:]:
            with contextlib.suppress(RejectedError):  # it was published before, and removed
                admit_url(connection, sighting, row.record)

    try:
        if lead is not None:
            admit_file(database, found[0], lead, found[0].sighting_id or "", row.record, take_its_place)
        else:
            with database.write() as connection:
                take_its_place(connection)
    except RejectedError as error:
        with database.write() as connection:
            give_up(connection, row, error)


def give_up(connection: Connection, row: InboxRow, error: RejectedError) -> bool:
    """Turn a waiting URL into a dead letter. Nothing is kept of one that was removed."""
    if is_dead := inbox.remove(connection, row.number) and error.code != "removed":
        outbox.add_dead_letter(connection, "inbox", error, row.sighting, record=row.record)
    return is_dead


def _stamped(sighting: Sighting) -> tuple[str, Sighting]:
    """Its id for its publisher, and the sighting as the inbox keeps it."""
    given_id = sighting.sighting_id or uuid.uuid4().hex
    stamps = {"sighting_id": stored_id(given_id), "observed_at": sighting.observed_at or datetime.now(UTC)}
    return given_id, sighting.model_copy(update=stamps)


def _check_file(connection: Connection, sighting: Sighting, image_id: str) -> InboxRow | None:
    """Returns the row in which the same sighting waits already, if it does."""
    if (image := images.get(connection, image_id)) and image.state == State.REMOVED:
        raise RejectedError("removed", "this image has been taken down")
    sighting_id = _check_not_withdrawn(connection, sighting)
    held, waiting = sightings.get(connection, sighting_id), inbox.of_sighting(connection, sighting_id)
    if held and held.image_id != image_id:
        raise id_reused()
    if waiting and waiting.image_id != image_id:
        is_its_url = not waiting.image_id and _same_url(waiting.sighting.image_url, sighting.image_url)
        if not is_its_url:
            raise id_reused()
    return waiting


def _check_not_withdrawn(connection: Connection, sighting: Sighting) -> str:
    sighting_id = sighting.sighting_id or ""
    if sightings.is_withdrawn(connection, sighting_id):
        raise RejectedError("removed", "this sighting has been removed")
    return sighting_id


def _is_awaited(waiting: Sighting, again: Sighting) -> bool:
    """A page's sighting may have gained its picture's URL since."""
    return _same_url(address_of(waiting) if again.image_url else waiting.page_url, address_of(again))


def _same_url(one: str | None, other: str | None) -> bool:
    """A retry may be signed afresh."""
    return redact(one or "") == redact(other or "")
