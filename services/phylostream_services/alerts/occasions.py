"""Decide from a provenance event whether anything is worth telling."""

import statistics
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from phylostream.alert_messages import Occasion
from phylostream.limits import SILENCE
from phylostream.messages import Change, Update
from phylostream.phylogeny.appraisal import DOCTORING, appraise
from phylostream.store import alert_findings, donors, groups, images, rates, sightings, trees, watches
from phylostream.store.alert_findings import Notice
from phylostream.store.database import Connection
from phylostream.store.rates import HOUR
from phylostream.store.rows import SightingRow, moment

DAY = 24 * HOUR
FRESH = DAY  # a sighting that was published longer than this before it arrived is history, and alerts nobody
SPREADING_SOURCES = 3  # in a day
TAKE_OFF_SOURCES = 5  # in an hour, however quiet the stream
OWN_FACTOR = 3  # times the picture's own usual hour
STREAM_FACTOR = 2  # times a busy hour, the ninth decile, of the other pictures
LEAST_STREAM_SAMPLE = 10  # pictures' hours; fewer say nothing of what is usual
TAKE_OFF_QUIET = 6 * HOUR  # in which a picture is told of again only if its rate has grown by OWN_FACTOR
ALTERATIONS = {
    "content": "something put in, taken out or replaced",
    "hidden": "a part hidden",
    "picture": "another picture put in",
}


class Happening(NamedTuple):
    occasion: Occasion
    group_id: str  # of the picture that it concerns
    sighting: SightingRow
    summary: str  # in our words only


class Observer:
    """Looks at a batch of events. `notices` gathers what must not be told again, to be stored with its findings."""

    def __init__(self, connection: Connection, wanted: Collection[Occasion], now: float) -> None:
        self._connection = connection
        self._wanted = wanted
        self._now = now
        self._rated: set[str] = set()
        self.notices: dict[str, Notice] = {}

    def happenings(self, update: Update) -> Iterator[Happening]:
        sighting = sightings.get(self._connection, update.sighting.sighting_id or "") if update.sighting else None
        if sighting and sighting.group_id and _is_fresh(sighting):
            summaries = {"watched": self._watched, "taking_off": self._taking_off, "resurfaced": self._resurfaced}
            for occasion in self._wanted:
                if occasion in summaries and (summary := summaries[occasion](update, sighting, sighting.group_id)):
                    yield Happening(occasion, sighting.group_id, sighting, summary)
        if "doctored" in self._wanted:
            group_id = groups.living(self._connection, update.group_id).id
            yield from self._alterations(group_id, update.changes)
            for change in update.changes:
                yield from self._composites(group_id, change)

    def _watched(self, update: Update, sighting: SightingRow, group_id: str) -> str | None:
        began = [watch.created_at for watch in watches.of_group(self._connection, group_id)]
        if not began or sighting.observed_at < min(began):
            since = donors.watched_since(self._connection, [sighting.image_id])
            is_new = since is not None and sighting.observed_at >= since
            return "A picture that has a part of a watched one was seen." if is_new else None
        return "A new version of a watched picture was seen." if update.detection else "A watched picture was seen."

    def _resurfaced(self, _: Update, sighting: SightingRow, group_id: str) -> str | None:
        before = rates.seen_before(self._connection, sighting)
        if before is None or sighting.seen_at - before < SILENCE:
            return None
        first = moment(groups.living(self._connection, group_id).first_seen_at or before)
        days = round((sighting.seen_at - before) / DAY)
        return f"A picture that was first seen on {first:%Y-%m-%d} is back after {days:,} days."

    def _taking_off(self, _: Update, sighting: SightingRow, group_id: str) -> str | None:
        if group_id in self._rated:  # the store is read as it now stands, so once in a batch is enough
            return None
        self._rated.add(group_id)
        hour_ago = sighting.observed_at - HOUR
        sources, told = rates.recent_sources(self._connection, group_id, hour_ago), self._notice(f"off {group_id}")
        if sources < TAKE_OFF_SOURCES or (
            told and told.at > self._now - TAKE_OFF_QUIET and sources < OWN_FACTOR * told.level
        ):
            return None
        own = rates.hourly_sources(self._connection, hour_ago - DAY, hour_ago, group_id)
        usual = sum(own.values()) / (1 + max((hours for _, hours in own), default=0))
        if sources < OWN_FACTOR * usual or sources < STREAM_FACTOR * self._busy_hour(group_id):
            return None
        self.notices[f"off {group_id}"] = Notice(self._now, sources)
        before = f", against {usual:.1f} an hour before" if usual else ""
        return f"A picture is taking off: {sources:,} sources carried it within an hour{before}."

    def _busy_hour(self, apart_from: str) -> float:
        others = [count for (group_id, _), count in self._stream.items() if group_id != apart_from]
        return statistics.quantiles(others, n=10, method="inclusive")[-1] if len(others) >= LEAST_STREAM_SAMPLE else 0

    @cached_property
    def _stream(self) -> dict[tuple[str, int], int]:
        return rates.hourly_sources(self._connection, self._now - DAY, self._now)

    def _alterations(self, group_id: str, changes: list[Change]) -> Iterator[Happening]:
        """An edge shows only that two versions differ. Which of them was altered is read from the whole tree."""
        suspects = [
            image_id
            for change in changes
            if any(patch.get("kind") in DOCTORING for patch in (change.edits or {}).get("altered", []))
            for image_id in (change.id, change.parent)
        ]
        if not suspects or not (standing := self._standing(group_id)):
            return
        tree = {entry.image_id: entry.placement for entry in trees.entries(self._connection, group_id)}
        doctored = appraise(tree).doctored if tree else {}
        for image_id in doctored.keys() & suspects:
            has_new_marks = len(doctored[image_id]) > len(doctored.get(tree[image_id].parent or "", []))
            sighting = self._recent_sighting(image_id)
            if has_new_marks and sighting and self._is_first(f"doctored {image_id}"):
                how = " and ".join(sorted({ALTERATIONS[mark["kind"]] for mark in doctored[image_id]}))
                summary = f"A version of a {standing} picture appears to have {how}."
                yield Happening("doctored", group_id, sighting, summary)

    def _composites(self, group_id: str, change: Change) -> Iterator[Happening]:
        if not change.donors or not (sighting := self._recent_sighting(change.id)):
            return
        for donor in change.donors:
            if not (image := images.get(self._connection, donor.id)) or not image.group_id:
                continue
            key = f"composite {group_id} {image.group_id}"  # every repost of a composite lists its donors too
            if (standing := self._standing(image.group_id)) and self._is_first(key):
                summary = f"Part of a {standing} picture appears in a composite."
                yield Happening("doctored", image.group_id, sighting, summary)
            standing = change.parent and self._standing(group_id)
            if standing and self._is_first(key) and self._is_first(f"doctored {change.id}"):
                summary = f"A version of a {standing} picture appears to have part of another picture in it."
                yield Happening("doctored", group_id, sighting, summary)

    def _recent_sighting(self, image_id: str) -> SightingRow | None:
        """A rebuilt tree, or a source that is found late, is no news of an image that nobody has seen lately."""
        sighting = rates.latest_live(self._connection, image_id)
        return sighting if sighting and _is_fresh(sighting) and sighting.observed_at > self._now - FRESH else None

    def _standing(self, group_id: str) -> str | None:
        if watches.of_group(self._connection, group_id):
            return "watched"
        is_spreading = rates.recent_sources(self._connection, group_id, self._now - DAY) >= SPREADING_SOURCES
        return "spreading" if is_spreading else None

    def _notice(self, key: str) -> Notice | None:
        return self.notices.get(key) or alert_findings.last_notice(self._connection, key)

    def _is_first(self, key: str) -> bool:
        if self._notice(key):
            return False
        self.notices[key] = Notice(self._now, 0)
        return True


def _is_fresh(sighting: SightingRow) -> bool:
    return not sighting.archived and sighting.observed_at - sighting.seen_at < FRESH
