"""How a picture spread: the claims that were made with it, and its sightings over time. Times are epoch seconds."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from phylostream.limits import SILENCE
from phylostream.terms import claim_of

DAY = 86_400
MOST_BARS = 72
SERIES = 6  # with a colour of their own; the rest share one
SHORTEST_CUT = 6  # empty bars, from which a stretch is drawn as a gap
SPANS = {  # of a bar
    60: "minute",
    300: "5 minutes",
    900: "15 minutes",
    1800: "half hour",
    3600: "hour",
    3 * 3600: "3 hours",
    6 * 3600: "6 hours",
    DAY: "day",
    7 * DAY: "week",
    30 * DAY: "30 days",
    365 * DAY: "year",
    3650 * DAY: "decade",
}


class Seen(Protocol):
    """A sighting, as far as this needs it."""

    @property
    def seen_at(self) -> float: ...
    @property
    def image_id(self) -> str: ...
    @property
    def source(self) -> str | None: ...
    @property
    def text(self) -> str | None: ...


@dataclass(frozen=True)
class Claim:
    """Captions that say the same, whatever links and mentions they carry."""

    key: str
    first: int  # its first sighting's place among those given
    sightings: int
    sources: int


@dataclass(frozen=True)
class Bar:
    start: float
    end: float
    counts: list[int]  # for each series, and last for the rest; empty for a gap in which nothing was seen


@dataclass(frozen=True)
class Chart:
    span: str
    series: list[str]  # images' ids or claims' keys, the most seen first
    bars: list[Bar]
    peak: int  # the place of the highest bar


key_of = functools.lru_cache(maxsize=2**14)(claim_of)


def claims(sightings: Sequence[Seen]) -> list[Claim]:
    """The most repeated first. `sightings` are in the order of time, here and below."""
    places: dict[str, list[int]] = {}
    for place, seen in enumerate(sightings):
        if key := key_of(seen.text or ""):
            places.setdefault(key, []).append(place)
    found = [
        Claim(key, own[0], len(own), len({sightings[place].source for place in own} - {None}))
        for key, own in places.items()
    ]
    return sorted(found, key=lambda claim: -claim.sightings)


def return_of(sightings: Sequence[Seen]) -> int | None:
    """The place of the sighting that ended the latest long silence."""
    ends = (
        place
        for place in reversed(range(1, len(sightings)))
        if sightings[place].seen_at - sightings[place - 1].seen_at > SILENCE
    )
    return next(ends, None)


def by_version(sightings: Sequence[Seen]) -> Chart | None:
    return _chart(sightings, lambda seen: seen.image_id)


def by_claim(sightings: Sequence[Seen]) -> Chart | None:
    return _chart(sightings, lambda seen: key_of(seen.text or ""))


def _chart(sightings: Sequence[Seen], label: Callable[[Seen], str]) -> Chart | None:
    """With the shortest bars that fit. Silences are cut short, or an old photo would squeeze today into one bar."""
    if not sightings:
        return None
    labels = list(map(label, sightings))
    series = [name for name, _ in Counter(filter(None, labels)).most_common(SERIES)]
    for span in SPANS:
        stretches = _stretches(sorted({int(seen.seen_at // span) for seen in sightings}))
        if sum(len(stretch) + SHORTEST_CUT / 2 for stretch in stretches) <= MOST_BARS:
            break
    ranks = {name: rank for rank, name in enumerate(series)}
    counts = Counter(
        (int(seen.seen_at // span), ranks.get(name, len(series))) for seen, name in zip(sightings, labels, strict=True)
    )
    bars: list[Bar] = []
    for stretch in stretches:
        if bars:
            bars.append(Bar(bars[-1].end, stretch.start * span, []))
        for slot in stretch:
            bars.append(Bar(slot * span, (slot + 1) * span, [counts[slot, rank] for rank in range(len(series) + 1)]))
    return Chart(SPANS[span], series, bars, max(range(len(bars)), key=lambda place: sum(bars[place].counts)))


def _stretches(slots: list[int]) -> list[range]:
    cuts = [(before, after) for before, after in itertools.pairwise(slots) if after - before > SHORTEST_CUT]
    starts, ends = [slots[0], *(after for _, after in cuts)], [*(before for before, _ in cuts), slots[-1]]
    return [range(start, end + 1) for start, end in zip(starts, ends, strict=True)]
