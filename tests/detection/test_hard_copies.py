import random

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from phylostream.detection.grouping import Grouping
from phylostream.detection.search.index import Index
from phylostream.features.extraction import extract
from tests.drawings import page, with_inset
from tests.photos import encode, photo


def count_groups(*files):
    grouping = Grouping()
    for number, data in enumerate(files):
        grouping.add(str(number), extract(data))
    return len(grouping.groups)


def on_a_screen(image):
    """Tilted, in a bezel, with the stripes of a camera's moiré."""
    framed = np.asarray(ImageOps.expand(image, 20), np.float32)
    height, width = framed.shape[:2]
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    tilt = cv2.getPerspectiveTransform(corners, corners + np.float32([[30, 10], [-20, 45], [-25, -50], [25, -8]]))
    shot = cv2.warpPerspective(framed, tilt, (width, height), borderValue=(110, 95, 80))
    return Image.fromarray((shot * (0.95 + 0.04 * np.sin(np.arange(width) / 1.3))[:, None]).astype(np.uint8))


def noisy(image):
    noise = np.random.default_rng(0).normal(0, 45, (image.height, image.width, 3))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def tiled(image, word, turn):
    layer = Image.new("L", (1000, 1000))
    for top in range(0, 1000, 80):
        ImageDraw.Draw(layer).text((-top % 90, top), f"{word}     " * 6, 110, font_size=30)
    return Image.composite(
        Image.new("RGB", image.size, "white"),
        image,
        layer.rotate(turn).crop((200, 200, 200 + image.width, 200 + image.height)),
    )


EDITS = {
    "photo of a screen": on_a_screen,
    "negative": ImageOps.invert,
    "noise": noisy,
    "squeezed and noisy": lambda image: noisy(image.resize((image.width, image.height // 2))),
    "heavy blur": lambda image: image.filter(ImageFilter.GaussianBlur(4)),
    "blend": lambda image: Image.blend(image, photo("motorcycle").resize(image.size), 0.35),
    "sticker": lambda image: with_inset(with_inset(image, photo("rocket")).rotate(180), photo("coins")).rotate(180),
}


@pytest.mark.parametrize("kind", EDITS)
@pytest.mark.parametrize("name", ["astronaut", "coffee"])
def test_a_worn_copy_is_found(kind, name):
    assert count_groups(encode(photo(name)), encode(EDITS[kind](photo(name)))) == 1


def test_two_different_tiled_watermarks_hide_nothing():
    assert count_groups(encode(tiled(photo(0), "PICTURES", 25)), encode(tiled(photo(0), "archive", -20))) == 1


@pytest.mark.parametrize("backdrop", ["black", "teal"])
def test_transparency_may_be_flattened_on_any_colour(backdrop):
    art, rng = Image.new("RGBA", (480, 480)), random.Random(1)
    for sides in range(3, 13):
        place, colour = (
            (rng.randint(120, 360), rng.randint(120, 360), rng.randint(30, 80)),
            rng.choices(range(90, 256), k=3),
        )
        ImageDraw.Draw(art).regular_polygon(place, sides % 5 + 3, sides * 17, tuple(colour), "black", 3)
    flattened = Image.alpha_composite(Image.new("RGBA", art.size, backdrop), art).convert("RGB")
    assert count_groups(encode(art, "PNG"), encode(flattened)) == 1


def receipt(total):
    sheet = Image.new("RGB", (600, 800), "white")
    sheet.paste(page((560, 420), 4, font_size=18), (20, 60))
    ImageDraw.Draw(sheet).text((330, 560), f"TOTAL {total}", "black", ImageFont.load_default(22))
    return sheet


def chart(colours):
    sheet = Image.new("RGB", (700, 500), "white")
    sheet.paste(page((660, 70), 2, font_size=20), (20, 10))
    for number, colour in enumerate(colours):
        place = (110 + 120 * (number % 5), 190 + 170 * (number // 5), 55)
        ImageDraw.Draw(sheet).regular_polygon(place, 3 + number % 4, number * 23, colour, "black", 2)
    return sheet


RED, BLUE = (215, 60, 55), (50, 110, 210)
DOCUMENTS = {
    "one digit": (receipt("760.00"), receipt("740.00")),
    "a digit more": (receipt("76"), receipt("7600")),
    "colours": (chart([RED, BLUE] * 5), chart([RED, BLUE] * 4 + [BLUE, BLUE])),
}


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_documents_that_differ_stay_apart_and_keep_their_reposts(kind):
    reposts = [encode(ImageOps.scale(each, 0.75), quality=75) for each in DOCUMENTS[kind]]
    assert count_groups(*(encode(each, "PNG") for each in DOCUMENTS[kind]), *reposts) == 2
    assert count_groups(*reposts) == 2


def test_a_ring_drawn_on_a_page_leaves_it_the_same_page():
    ringed = receipt("760.00")
    ImageDraw.Draw(ringed).ellipse((100, 200, 520, 380), outline="red", width=6)
    assert count_groups(encode(receipt("760.00"), "PNG"), encode(ringed)) == 1


def test_an_apps_advert_welds_no_posts():
    app = Image.new("RGB", (1200, 740), "white")
    app.paste(page((220, 600), 1, font_size=18), (20, 60))
    app.paste(ImageOps.fit(photo("ihc"), (250, 170)), (900, 80))
    posts = [app.copy() for _ in range(4)]
    for number, post in enumerate(posts):
        post.paste(ImageOps.pad(photo(number), (520, 290)), (300, 400))
    assert count_groups(*map(encode, posts)) == 4
    assert count_groups(encode(app.crop((0, 0, 1200, 380))), *map(encode, posts)) >= 4  # a crop may join one


def test_the_newest_image_is_found_behind_thousands_in_the_same_cells():
    index, features = Index(), extract(encode(photo(0)))
    codes = np.frombuffer(features.entries, np.uint8).reshape(-1, 27)[:4]
    older = np.tile(codes, (3100, 1))
    older[:, 3:] = 0
    index.put("older", "older", older.tobytes())
    index.put("newest", "newest", codes.tobytes())
    descriptors = features.keypoints["descriptor"][:4]
    assert [hits[0].image_id for hits in index.probe(descriptors)] == ["newest"] * 4
    assert {index.owner(slot) for slot in index.sweep(descriptors, deep=False)[1][:, 0]} == {("newest", "newest")}
