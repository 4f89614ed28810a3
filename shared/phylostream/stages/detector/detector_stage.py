"""The second stage: decide which group an image is in, and which groups it joins together."""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection, bindparam, select

from phylostream.curation import rejections
from phylostream.detection.detector import Decision
from phylostream.errors import RejectedError
from phylostream.features.extraction import Features
from phylostream.stages.detector.stored_index import Index
from phylostream.stages.records import Extracted, GroupNews, Note, Record
from phylostream.stages.stage import Stage
from phylostream.store import membership
from phylostream.store.database import ConflictError
from phylostream.store.membership import UPDATE_IMAGE
from phylostream.store.rows import pack_affine
from phylostream.store.store import Store
from phylostream.store.tables import Kind, State, features, images, sightings

_IMAGE = (
    select(*images.c["state", "group_id", "attempts"], features.c.data)
    .join(features, features.c.image_id == images.c.id)
    .where(images.c.id == bindparam("image"))
)
_SIGHTINGS = (
    select(sightings.c.sighting_id)
    .join(images, images.c.id == sightings.c.image_id)
    .where(images.c.id == bindparam("image"), images.c.state == State.EXTRACTED)
    .order_by(sightings.c.number)
)


class DetectorStage(Stage):
    name = "detector"

    def __init__(self, store: Store, index: Index, on_decision: Callable[[Decision], None] | None = None) -> None:
        super().__init__(store)
        self._index = index
        self._on_decision = on_decision
        self._last_written = -1  # in the index log

    def process(self, record: Record) -> Sequence[Note]:
        if not (note := self.read(record, Extracted)):
            return []
        with self.store.database.connect() as connection:
            image = connection.execute(_IMAGE, {"image": note.image_id}).first()
            taking_over = membership.last_sequence(connection) != self._last_written
        if image is None:
            return []
        if image.state == State.GROUPED:
            return [GroupNews(group_id=image.group_id)]
        if taking_over:  # an image that killed the last detector is the first that the next one meets
            attempts = self.count_attempt(note.image_id, image.attempts)
            with self.store.database.write() as connection:
                connection.execute(UPDATE_IMAGE, {"image": note.image_id, "attempts": attempts})
        decision, sequence = self._index.decide(Features.from_bytes(image.data))
        with self.store.database.write() as connection:
            group_id = self._commit(connection, note.image_id, decision, sequence)
        if self._on_decision:
            self._on_decision(decision)
        return [GroupNews(group_id=group_id)]

    def reject(self, record: Record, error: RejectedError) -> Sequence[Note]:
        if note := self.read(record, Extracted):
            with self.store.database.write() as connection:
                if connection.scalar(_SIGHTINGS, {"image": note.image_id}):
                    rejections.reject(connection, self.name, note.image_id, error)
        return []

    def _commit(self, connection: Connection, image_id: str, decision: Decision, sequence: int) -> str:
        """Store a decision, unless the index has changed since it was made: that fences out a replaced detector."""
        sighting_ids = connection.scalars(_SIGHTINGS, {"image": image_id}).all()
        if membership.last_sequence(connection) != sequence or not sighting_ids:
            raise ConflictError(f"the index or image {image_id} changed during the decision")
        if decision.group_id:
            membership.resize(connection, decision.group_id, 1)
        group_id = decision.group_id or membership.found(connection, image_id)
        [position] = membership.log(connection, [(image_id, group_id, decision.entries)], after=sequence)
        member = {"position": position, "to_frame": pack_affine(decision.to_frame), "anchor_id": decision.anchor_id}
        state = {"state": State.GROUPED, "group_id": group_id, "indexed": bool(decision.entries)}
        connection.execute(UPDATE_IMAGE, {"image": image_id} | state | member)
        detail: dict[str, float] | None = {"probes": decision.probes, "posterior": float(decision.posterior)}
        for sighting_id in sighting_ids:
            news = {"image_id": image_id, "sighting_id": sighting_id, "position": position, "detail": detail}
            membership.announce(connection, group_id, Kind.SIGHTED, **news)
            detail = None
        for absorbed_id, to_frame in decision.absorbed.items():
            membership.absorb(connection, group_id, absorbed_id, to_frame)
        self._last_written = position
        return group_id
