from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from phylostream.analysis import analyze
from phylostream.detection.grouping import Grouping
from phylostream.detection.index_entries import Entries
from phylostream.exports.table import render_csv
from phylostream.features.extraction import extract
from phylostream_services.cli.link_display import composite_lines
from tests.drawings import side_by_side, with_bar, with_inset
from tests.photos import encode, photo

COFFEE, ASTRONAUT = photo("coffee"), photo("astronaut")


def spliced(host, donor):
    """The donor's face, cut out as an oval, shrunk and turned."""
    part, made = donor.crop((130, 30, 330, 250)).resize((150, 165)).rotate(12), host.copy()
    outline = Image.new("L", part.size)
    ImageDraw.Draw(outline).ellipse((5, 5, 145, 160), 255)
    made.paste(part, (400, 200), outline)
    return made


def described(images):
    return {name: extract(encode(image)) for name, image in images.items()}


def grouped(features, order=None):
    grouping = Grouping()
    for name in order or features:
        grouping.add(name, features[name])
    return grouping


def links(grouping, names):
    return {(name, donation.donor_id) for name in names for donation in grouping.donors(name)}


@pytest.mark.parametrize("compose", [side_by_side, with_inset, spliced])
def test_a_composite_and_its_repost_name_their_donors_in_any_order(compose):
    made = compose(COFFEE, ASTRONAUT)
    features = described({"coffee": COFFEE, "astronaut": ASTRONAUT, "made": made, "repost": ImageOps.scale(made, 0.8)})
    donors = ["astronaut", "coffee"] if compose is side_by_side else ["astronaut"]
    for order in list(permutations(features))[::2]:
        grouping = grouped(features, order)
        assert links(grouping, features) == {(name, donor) for name in ("made", "repost") for donor in donors}, order
        assert len(grouping.groups) == len(donors) + 1, order


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(0, 380), st.integers(0, 200), st.integers(150, 200))
def test_an_inset_is_outlined_in_both_images(left, top, side):
    made = COFFEE.copy()
    made.paste(ASTRONAUT.resize((side, side)), (left, top))
    [donation] = grouped(described({"coffee": COFFEE, "astronaut": ASTRONAUT, "made": made})).donors("made")
    assert np.abs(donation.box - [[left, top], [left + side, top + side]]).max() < 0.15 * side
    assert np.abs(donation.donor_box - [[0, 0], [512, 512]]).max() < 0.15 * 512


def test_a_crop_that_leaves_the_part_out_has_no_donor():
    made = with_inset(COFFEE, ASTRONAUT)
    features = described({"made": made, "astronaut": ASTRONAUT, "crop": made.crop((0, 0, 320, 400))})
    assert links(grouped(features), features) == {("made", "astronaut")}


def test_a_source_that_comes_last_finds_all_its_memes_and_they_do_not_name_each_other():
    memes = {str(number): side_by_side(ASTRONAUT, photo(number)) for number in range(1, 8)}
    features = described(memes | {"astronaut": ASTRONAUT})
    assert links(grouped(features), features) == {(name, "astronaut") for name in memes}


def test_the_same_caption_or_badge_is_nobodys_donor():
    badged = {str(number): with_inset(ImageOps.fit(photo(number), (600, 400)), ASTRONAUT) for number in (1, 2, 3)}
    features = described({name: with_bar(image, "navy") for name, image in badged.items()})
    assert links(grouped(features), features) == set()


def test_analyze_reports_both_ends(tmp_path):
    for name, image in {"a": COFFEE, "b": side_by_side(COFFEE, ASTRONAUT)}.items():
        (tmp_path / name).write_bytes(encode(image))
    analysis = analyze(tmp_path)
    source, collage = (group.images[0] for group in analysis.groups)
    assert [use.image_id for use in analysis.groups[0].used_in] == [collage.id]
    assert render_csv(analysis.groups).decode().rstrip().endswith(f'"{source.id}",""')
    assert [line.split()[0] for line in composite_lines(analysis)] == [str(tmp_path / name) for name in "ba"]


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 5), st.booleans(), st.integers(0, 3))
def test_entries_are_read_as_they_were_written(codes, has_footprint, spots):
    written = Entries(b"c" * 27 * codes, b"f" * 340 * has_footprint, np.arange(4.0 * spots).reshape(-1, 2, 2))
    read = Entries.from_bytes(written.to_bytes())
    assert (read.codes, read.footprint, read.spots.tolist()) == (
        written.codes,
        written.footprint,
        written.spots.tolist(),
    )


@pytest.mark.parametrize("gutter", [0, 8])
def test_a_crop_from_within_a_panel_is_no_copy_of_the_collage(gutter):
    collage = side_by_side(COFFEE, ASTRONAUT, gutter)
    features = described({"collage": collage, "crop": ASTRONAUT.crop((80, 30, 400, 350)), "whole": ASTRONAUT})
    for order in permutations(features):
        grouping = grouped(features, order)
        assert grouping.group_of("crop") == grouping.group_of("whole") != grouping.group_of("collage"), order
        assert len(grouping.donors("collage")) == 1, order
