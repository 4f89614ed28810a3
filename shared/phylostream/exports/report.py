"""Groups as one HTML file that loads nothing and runs nothing."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import jinja2

from phylostream.errors import PhylostreamError
from phylostream.imaging.claims import claims
from phylostream.imaging.thumbnails import thumbnail
from phylostream.messages import SURE, Group, Image, Rejection, Sighting

LEAD_PIXELS, VERSION_PIXELS = 720, 200  # the longer sides of a group's main picture, and of the others
MAX_PICTURES = 3000  # at about 10 kB each; versions beyond these are listed without one

Loader = Callable[[str], bytes]


@dataclass
class _Version:
    image: Image
    number: int
    depth: int
    picture: str | None
    claims: dict[str, str]


def render_report(groups: Sequence[Group], load: Loader, rejected: Sequence[Rejection] = ()) -> str:
    """`load` gives an image's file from its id. Groups come largest first."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"percent": _percent, "moment": lambda time: f"{time:%Y-%m-%d %H:%M} UTC"}
    environment.tests["web"] = lambda url: (url or "").lower().startswith(("http://", "https://"))
    sections, allowance = [], MAX_PICTURES
    for group in sorted(groups, key=lambda group: -len(group.images)):
        sections.append(_section(group, load, allowance))
        allowance -= len(group.images)
    template = environment.get_template("report.html")
    return template.render(sections=sections, rejected=rejected, made=datetime.now(UTC), sure=SURE)


def _section(group: Group, load: Loader, allowance: int) -> dict[str, Any]:
    versions = [
        _Version(image, number, depth, *_look(image.id, load if number <= allowance else None, VERSION_PIXELS))
        for number, (image, depth) in enumerate(_depth_first(group.images), 1)
    ]
    dated = [(time, version, seen) for version in versions for seen in version.image.sightings if (time := _time(seen))]
    dated.sort(key=lambda entry: entry[0])
    captions = (seen.text for image in group.images for seen in image.sightings)
    return {
        "group": group,
        "title": next(filter(None, [*(seen.text for _, _, seen in dated), *captions]), None),
        "lead": len(versions) > 1 and allowance > 0 and _look(versions[0].image.id, load, LEAD_PIXELS)[0],
        "versions": versions,
        "numbers": {version.image.id: version.number for version in versions},
        "timeline": dated,
        "root_came_later": dated and all(version.depth for time, version, _ in dated if time == dated[0][0]),
    }


def _depth_first(images: Sequence[Image]) -> Iterator[tuple[Image, int]]:
    children: dict[str | None, list[Image]] = defaultdict(list)
    for image in images:
        children[image.parent].append(image)
    stack = [(root, 0) for root in reversed(children[None])]
    while stack:
        image, depth = stack.pop()
        yield image, depth
        stack += [(child, depth + 1) for child in reversed(children[image.id])]


def _look(image_id: str, load: Loader | None, longest: int) -> tuple[str | None, dict[str, str]]:
    """A thumbnail as a data URL, and what the file claims. A file that has gone leaves its place empty."""
    if load is None:
        return None, {}
    try:
        data = load(image_id)
        return "data:image/jpeg;base64," + base64.b64encode(thumbnail(data, longest)).decode(), claims(data)
    except PhylostreamError:
        return None, {}


def _time(sighting: Sighting) -> datetime | None:
    return min(filter(None, [sighting.published_at, sighting.observed_at]), default=None)


def _percent(probability: float) -> str:
    """An inference is never shown as 0% or 100%."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"
