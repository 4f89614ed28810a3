"""Set aside an image that did not reach a group, and send it again on request."""

import contextlib

from phylostream.curation import admission, faults
from phylostream.errors import RejectedError, UnreadableImageError
from phylostream.messages import StageName
from phylostream.store import images, outbox, sightings, stored_features
from phylostream.store.database import Connection, NotFoundError
from phylostream.store.objects import DAMAGED, LOST
from phylostream.store.rows import State
from phylostream.store.store import Store

CRASHED, INTERNAL_ERROR = "crashed", "internal_error"
OURS = (CRASHED, INTERNAL_ERROR, LOST, DAMAGED)  # the faults that are not the publisher's


def reject(connection: Connection, stage: StageName, image_id: str, error: RejectedError) -> None:
    """Make a dead letter of each of its sightings. If the fault is ours they are kept too, for when it is mended."""
    seen = sightings.of_image(connection, image_id)
    for sighting in seen:
        outbox.add_dead_letter(connection, stage, error, sighting.sighting, image_id)
        sightings.set_attempts(connection, sighting.sighting_id, 0)
    if error.code not in OURS:
        sightings.delete(connection, [sighting.sighting_id for sighting in seen])
    stored_features.delete(connection, [image_id])
    images.set_state(connection, image_id, State.REJECTED, error.code, outbox.reason_of(error))


def set_aside_unstored(connection: Connection, before: float) -> None:
    """A worker began on these and died, and their records never came again: their topic may have been deleted."""
    error = RejectedError(LOST, "its record was lost before its file was stored; publishing it again repairs that")
    for image_id in images.never_stored(connection, before):
        reject(connection, "feature", image_id, error)


def resend(store: Store, number: int) -> None:
    """Put a dead letter back in the inbox, with its stored file or else its URL; or retry a held image."""
    with store.database.connect() as connection:
        if (kept := outbox.dead_letter(connection, number)) is None:
            raise NotFoundError(f"there is no dead letter {number}")
    letter, data = kept.letter, None
    if letter.image_id and letter.code != "sighting_id_reused":
        with contextlib.suppress(UnreadableImageError):
            data = store.objects.get(letter.image_id)
    if letter.image_id and data and not letter.sighting:
        with store.database.write() as connection:
            return faults.clear(connection, letter.image_id)
    is_page = letter.stage == "inbox" and letter.sighting and letter.sighting.page_url
    if letter.sighting is None or not (data or kept.image_url or is_page):
        reason = f"dead letter {number} would fail again ({letter.code}), as no sound file is kept; publish one"
        raise RejectedError("not_kept", reason)

    def pardon(connection: Connection) -> None:
        outbox.delete_dead_letter(connection, number)
        if (image := images.get(connection, letter.image_id or "")) and image.state == State.REJECTED:
            images.set_state(connection, image.id, State.REJECTED, INTERNAL_ERROR, "it has been sent again")

    sighting = letter.sighting.model_copy(update={"image_url": kept.image_url})
    if data:
        admission.admit_file(store.database, sighting, data, record=letter.record, guard=pardon)
    else:
        with store.database.write() as connection:
            pardon(connection)
            admission.admit_url(connection, sighting, letter.record)
    return None
