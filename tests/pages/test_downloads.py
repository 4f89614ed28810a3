import asyncio

import pytest
from PIL import ImageDraw

from phylostream.fetching import Fetcher
from phylostream.pages.downloads import download_photos
from phylostream.pages.renditions import Photo, Rendition
from tests.photos import NAMES, encode, photo
from tests.website import Website


@pytest.fixture
def download():
    """Serve the files by name, and return the names of those kept. Each photo is a string of its renditions' names."""

    def run(files, photos):
        site.pages = {f"/{name}": data for name, data in files.items()}
        photos = [Photo(tuple(Rendition(f"{site.url}/{name}") for name in names)) for names in photos]
        return "".join(file.url[-1] for file in asyncio.run(download_photos(fetcher, photos)).files)

    fetcher = Fetcher(["127.0.0.1"])
    with Website() as site:
        yield run


@pytest.mark.parametrize("number", range(len(NAMES)))
def test_a_smaller_copy_is_dropped_but_a_retouched_one_is_kept(download, number):
    full = photo(number)
    small = full.resize((full.width * 2 // 5, full.height * 2 // 5))
    files = {"f": encode(full), "s": encode(small, quality=70)}
    shade = "black" if small.convert("L").getpixel((64, 64)) > 127 else "white"
    ImageDraw.Draw(small).rectangle((60, 60, 68, 68), shade)
    assert download(files | {"r": encode(small)}, ["s", "r", "f"]) == "fr"


def test_the_largest_rendition_that_can_be_had_is_taken(download):
    files = {"s": encode(photo(0).resize((100, 100))), "l": encode(photo(0)), "h": b"<html>Not found</html>"}
    assert download(files, ["xhsl"]) == "l"
