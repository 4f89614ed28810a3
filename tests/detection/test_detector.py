import functools
from itertools import permutations

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageChops, ImageEnhance, ImageFilter, ImageOps
from skimage import data as samples

from phylostream.detection.grouping import Grouping
from phylostream.detection.index_entries import Entries
from phylostream.detection.indexing import MAX_INDEXED, reissued
from phylostream.detection.relations import Copy, relate
from phylostream.detection.verification.view import View
from phylostream.features.extraction import extract
from phylostream.geometry import corners, transform
from tests.drawings import (
    page,
    screenshot,
    side_by_side,
    with_banner,
    with_bar,
    with_caption,
    with_inset,
    with_watermark,
)
from tests.photos import NAMES, encode, photo

APP = page((720, 1400), seed=1)
QUOTATION = page((600, 400), seed=2, font_size=30, paper="black", ink="white")


def described(image, **options):
    return extract(encode(image, **options))


def groups_of(features, order=None):
    grouping = Grouping()
    for name in order or features:
        grouping.add(name, features[name])
    return sorted(sorted(member.image_id for member in members) for members in grouping.groups.values())


@functools.cache
def library(**options):
    grouping = Grouping(**options)
    for number in range(len(NAMES)):
        grouping.add(str(number), described(photo(number)))
    return grouping.detector


HARD_COPIES = {
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(35, Image.Resampling.BICUBIC, expand=True),
    "half cropped": lambda image: image.crop((image.width // 4, 0, image.width * 3 // 4, image.height)),
    "letterboxed": lambda image: ImageOps.expand(image, (0, image.height // 2)),
    "thumbnail": lambda image: ImageOps.contain(image, (120, 120)),
    "screenshot": lambda image: screenshot(image, APP),
    "filtered": lambda image: ImageOps.colorize(ImageOps.equalize(image.convert("L")), "#201000", "#ffe8c0"),
    "dark": lambda image: ImageEnhance.Brightness(image).enhance(0.15),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(2.5)),
    "watermarked": with_watermark,
    "captioned": with_caption,
    "retouched": lambda image: with_inset(image, page((300, 300), 2).rotate(30)),
}


@pytest.mark.parametrize("kind", HARD_COPIES)
def test_hard_copies_are_found(kind):
    found = [library().decide(described(HARD_COPIES[kind](photo(number)))).group_id for number in range(3)]
    assert found == ["0", "1", "2"]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2), st.integers(0, 90), st.integers(0, 70), st.floats(0.5, 1.5), st.booleans())
def test_a_copy_is_registered_to_within_a_pixel(number, left, top, scale, mirrored):
    original = photo(number)
    copy = ImageOps.scale(original.crop((left, top, original.width, original.height)), scale)
    expected = corners((original.width - left, original.height - top)) + np.array([left, top])
    decision = library().decide(described(ImageOps.mirror(copy) if mirrored else copy))
    placed = transform(decision.to_frame, corners(copy.size))
    assert np.abs(placed - expected[[1, 0, 3, 2] if mirrored else [0, 1, 2, 3]]).max() < 1


def smooth(number):
    return ImageOps.fit(photo(number), (600, 400)).filter(ImageFilter.GaussianBlur(12))


def haze(number):
    return ImageOps.autocontrast(smooth(number).convert("L")).point(lambda level: 130 + level // 8).convert("RGB")


LOOK_ALIKES = {
    "banner": lambda number: with_banner(photo(number)),
    "app frame": lambda number: screenshot(photo(number), APP),
    "app frame round smooth photos": lambda number: screenshot(photo(number).filter(ImageFilter.BoxBlur(25)), APP),
    "app frame round blurs of one tone": lambda number: screenshot(haze(number), APP),
    "caption": lambda number: with_caption(ImageOps.fit(photo(number), (600, 400))),
    "watermark over smooth photos": lambda number: with_watermark(smooth(number)),
    "quotation over smooth photos": lambda number: ImageChops.lighter(smooth(number), QUOTATION),
    "logo": lambda number: with_inset(ImageOps.fit(photo(number), (600, 400)), photo("gravel")),
    "text": lambda number: page((600, 800), number, font_size=16),
    "flat": lambda number: Image.new("RGB", (400, 300), (40 * number, 80, 160)),
}


@pytest.mark.parametrize("kind", LOOK_ALIKES)
def test_look_alikes_stay_apart(kind):
    assert len(groups_of({str(number): described(LOOK_ALIKES[kind](number)) for number in range(6)})) == 6


def test_another_shot_of_a_scene_stays_apart():
    left, right, _ = samples.stereo_motorcycle()
    assert len(groups_of({"left": described(Image.fromarray(left)), "right": described(Image.fromarray(right))})) == 2


def test_a_shot_from_nearly_the_same_spot_stays_apart():
    pixels = np.asarray(photo("astronaut").convert("L"))
    y, x = np.mgrid[:512, :512].astype(np.float32)
    nearer = (x // 100 + y // 100) % 2 == 0
    moved = cv2.remap(pixels, x + 2 * nearer.astype(np.float32), y, cv2.INTER_CUBIC)
    assert len(groups_of({"a": described(Image.fromarray(pixels)), "b": described(Image.fromarray(moved))})) == 2


def test_the_same_strip_at_opposite_edges_joins_nothing():
    strip, top, bottom = photo(0).crop((0, 80, 512, 170)), photo(5), photo("gravel")
    top.paste(strip, (0, 0))
    bottom.paste(strip, (0, 512 - 90))
    assert not isinstance(relate(View(described(top)), View(described(bottom))), Copy)


def test_a_page_of_text_is_still_joined_by_its_own_copy():
    text = page((600, 800), 3)
    assert groups_of({"a": described(text), "b": described(ImageOps.scale(text, 0.7))}) == [["a", "b"]]


@pytest.mark.parametrize("compose", [side_by_side, functools.partial(side_by_side, gutter=8), with_inset])
def test_a_collage_never_unites_its_sources(compose):
    first, second = photo("coffee"), photo("astronaut")
    collage = compose(first, second)
    images = {"first": first, "second": second, "collage": collage, "repost": ImageOps.scale(collage, 0.8)}
    features = {name: described(image) for name, image in images.items()}
    for order in permutations(features):
        groups = groups_of(features, order)
        assert len(groups) == (2 if compose is with_inset else 3), order
        assert not any({"first", "second"} <= set(group) for group in groups), order


@pytest.mark.parametrize("compose", [side_by_side, with_inset])
def test_a_collage_that_spreads_with_captions_first_still_unites_nothing(compose):
    first, second = photo("coffee"), photo("astronaut")
    collage = compose(first, second)
    reposts = [collage, with_bar(collage, "crimson"), with_bar(collage, "white"), ImageOps.expand(collage, 60, "red")]
    spread = {f"collage {number}": described(image) for number, image in enumerate(reposts)}
    for sources in permutations({"first": described(first), "second": described(second)}.items()):
        expected = [[*spread, "first"], ["second"]] if compose is with_inset else [[*spread], ["first"], ["second"]]
        assert groups_of(spread | dict(sources)) == expected


def test_a_captioned_photo_unites_its_captioned_halves():
    whole = photo("chelsea")
    images = {"left": whole.crop((0, 0, 220, 300)), "right": whole.crop((230, 0, 451, 300)), "whole": whole}
    assert len(groups_of({name: described(with_bar(image, "crimson")) for name, image in images.items()})) == 1


@pytest.mark.parametrize("name", ["chelsea", "astronaut", "coffee"])
def test_a_frame_round_one_part_of_a_photo_does_not_keep_another_part_out(name):
    whole = ImageOps.fit(photo(name), (600, 400))
    left, right = whole.crop((0, 0, 290, 400)), whole.crop((310, 0, 600, 400))
    images = {"whole": whole, "framed left": ImageOps.expand(left, 70, "crimson"), "right": right}
    features = {name: described(image) for name, image in images.items()}
    for order in permutations(features):
        assert len(groups_of(features, order)) == 1, order


def test_a_crop_that_was_kept_apart_draws_no_whole_copies_after_it():
    whole = side_by_side(photo("coffee"), photo("astronaut"))
    width, height = whole.size
    left, right = whole.crop((0, 0, width // 2, height)), whole.crop((width // 2, 0, width, height))
    first = {"thumbnail": ImageOps.scale(whole, 0.14), "left": ImageOps.scale(left, 0.14), "right": right}
    copies = {f"copy {quality}": described(whole, quality=quality) for quality in (60, 75, 90)}
    assert ["right"] in groups_of({name: described(image) for name, image in first.items()} | copies)


def test_a_photo_unites_its_two_halves_in_any_order():
    whole = photo("chelsea")
    images = {"whole": whole, "left": whole.crop((0, 0, 220, 300)), "right": whole.crop((230, 0, 451, 300))}
    features = {name: described(image) for name, image in images.items()}
    for order in permutations(features):
        assert groups_of(features, order) == [["left", "right", "whole"]], order


def test_groups_that_were_ruled_apart_do_not_merge(monkeypatch):
    monkeypatch.setattr(Grouping, "kept_apart", lambda *_: True)
    whole = photo("chelsea")
    images = {"left": whole.crop((0, 0, 220, 300)), "right": whole.crop((230, 0, 451, 300)), "whole": whole}
    assert len(groups_of({name: described(image) for name, image in images.items()})) == 2


def test_many_copies_neither_fill_the_index_nor_hide_another_picture():
    grouping = Grouping()
    grouping.add("other", described(photo(1)))
    for number in range(60):
        grouping.add(str(number), described(photo(2).crop((number, 0, 451, 300 - number)), quality=95 - number))
    assert sorted(map(len, grouping.groups.values())) == [1, 60]
    assert len(grouping.detector) <= 1 + MAX_INDEXED
    assert grouping.detector.decide(described(ImageOps.mirror(photo(1)))).group_id == "other"


def test_a_removed_image_is_no_longer_found():
    grouping, features = Grouping(), described(photo(0))
    grouping.add("gone", features)
    grouping.detector.follow("gone", None)
    assert (len(grouping.detector), grouping.detector.decide(features).group_id) == (0, None)


def test_both_answers_stop_early_and_the_threshold_trades_probes_for_certainty():
    copy, stranger = described(ImageOps.scale(photo(0), 0.7)), described(Image.fromarray(samples.brick()))
    found = library().decide(copy)
    assert found.probes <= 8
    assert found.posterior > 0.99
    hasty, careful = (library(threshold=threshold).decide(stranger) for threshold in (0.9, 0.995))
    assert (hasty.group_id, careful.group_id) == (None, None)
    assert hasty.probes < careful.probes < 48
    assert 0.9 < hasty.posterior < careful.posterior


def test_a_group_can_be_passed_over():
    copy = described(ImageOps.scale(photo(0), 0.7))
    assert [library().decide(copy, apart_from=group_id).group_id for group_id in "01"] == [None, "0"]


def test_new_entries_replace_an_indexed_image():
    grouping, before, after = Grouping(), described(photo(0)), described(photo(1))
    grouping.add("image", before)
    assert grouping.detector.decide(before).group_id == "image"
    grouping.features = lambda image_id: after
    grouping.detector.follow("image", "image", reissued(before.entries, after))
    assert [grouping.detector.decide(each).group_id for each in (before, after)] == [None, "image"]


def test_reissued_entries_keep_their_footprint():
    grouping, recomputed = Grouping(), described(photo(1))
    grouping.add("whole", described(photo(0)))
    entries = grouping.add("crop", described(photo(0).crop((0, 0, 300, 400)))).entries
    footprint = Entries.from_bytes(entries).footprint
    assert footprint
    assert reissued(entries, recomputed) == footprint + recomputed.entries
