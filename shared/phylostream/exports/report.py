"""Groups as one HTML file that loads nothing and runs nothing: the findings first, and then an appendix."""

import base64
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import jinja2

from phylostream.errors import PhylostreamError
from phylostream.exports import spread
from phylostream.exports.dossier import Dossier
from phylostream.exports.parts import shown_parts
from phylostream.geometry import Size
from phylostream.imaging.claims import claims
from phylostream.imaging.decoding import decode
from phylostream.imaging.thumbnails import blurred, thumbnail
from phylostream.messages import SURE, Group, Image, Rejection, Sighting
from phylostream.phylogeny import narration
from phylostream.phylogeny.appraisal import appraise

LEAD_PIXELS, VERSION_PIXELS = 480, 160  # the longer sides of the pictures in the findings, and in the appendix
MAX_PICTURES = 3000  # at about 7 kB each; versions beyond these are listed without one
MOST_DOCTORED = 4  # shown in the findings

Loader = Callable[[str], bytes]


@dataclass
class _Version:
    image: Image
    number: int
    depth: int
    picture: str | None
    claims: dict[str, str]


class _Dated(NamedTuple):
    seen_at: float
    image_id: str
    source: str | None
    text: str | None
    sighting: Sighting


class _Files:
    """A file that has gone leaves its place empty."""

    def __init__(self, load: Loader, is_graphic: bool) -> None:
        self._load = functools.lru_cache(maxsize=1)(load)
        self._render = blurred if is_graphic else thumbnail

    def picture(self, image_id: str, longest: int = LEAD_PIXELS) -> str | None:
        jpeg = self._read(image_id, lambda data: self._render(data, longest), None)
        return jpeg and "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()

    def size(self, image_id: str) -> Size:
        return tuple(self._read(image_id, lambda data: decode(data, "L", longest=1).size, (1, 1)))

    def claims(self, image_id: str) -> dict[str, str]:
        return dict(self._read(image_id, claims, {}))

    def _read(self, image_id: str, reader: Callable[[bytes], Any], otherwise: Any) -> Any:
        try:
            return reader(self._load(image_id))
        except PhylostreamError:
            return otherwise


def render_report(groups: Sequence[Group], load: Loader, rejected: Sequence[Rejection] = ()) -> str:
    """`load` gives an image's file from its id. Groups come largest first."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"percent": _percent, "moment": _moment, "sentence": narration.sentence}
    environment.tests["web"] = lambda url: (url or "").lower().startswith(("http://", "https://"))
    environment.tests["stray"] = narration.is_stray
    environment.globals |= {"sure": SURE, "unseen": narration.UNSEEN, "claim_of": spread.key_of}
    sections, allowance = [], MAX_PICTURES
    for group in sorted(groups, key=lambda group: -len(group.images)):
        sections.append(_section(Dossier.model_construct(**dict(group)), load, allowance))
        allowance -= len(group.images)
    return environment.get_template("report.html").render(sections=sections, rejected=rejected, made=datetime.now(UTC))


def _section(group: Dossier, load: Loader, allowance: int) -> dict[str, Any]:
    files, tree = _Files(load, group.graphic), {image.id: image for image in group.images}
    versions = {}
    for number, (image, depth) in enumerate(_depth_first(tree), 1):
        looks = (files.picture(image.id, VERSION_PIXELS), files.claims(image.id)) if number <= allowance else (None, {})
        versions[image.id] = _Version(image, number, depth, *looks)
    timeline = sorted(_dated(group.images), key=lambda seen: seen.seen_at)
    made, appraisal, back = spread.claims(timeline), appraise(tree), spread.return_of(timeline)
    captions = (seen.text for image in group.images for seen in image.sightings)
    return {
        "group": group,
        "files": files if allowance > 0 else None,
        "title": timeline[made[0].first].text if made else next(filter(None, captions), None),
        "versions": versions,
        "timeline": timeline,
        "back": None if back is None else timeline[back],
        "cleanest": appraisal.cleanest,
        "doctored": appraisal.doctored,
        "doctored_shown": sorted(appraisal.doctored, key=lambda each: -len(tree[each].sightings))[:MOST_DOCTORED],
        "claims": {claim.key: claim for claim in made},
        "chart": spread.by_claim(timeline) if len(timeline) > 1 else None,
        "parts": shown_parts(group, files.size, files.picture),
    }


def _depth_first(tree: dict[str, Image]) -> Iterator[tuple[Image, int]]:
    children: dict[str | None, list[Image]] = defaultdict(list)
    for image_id, parent in narration.shown_parents(tree).items():
        children[None if parent == narration.UNSEEN else parent].append(tree[image_id])
    stack = [(root, 0) for root in reversed(children[None])]
    while stack:
        image, depth = stack.pop()
        yield image, depth
        stack += [(child, depth + 1) for child in reversed(children[image.id])]


def _dated(images: Sequence[Image]) -> Iterator[_Dated]:
    for image in images:
        for seen in image.sightings:
            if time := min(filter(None, [seen.published_at, seen.observed_at]), default=None):
                yield _Dated(time.timestamp(), image.id, seen.source, seen.text, seen)


def _moment(time: datetime | float) -> str:
    return f"{time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"


def _percent(probability: float) -> str:
    """An inference is never shown as 0% or 100%."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"
