"""The first stage: record a sighting and, if its bytes are new, store the file and its features."""

import time
from collections.abc import Sequence

from phylostream.curation import admission, corrections, erasure, faults, hiding, rejections
from phylostream.errors import RejectedError
from phylostream.imaging import decoding
from phylostream.messages import Hiding, Sighting, Withdrawal
from phylostream.redaction import redacted
from phylostream.source_health import HealthReport
from phylostream.stages.description import Description
from phylostream.stages.feature.intake import Arrival, Request, read_record, salvage_sighting
from phylostream.stages.records import Extracted, GroupNews, Note, Record, Uploaded
from phylostream.stages.stage import Stage
from phylostream.store import images, inbox, news, outbox, sightings, source_reports, trash, uploads
from phylostream.store.database import ConflictError, Connection
from phylostream.store.rows import ImageRow, State

ERASURE_POLL = 0.05  # seconds between looks at a file that another process is deleting


class FeatureStage(Stage):
    name = "feature"

    def process(self, record: Record) -> Sequence[Note]:
        arrival = self._open(record)
        if isinstance(arrival, Withdrawal):
            with self.store.database.write() as connection:
                corrections.remove_sighting(connection, arrival.remove_sighting)
        elif isinstance(arrival, Hiding):
            with self.store.database.write() as connection:
                hiding.set_hidden(connection, arrival.hide_sighting, arrival.hidden)
        elif isinstance(arrival, HealthReport):
            with self.store.database.write() as connection:
                source_reports.save(connection, arrival.source_health)
        elif arrival and arrival.data is None:
            with self.store.database.write() as connection:
                admission.admit_url(connection, arrival.sighting, arrival.record)
        elif arrival and arrival.data is not None:
            return self._take_file(arrival, arrival.data)
        return []

    def reject(self, record: Record, error: RejectedError) -> Sequence[Note]:
        try:
            arrival = self._open(record)
        except RejectedError:
            arrival = Arrival(salvage_sighting(record), None, record.position)
        if not isinstance(arrival, Arrival):
            return []
        sighting_id = arrival.sighting.sighting_id or ""
        image_id = None if arrival.data is None else decoding.image_id(arrival.data)
        keeps_file = bool(image_id and arrival.data and error.code in rejections.OURS)
        if keeps_file:
            self.store.objects.put(image_id or "", arrival.data or b"")
        with self.store.database.write() as connection:
            if arrival.inbox:
                inbox.remove(connection, arrival.inbox)
            image, held = images.get(connection, image_id or ""), sightings.get(connection, sighting_id)
            is_its_own = bool(held and held.image_id == image_id)
            if sightings.is_withdrawn(connection, sighting_id) or (image and image.state == State.REMOVED):
                if image_id and keeps_file:
                    trash.add(connection, [image_id])
            elif not (is_its_own and image and image.has_file):  # or else another worker managed it
                outbox.add_dead_letter(connection, self.name, error, arrival.sighting, image_id, arrival.record)
                if is_its_own and image and image.state == State.RECEIVED:
                    rejections.reject(connection, self.name, image.id, error)
        return _notes(image)

    def _open(self, record: Record) -> Arrival | Request | None:
        request = read_record(record)
        if not isinstance(request, Uploaded):
            return request
        with self.store.database.read() as connection:
            row = inbox.get(connection, request.inbox)
            if row is None or row.upload is None:
                return None
            return Arrival(row.sighting, uploads.read(connection, row.upload, row.length), row.record, row.number)

    def _take_file(self, arrival: Arrival, data: bytes) -> Sequence[Note]:
        image_id = decoding.image_id(data)
        self._mend_what_is_stored(image_id, data)
        with self.store.database.write() as connection:
            image = self._register(connection, image_id, arrival.sighting)
            is_new = image is not None and image.state == State.RECEIVED
            if arrival.inbox and not is_new:
                inbox.remove(connection, arrival.inbox)
        if is_new:
            return self._extract(image_id, data, arrival.inbox)
        if image and image.code == rejections.CRASHED and image.state == State.REJECTED:
            raise RejectedError(image.code, image.reason or "")  # only a person's resend risks more workers on it
        return _notes(image)

    def _mend_what_is_stored(self, image_id: str, data: bytes) -> None:
        """Repair the file of an image that is held, or finish erasing one that was forgotten."""
        with self.store.database.connect() as connection:
            image = images.get(connection, image_id)
            is_being_erased = image is None and trash.holds(connection, image_id)
        if image and image.has_file:
            faults.repair(self.store, image_id, data, image.code)
        while is_being_erased and not erasure.erase(self.store, [image_id]):
            time.sleep(ERASURE_POLL)

    def _register(self, connection: Connection, image_id: str, sighting: Sighting) -> ImageRow | None:
        """Store the sighting, and return its image; or None if either has been removed."""
        sighting_id = sighting.sighting_id or ""
        image, held = images.get(connection, image_id), sightings.get(connection, sighting_id)
        if sightings.is_withdrawn(connection, sighting_id) or (image and image.state == State.REMOVED):
            return None
        if image is None and trash.holds(connection, image_id):
            raise ConflictError(f"image {image_id} was forgotten just now")
        if held and held.image_id != image_id:
            raise admission.id_reused()
        if image and image.state == State.REJECTED and image.code != rejections.CRASHED:
            images.set_state(connection, image_id, State.RECEIVED)  # the fault may have been ours, and have passed
            image = image._replace(state=State.RECEIVED)
        is_new = image is None or image.state == State.RECEIVED
        attempts = self.count_attempt(sighting_id, held.attempts if held else 0) if is_new else 0
        if held:
            sightings.set_attempts(connection, sighting_id, attempts)
            return image
        added = sightings.add(connection, redacted(sighting), image_id, attempts)
        if image is None:
            return images.receive(connection, image_id, added.published_at, added.observed_at)
        if image.group_id:
            news.announce(connection, image.group_id, news.Sighted(image_id, sighting_id), image.position)
        if added.published_at is not None:
            corrections.redate(connection, image, min(added.published_at, image.stated_at or added.published_at))
        return image

    def _extract(self, image_id: str, data: bytes, inbox_number: int | None) -> Sequence[Note]:
        description = Description.of(data)
        self.store.objects.put(image_id, data)
        with self.store.database.write() as connection:
            if inbox_number:
                inbox.remove(connection, inbox_number)
            image = images.get(connection, image_id)
            if image is None or image.state == State.REMOVED:  # its file was stored after its removal
                trash.add(connection, [image_id])
            if image is None or image.state != State.RECEIVED:
                return _notes(image)
            description.save(connection, image_id)
            images.set_state(connection, image_id, State.EXTRACTED)
        return [Extracted(image_id=image_id)]


def _notes(image: ImageRow | None) -> Sequence[Note]:
    """What is left to do for an image that needs no extraction. On a redelivery, the first note may have been lost."""
    if image and image.group_id:
        return [GroupNews(group_id=image.group_id)]
    return [Extracted(image_id=image.id)] if image and image.state == State.EXTRACTED else []
