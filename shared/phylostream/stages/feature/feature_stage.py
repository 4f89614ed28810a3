"""The first stage: record a sighting and, if its bytes are new, store the file and its features."""

import contextlib
import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from phylostream.curation import corrections, rejections
from phylostream.errors import RejectedError
from phylostream.features.extraction import MODEL, extract
from phylostream.imaging import decoding
from phylostream.imaging.claims import claims
from phylostream.messages import Position, Sighting, Withdrawal, storable
from phylostream.sighting_fields import redacted
from phylostream.stages.feature.intake import Arrival, read_record, salvage_sighting
from phylostream.stages.records import Extracted, GroupNews, Note, Record, Uploaded
from phylostream.stages.stage import Stage
from phylostream.store import inbox, membership, outbox
from phylostream.store.database import upsert
from phylostream.store.membership import UPDATE_IMAGE
from phylostream.store.rows import AnyRow, digest, sighting_values
from phylostream.store.tables import Kind, State, features, images, sightings, trash, withdrawals

WORTH_RESENDING = ("crashed", "internal_error")  # the fault may be ours, so the file is kept

_IMAGE = select(*images.c["state", "code", "reason", "group_id", "position"]).where(images.c.id == bindparam("image"))
_THIS_SIGHTING = sightings.c.sighting_id == bindparam("id")
_SIGHTING = select(
    select(withdrawals.c.digest).where(withdrawals.c.digest == bindparam("digest")).exists().label("withdrawn"),
    select(sightings.c.image_id).where(_THIS_SIGHTING).scalar_subquery().label("image_id"),
    select(sightings.c.attempts).where(_THIS_SIGHTING).scalar_subquery().label("attempts"),
)
_INSERT_IMAGE, _INSERT_SIGHTING, _INSERT_FEATURES = images.insert(), sightings.insert(), features.insert()


class FeatureStage(Stage):
    name = "feature"

    def process(self, record: Record) -> Sequence[Note]:
        arrival = self._open(record)
        if isinstance(arrival, Withdrawal):
            with self.store.database.write() as connection:
                corrections.remove_sighting(connection, arrival.remove_sighting)
        elif arrival and arrival.data is None:
            with self.store.database.write() as connection, contextlib.suppress(RejectedError):  # it was removed
                inbox.add(connection, arrival.sighting, None, record=arrival.record)
        elif arrival and arrival.data is not None:
            image_id = decoding.image_id(arrival.data)
            with self.store.database.write() as connection:
                notes = self._register(connection, image_id, arrival.sighting)
                if notes is not None and arrival.inbox:
                    inbox.remove(connection, arrival.inbox)
            return self._extract(image_id, arrival.data, arrival.inbox) if notes is None else notes
        return []

    def reject(self, record: Record, error: RejectedError) -> Sequence[Note]:
        try:
            arrival = self._open(record)
        except RejectedError:
            arrival = Arrival(salvage_sighting(record), None, record.position)
        if not isinstance(arrival, Arrival):
            return []
        image_id = None if arrival.data is None else decoding.image_id(arrival.data)
        if image_id and arrival.data and error.code in WORTH_RESENDING:
            self.store.objects.put(image_id, arrival.data)
        with self.store.database.write() as connection:
            if arrival.inbox:
                inbox.remove(connection, arrival.inbox)
            image = connection.execute(_IMAGE, {"image": image_id}).first()
            known, state = _known(connection, arrival.sighting), image and image.state
            if known.withdrawn or state == State.REMOVED or (known.image_id and state != State.RECEIVED):
                # It was removed meanwhile, or another worker managed it.
                return _notes(connection, image_id, image) if image_id else []
            outbox.add_dead_letter(connection, self.name, error, arrival.sighting, image_id, arrival.record)
            if image_id and state == State.RECEIVED:
                rejections.reject(connection, self.name, image_id, error)
        return []

    def _open(self, record: Record) -> Arrival | Withdrawal | None:
        request = read_record(record)
        if not isinstance(request, Uploaded):
            return request
        with self.store.database.read() as connection:
            row = inbox.get(connection, request.inbox)
            if row is None or row.image_id is None:
                return None
            data = inbox.read_file(connection, row)
        position = row.record and Position.model_validate(row.record)
        return Arrival(Sighting.model_validate(row.sighting), data, position, row.number)

    def _register(self, connection: Connection, image_id: str, sighting: Sighting) -> Sequence[Note] | None:
        """Store the sighting. Returns the notes to send, or None if features must be extracted first."""
        sighting_id = sighting.sighting_id or ""
        image = connection.execute(_IMAGE, {"image": image_id}).first()
        known = _known(connection, sighting)
        if known.withdrawn or known.image_id not in (None, image_id) or (image and image.state == State.REMOVED):
            return _notes(connection, image_id, None)
        if image and image.state == State.REJECTED:
            raise RejectedError(image.code, image.reason)
        is_new = image is None or image.state == State.RECEIVED
        if known.image_id is None:
            values = sighting_values(redacted(sighting))
            attempts = self.count_attempt(sighting_id, 0) if is_new else 0
            connection.execute(_INSERT_SIGHTING, values | {"image_id": image_id, "attempts": attempts})
            if image is None:
                row = {"id": image_id, "state": State.RECEIVED, "stated_at": values["published_at"]}
                connection.execute(_INSERT_IMAGE, row | {"changed_at": time.time()})
            elif image.state == State.GROUPED:
                connection.execute(UPDATE_IMAGE, {"image": image_id, "changed_at": time.time()})
                news = {"image_id": image_id, "sighting_id": sighting_id, "position": image.position}
                membership.announce(connection, image.group_id, Kind.SIGHTED, **news)
        elif is_new:
            attempts = self.count_attempt(sighting_id, known.attempts)
            connection.execute(sightings.update().where(_THIS_SIGHTING), {"id": sighting_id, "attempts": attempts})
        return None if is_new else _notes(connection, image_id, image)

    def _extract(self, image_id: str, data: bytes, inbox_number: int | None) -> Sequence[Note]:
        found = extract(data)
        width, height = found.size
        stated = {name: storable(value) for name, value in claims(data).items()}
        facts = {"width": width, "height": height, "format": found.format, "length": len(data), "claims": stated}
        stored = {"image_id": image_id, "model": MODEL, "data": found.to_bytes()}
        self.store.objects.put(image_id, data)
        with self.store.database.write() as connection:
            if inbox_number:
                inbox.remove(connection, inbox_number)
            image = connection.execute(_IMAGE, {"image": image_id}).first()
            if image is None or image.state != State.RECEIVED:
                return _notes(connection, image_id, image)
            connection.execute(_INSERT_FEATURES, stored)
            progress = {"image": image_id, "state": State.EXTRACTED, "changed_at": time.time()}
            connection.execute(UPDATE_IMAGE, progress | facts)
        return [Extracted(image_id=image_id)]


def _known(connection: Connection, sighting: Sighting) -> AnyRow:
    sighting_id = sighting.sighting_id or ""
    return connection.execute(_SIGHTING, {"id": sighting_id, "digest": digest(sighting_id)}).one()


def _notes(connection: Connection, image_id: str, image: AnyRow | None) -> Sequence[Note]:
    """What is left to do for an image that needs no extraction. On a redelivery, the first note may have been lost."""
    if image and image.state == State.EXTRACTED:
        return [Extracted(image_id=image_id)]
    if image and image.state == State.GROUPED:
        return [GroupNews(group_id=image.group_id)]
    upsert(connection, trash, [{"image_id": image_id}])  # its file may have been stored just after its removal
    return []
