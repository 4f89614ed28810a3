"""The three stages with no Faust and no broker, so that a test decides what runs when."""

import itertools
import json
from collections import deque

from sqlalchemy import func, select

from phylostream.curation import corrections
from phylostream.errors import RejectedError
from phylostream.imaging.decoding import image_id
from phylostream.messages import Position
from phylostream.stages.detector.detector_stage import DetectorStage
from phylostream.stages.detector.stored_index import Index
from phylostream.stages.feature.feature_stage import FeatureStage
from phylostream.stages.phylogeny.lineages import Lineages
from phylostream.stages.phylogeny.phylogeny_stage import PhylogenyStage
from phylostream.stages.records import Record
from phylostream.store import reading, tables
from phylostream.store.database import ConflictError
from phylostream_services.pipeline.jobs.chores import unfinished
from tests.replay import rebuild, trees_of


class Bench:
    def __init__(self, store):
        self.store = store
        self.queues = {topic: deque() for topic in ("images", "features", "matches")}
        self.history = []
        self._offsets = itertools.count()
        self.restart()

    def restart(self):
        """New stages, with empty caches."""
        self.index = Index(self.store.database)
        self.stages = {
            "images": FeatureStage(self.store),
            "features": DetectorStage(self.store, self.index),
            "matches": PhylogenyStage(self.store, Lineages(self.store)),
        }

    def send(self, value, **headers):
        position = Position(topic="images", partition=0, offset=next(self._offsets))
        pairs = tuple((name, text if isinstance(text, bytes) else text.encode()) for name, text in headers.items())
        self.queues["images"].append(Record(value, pairs, position))
        return image_id(value)

    def publish(self, files):
        ids = [self.send(data) for data in files]
        self.settle()
        return ids

    def step(self, topic):
        record, stage = self.queues[topic][0], self.stages[topic]
        try:
            notes = stage.process(record)
        except ConflictError:
            return
        except RejectedError as error:
            notes = stage.reject(record, error)
        self.history.append((topic, self.queues[topic].popleft()))
        self._forward(notes)

    def drain(self, *topics):
        for topic in topics:
            while self.queues[topic]:
                self.step(topic)

    def settle(self):
        self.drain(*self.queues)
        self._forward(self.write(unfinished, float("inf")))
        self.drain(*self.queues)
        while corrections.empty_trash(self.store):
            pass

    def redeliver(self):
        for topic, record in self.history[:]:
            self.queues[topic].append(record)
        self.settle()

    def write(self, change, *arguments):
        with self.store.database.write() as connection:
            return change(connection, *arguments)

    def rows(self, table):
        return self.write(lambda connection: connection.execute(select(table).order_by(*table.primary_key)).all())

    def count(self, table):
        return self.write(lambda connection: connection.scalar(select(func.count()).select_from(table)))

    def events(self):
        return [json.loads(row.body) for row in self.rows(tables.events)]

    def dead_letters(self):
        return [json.loads(row.body) for row in self.rows(tables.dead_letters)]

    def status(self, image):
        return self.write(reading.image_status, image)

    def groups(self):
        """Having checked that the events rebuild them, and that their totals are right."""
        groups = []
        for row in self.write(reading.group_page, 0, 1000):
            images = self.write(reading.group_images, row)
            sources = {sighting["source"] for image in images for sighting in image["sightings"]} - {None}
            assert row.size == row.member_count == len(images)
            assert row.sighting_count == sum(image["sighting_count"] for image in images)
            assert row.source_count == len(sources)
            groups.append({"id": row.id, "images": images})
        assert rebuild(self.events()) == trees_of(groups)
        return groups

    def members(self):
        return sorted(sorted(image["id"] for image in group["images"]) for group in self.groups())

    def _forward(self, notes):
        for note in notes:
            self.queues[note.topic].append(Record(note.encode()))
