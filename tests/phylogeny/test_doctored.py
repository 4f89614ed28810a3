"""Families as a fact-checker meets them: saved by one platform, so that siblings differ only in their marks."""

from dataclasses import replace
from random import Random

import pytest
from PIL import Image, ImageDraw, ImageFont

from phylostream.messages import SURE
from phylostream.phylogeny.appraisal import appraise
from phylostream.phylogeny.narration import UNSEEN, sentence, shown_parents
from phylostream.phylogeny.solve.windows import WINDOW
from phylostream.synthetic import artwork, editors, looks, mounts
from phylostream.synthetic.lettering import words
from tests.photos import photo
from tests.phylogeny import scenes

TEMPLATE = scenes.first("chelsea", 400, quality=80)


def lettered(parent, text, y=8):
    image = scenes.pixels(parent)
    ImageDraw.Draw(image).text((20, y), text, "white", ImageFont.load_default(26), stroke_width=2, stroke_fill="black")
    return scenes.copy(parent, image, quality=80)


def forged(parent):
    image, mask = scenes.pixels(parent), Image.new("L", (90, 90))
    ImageDraw.Draw(mask).ellipse((2, 2, 87, 87), 255)
    image.paste(photo("astronaut").crop((180, 70, 270, 160)), (290, 120), mask)
    return scenes.copy(parent, image, quality=80)


def memes(count):
    rng = Random(0)
    return [lettered(TEMPLATE, words(3, rng, capitals=True), rng.choice([8, 225])) for _ in range(count)]


@pytest.mark.parametrize("place", [0, None], ids=["first", "last"])
def test_memes_hang_from_their_template_whenever_it_arrives(place):
    copies = memes(2 * WINDOW)
    copies.insert(len(copies) if place is None else place, TEMPLATE)
    found = list(scenes.parents(scenes.grown(copies).placements).values())
    assert found.count(TEMPLATE.id) > 0.9 * len(copies)


def test_memes_without_their_template_are_cousins_and_nobody_is_said_to_have_done_anything():
    placements = scenes.grown(memes(6)).placements
    assert set(shown_parents(placements).values()) == {UNSEEN}
    assert max(placed.confidence for placed in placements.values()) < 0.5
    assert not any("added" in (sentence(placed) or "") for placed in placements.values())
    root = next(image for image, placed in placements.items() if placed.parent is None)
    under = shown_parents(placements | {root: replace(placements[root], confidence=1.0)})
    assert under == dict.fromkeys(placements, root) | {root: None}, "unless a person says that one is the root"


def test_a_forgery_and_the_copies_that_still_show_it_are_doctored():
    fake = forged(TEMPLATE)
    smaller = scenes.copy(fake, *editors.resize(scenes.pixels(fake), Random(3)), quality=75)
    innocent = scenes.copy(fake, scenes.pixels(fake).crop((3, 0, 280, 260)), editors.shift(-3, 0), quality=75)
    copies = [fake, smaller, lettered(fake, "SHOCK"), innocent, lettered(TEMPLATE, "A CAT"), TEMPLATE]
    lineage = scenes.grown(copies)
    assert lineage.placements[fake.id].parent == TEMPLATE.id
    appraisal = appraise(lineage.placements)
    assert appraisal.cleanest == TEMPLATE.id
    assert appraisal.doctored.keys() == {each.id for each in copies[:3]}
    for where in (*appraisal.doctored[smaller.id], *lineage.edits_between(TEMPLATE.id, smaller.id)["altered"]):
        assert where["kind"] == "content"
        assert (where["x"] + where["width"] / 2) / smaller.size[0] == pytest.approx(335 / 400, abs=0.02)


def test_a_forgery_at_the_top_of_a_doubtful_tree_is_not_the_cleanest():
    fake, honest = forged(TEMPLATE), lettered(TEMPLATE, "A CAT")
    lineage = scenes.grown([fake, honest])
    root = replace(lineage.placements[fake.id], parent=None, confidence=0.1, edits=None)
    appraisal = appraise(
        {fake.id: root, honest.id: replace(root, parent=fake.id, edits=lineage.edits_between(fake.id, honest.id))}
    )
    assert (appraisal.cleanest, list(appraisal.doctored)) == (honest.id, [fake.id])


def test_edits_that_an_earlier_release_stored_accuse_nobody():
    placements = dict(scenes.grown([TEMPLATE, fake := forged(TEMPLATE)]).placements)
    edits = {"scale": 1.0, "altered": [{"x": 1, "y": 1, "width": 9, "height": 9}], "summary": "altered at the top left"}
    placements[fake.id] = replace(placements[fake.id], edits=edits, no_ancestor_held=None)
    assert appraise(placements).doctored == {}
    assert sentence(placements[fake.id]) == edits["summary"]


@pytest.mark.parametrize("seed", range(4))
def test_a_drawing_is_the_parent_of_its_jpeg_and_a_night_shot_of_its_brightened_copy(seed):
    rng = Random(seed)
    drawing = scenes.copy(None, artwork.drawing(photo("coffee"), rng), format="PNG")
    repost = scenes.copy(drawing, *editors.resize(scenes.pixels(drawing), rng), quality=75)
    night = scenes.copy(None, looks.darken(photo(seed).resize((400, 300)), rng)[0], quality=90)
    lifted = scenes.copy(night, *looks.expose(scenes.pixels(night), rng), quality=85)
    for copies in ([repost, drawing], [lifted, night]):
        assert scenes.parents(scenes.grown(copies).placements) == scenes.truth(copies)


def test_an_edge_that_cannot_be_aligned_is_never_sure():
    image, affine = mounts.rephotograph(scenes.pixels(TEMPLATE), Random(0))
    askew = scenes.copy(TEMPLATE, image.rotate(25), affine, quality=80)
    assert all(placed.confidence < SURE for placed in scenes.grown([TEMPLATE, askew]).placements.values())
