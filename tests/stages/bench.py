"""The three stages behind their real deliveries, with queues for topics, so that a test decides what runs when."""

import asyncio
import itertools
import json
from collections import deque

from sqlalchemy import func, select

from phylostream.analysis import analyze
from phylostream.curation import erasure, rebuilds
from phylostream.imaging.decoding import image_id
from phylostream.messages import Position
from phylostream.stages.detector import reindexing
from phylostream.stages.detector.detector_stage import DetectorStage
from phylostream.stages.detector.stored_index import StoredIndex
from phylostream.stages.feature.feature_stage import FeatureStage
from phylostream.stages.phylogeny.lineages import Lineages
from phylostream.stages.phylogeny.phylogeny_stage import PhylogenyStage
from phylostream.stages.records import GroupNews, Record
from phylostream.store import archive, backlog, news, reading, stored_features, tables
from phylostream_services.api.models import ImageStatus
from phylostream_services.pipeline.delivery import Delivery
from phylostream_services.pipeline.jobs.announcing import uploads_after
from phylostream_services.runtime.health import Health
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
        self.index = StoredIndex(self.store.database)
        self.stages = {
            "images": FeatureStage(self.store),
            "features": DetectorStage(self.store, self.index),
            "matches": PhylogenyStage(self.store, Lineages(self.store)),
        }

    def send(self, value, topic="images", **headers):
        position = Position(topic=f"test.{topic}", partition=0, offset=next(self._offsets))
        pairs = tuple((name, text if isinstance(text, bytes) else text.encode()) for name, text in headers.items())
        self.queues["images"].append(Record(value, pairs, position))
        return image_id(value)

    def publish(self, files, **headers):
        ids = [self.send(data, **headers) for data in files]
        self.settle()
        return ids

    def step(self, topic):
        async def send(notes):
            self._forward(notes)

        async def acknowledge():
            self.history.append((topic, self.queues[topic].popleft()))

        delivery = Delivery(self.stages[topic], send, Health(), lambda: None)
        asyncio.run(delivery.deliver(self.queues[topic][0], acknowledge))

    def drain(self, *topics):
        for topic in topics:
            while self.queues[topic]:
                self.step(topic)

    def settle(self):
        """Only what the service's own jobs announce at once is announced here: no sweep hides a missing note."""
        self._forward(self.write(uploads_after, 0))
        self.drain(*self.queues)
        while waiting := self.write(news.unannounced):
            self._forward([GroupNews(group_id=group_id) for group_id in set(waiting.values())])
            self.drain("matches")
            assert self.write(news.unannounced) != waiting, "a group is stuck"
        assert not any(count for stage, count in self.write(backlog.counts).items() if stage != "inbox")
        self.empty_trash()

    def empty_trash(self):
        while erasure.erase_some(self.store) or erasure.discard_some_upload(self.store):
            pass

    def finish_upgrade(self):
        while outdated := self.write(stored_features.outdated, reindexing.BATCH):
            reindexing.reindex(self.store, self.index, outdated)
        self.write(rebuilds.end_blindness)
        self.settle()
        while self.write(rebuilds.has_outdated_trees):
            self.write(rebuilds.announce_trees)
            self.settle()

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
        return ImageStatus.of(self.write(reading.read_image, image)).model_dump()

    def groups(self):
        """Having checked that the events rebuild them, and that their totals are right."""
        found = []
        for row in self.write(archive.find_groups, archive.Wanted(), archive.Traits(), "founded", None, 1000):
            group = self.write(reading.read_group, row.id, reading.Sightings.ALL)
            seen = group.sightings_by_image()
            assert row.size == row.member_count == len(group.entries)
            assert row.sighting_count == len(group.sightings)
            assert row.source_count == len({sighting.source for sighting in group.sightings} - {None})
            images = [
                {
                    **each.fields,
                    "sightings": [s.fields for s in sorted(seen[each.image_id])],
                }
                for each in group.entries
            ]
            found.append({"id": row.id, "images": images})
        assert rebuild(self.events()) == trees_of(found)
        return found

    def members(self):
        return sorted(sorted(image["id"] for image in group["images"]) for group in self.groups())

    def _forward(self, notes):
        for note in notes:
            self.queues[note.topic].append(Record(note.encode()))


def analyzed(files, folder):
    paths = [folder / f"{number}.jpg" for number in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    return trees_of(analyze(paths).model_dump(mode="json")["groups"])


def files_held(folder):
    return {path.name for path in folder.glob("objects/*/*")}
