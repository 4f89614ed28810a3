"""The second stage: decide which group an image is in, and which groups it joins together."""

from collections.abc import Callable, Sequence

from phylostream.curation import rejections, watching
from phylostream.detection.detector import Assignment
from phylostream.errors import RejectedError, UnreadableImageError
from phylostream.features.extraction import Features
from phylostream.stages.description import Description
from phylostream.stages.detector.lookout import Lookout
from phylostream.stages.detector.stored_index import StoredIndex
from phylostream.stages.phylogeny.concluding import publish_founder
from phylostream.stages.records import Extracted, GroupNews, Note, Record
from phylostream.stages.stage import Stage
from phylostream.store import donors, images, index_log, membership, news, sightings, stored_features, watches
from phylostream.store.database import ConflictError, Connection
from phylostream.store.rows import State
from phylostream.store.store import Store


class DetectorStage(Stage):
    name = "detector"

    def __init__(
        self, store: Store, index: StoredIndex, on_decision: Callable[[Assignment], None] | None = None
    ) -> None:
        super().__init__(store)
        self._index = index
        self._lookout = Lookout()
        self._on_decision = on_decision
        self._last_written = -1  # in the index log

    def process(self, record: Record) -> Sequence[Note]:
        if not (note := self.read(record, Extracted)):
            return []
        with self.store.database.connect() as connection:
            image = images.get(connection, note.image_id)
            if image is None or image.state != State.EXTRACTED:
                return [GroupNews(group_id=image.group_id)] if image and image.group_id else []
            features = stored_features.get(connection, image.id)
            is_watched = watches.is_carried_by(connection, image.id)
            self._lookout.catch_up(connection)
            taking_over = index_log.last_sequence(connection) != self._last_written
        if taking_over:  # an image that killed the last detector is the first that the next one meets
            attempts = self.count_attempt(image.id, image.attempts)
            with self.store.database.write() as connection:
                images.set_attempts(connection, image.id, attempts)
        features = features or self._describe_again(image.id)
        decision, sequence = self._index.decide(features, closely=is_watched)
        photo_ids = self._lookout.photos_like(features)
        with self.store.database.write() as connection:
            notes = self._commit(connection, image.id, decision, sequence, photo_ids)
        if self._on_decision:
            self._on_decision(decision)
        return notes

    def reject(self, record: Record, error: RejectedError) -> Sequence[Note]:
        if note := self.read(record, Extracted):
            with self.store.database.write() as connection:
                if _is_waiting(connection, note.image_id):
                    rejections.reject(connection, self.name, note.image_id, error)
        return []

    def _describe_again(self, image_id: str) -> Features:
        """It was waiting here when a release with another codebook took over."""
        try:
            description = Description.of(self.store.objects.get(image_id))
        except (UnreadableImageError, RejectedError) as error:
            code = error.code if error.code in rejections.OURS else rejections.INTERNAL_ERROR
            raise RejectedError(code, error.reason) from error
        with self.store.database.write() as connection:
            if _is_waiting(connection, image_id):
                description.save(connection, image_id)
        return description.features

    def _commit(
        self, connection: Connection, image_id: str, decision: Assignment, sequence: int, photo_ids: set[str]
    ) -> Sequence[Note]:
        """Store a decision, unless the index has changed since it was made: that fences out a replaced detector."""
        if index_log.last_sequence(connection) != sequence or not _is_waiting(connection, image_id):
            raise ConflictError(f"the index or image {image_id} changed during the decision")
        group_id, position = membership.join(connection, image_id, decision, sequence)
        self._last_written = position + len(decision.reindexed)
        watching.watch_copies(connection, photo_ids, image_id)
        detection = {"probes": decision.probes, "posterior": float(decision.posterior)}
        sighted = [
            news.Sighted(image_id, sighting.sighting_id, None if number else detection)
            for number, sighting in enumerate(sightings.of_image(connection, image_id))
        ]
        is_alone = not (decision.group_id or decision.absorbed)
        for what in [] if is_alone else sighted:
            news.announce(connection, group_id, what, position)
        for absorbed_id, to_frame in decision.absorbed.items():
            membership.absorb(connection, group_id, absorbed_id, to_frame)
        donors.record(connection, [each.named(image_id) for each in decision.donations], decision.retracted)
        if is_alone:
            publish_founder(connection, group_id, sighted)
        return [] if is_alone else [GroupNews(group_id=group_id)]


def _is_waiting(connection: Connection, image_id: str) -> bool:
    image = images.get(connection, image_id)
    return image is not None and image.state == State.EXTRACTED
