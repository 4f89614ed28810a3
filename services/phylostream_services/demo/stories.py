"""How the sample photos spread. Every outlet, account and caption here is made up."""

import importlib.util
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from PIL import ExifTags, Image, ImageOps

from phylostream.errors import PhylostreamError, RejectedError
from phylostream.imaging.decoding import decode
from phylostream.imaging.encoding import encode
from phylostream.imaging.files import find_files, read_file
from phylostream.imaging.thumbnails import shrunk
from phylostream.messages import Sighting
from phylostream.synthetic.reposts import repost

MAX_PHOTOS = 12
LONGEST = 1280  # pixels, as a photo is published on the web
DEEPEST = 3  # generations of copies; further down, little of a small photo would be left
PANEL, GUTTER = 440, 8  # pixels, in the collage
PAST_HOURS = 20  # that the first posts are spread over, so that the page opens with some history

AGENCY = "meridian-wire.example"
OUTLETS = [
    f"{name}.example"
    for name in ("daily-lantern", "harbour-post", "north-courier", "channel-nine", "evening-signal", "metro-ledger")
] + [f"@{name}.example" for name in ("skywatch", "breakingnow", "viralpics", "localdesk", "newsjunkie", "wowfeed")]

# The first caption is the agency's; the picture picks up the others as it spreads.
SAMPLES = {
    "rocket.jpg": [
        "Weather satellite stands ready on the launch pad",
        "Tonight: crowds gather for a surprise launch",
        "LEAKED: the secret launch they are not telling you about",
    ],
    "chelsea.png": ["Missing cat found safe after three weeks", "This cat walked 200 miles to get home"],
    "coffee.png": ["Coffee prices reach a ten-year high", "Is this the world's most expensive espresso?"],
    "motorcycle_left.png": ["Restored motorcycle goes to auction", "Barn find could fetch a record price"],
    "hubble_deep_field.jpg": ["Telescope's deepest view shows thousands of galaxies", "Last night's sky, no filter"],
    "coins.png": ["Ancient coins go on show at the city museum", "Treasure dug up in a back garden"],
}


@dataclass
class Story:
    captions: list[str]
    versions: list[tuple[bytes, int]]  # each file so far, and its generation
    first_outlet: str = AGENCY
    posts: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def post(self, rng: Random, time: datetime) -> tuple[bytes, Sighting]:
        """The next appearance: first the original file, then edited copies of earlier ones and plain shares."""
        number = next(self.posts)
        outlet = self.first_outlet if number == 1 else rng.choice(OUTLETS)
        caption = (
            self.captions[0] if number == 1 else rng.choice(self.captions[1:] + self.captions[: 2 * (outlet[0] != "@")])
        )
        data, generation = rng.choice([version for version in self.versions if version[1] < DEEPEST])
        if number > 1 and rng.random() < 0.7:
            data = repost(data, outlet, caption, rng)
            self.versions.append((data, generation + 1))
        page = f"https://{outlet.lstrip('@')}/{time:%Y/%m}/{rng.randrange(10**6)}"
        return data, Sighting(source=outlet, page_url=page, text=caption, published_at=time)


def load_stories(folder: Path | None) -> list[Story]:
    """A story for each of the first photos in a folder, or for each of scikit-image's, and one for a collage."""
    if folder:
        photos = {
            path: [f"New photo: {path.stem[:40]}", "You have to see this", "Taken this morning"]
            for path in find_files([folder])
        }
    elif (package := importlib.util.find_spec("skimage")) and package.origin:
        photos = {Path(package.origin).with_name("data") / name: captions for name, captions in SAMPLES.items()}
    else:
        raise PhylostreamError("the sample photos come with scikit-image; install it, or give --photos FOLDER")
    found = (Story(captions, [(data, 0)]) for path, captions in photos.items() if (data := _original(path)))
    if not (stories := list(itertools.islice(found, MAX_PHOTOS))):
        raise PhylostreamError(f"there are no photos in {folder}")
    return [*stories, *([_collage(*stories[1:3])] if len(stories) > 2 else [])]


def history(stories: list[Story], rng: Random) -> Iterator[tuple[bytes, Sighting]]:
    """The past day's posts. The first story is an old photo that has come back."""
    now = datetime.now(UTC)
    yield stories[0].post(rng, now - timedelta(days=1130))
    ages = [
        (PAST_HOURS * rng.betavariate(1.2, 3 if rank % 2 == 0 else 1.3), rank)
        for rank in range(len(stories))
        for _ in range(2 + 14 // (rank + 1))
    ]
    ages = [(hours if stories[rank].first_outlet == AGENCY else hours / 4, rank) for hours, rank in ages]
    for hours, rank in sorted(ages, reverse=True):
        yield stories[rank].post(rng, now - timedelta(hours=hours))


def news(stories: list[Story], rng: Random) -> Iterator[tuple[bytes, Sighting]]:
    """Posts without end, dated as they are asked for."""
    while True:
        yield rng.choices(stories, [1 / (rank + 1) for rank in range(len(stories))])[0].post(rng, datetime.now(UTC))


def _collage(*sources: Story) -> Story:
    """Two unrelated photos, passed off as one event."""
    sheet = Image.new("RGB", (len(sources) * (PANEL + GUTTER) - GUTTER, PANEL), "white")
    for place, source in enumerate(sources):
        panel = ImageOps.fit(Image.fromarray(decode(source.versions[0][0]).pixels), (PANEL, PANEL))
        sheet.paste(panel, (place * (PANEL + GUTTER), 0))
    captions = ["Both taken in the same place, one minute apart", "Nobody can explain these two photos"]
    return Story(captions, [(encode(sheet, quality=90), 0)], first_outlet="@viralpics.example")


def _original(path: Path) -> bytes | None:
    try:
        image = Image.fromarray(decode(read_file(path), longest=LONGEST).pixels)
    except RejectedError:
        return None
    image = shrunk(image, LONGEST)
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = AGENCY
    return encode(image, quality=95, exif=exif.tobytes()) if min(image.size) >= 64 else None
