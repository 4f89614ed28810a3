import io
import re
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from phylostream.geometry import resizing
from phylostream.imaging.decoding import decode
from phylostream.imaging.thumbnails import thumbnail
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.decode.quantization import steps
from phylostream.phylogeny.describe.changes import describe
from phylostream.synthetic import editors, encoders, looks
from phylostream.synthetic.editors import shift
from tests.photos import encode
from tests.phylogeny import scenes

ROOT = scenes.first("coffee", 600)  # 600 × 400
PICTURE = scenes.pixels(ROOT)


def edits_of(image, affine=editors.SAME, root=ROOT, **options):
    """Through a lineage, so that the alignment is measured too."""
    child = scenes.copy(root, image, affine, **{"quality": 75} | options)
    placement = scenes.grown([root, child]).placements[child.id]
    assert placement.parent == root.id
    return placement.edits


def box(x, y, width, height, within=0, **labels):
    return pytest.approx({"x": x, "y": y, "width": width, "height": height, **labels}, abs=within)


def described(image, affine=editors.SAME, root=ROOT, **options):
    return describe(DecodedImage(root.data), DecodedImage(encode(image, **{"quality": 80} | options)), affine)


def test_a_plain_resave_reports_nothing_else():
    assert edits_of(PICTURE, quality=60) == {
        "scale": 1,
        "reencoded": {"format": "JPEG", "parent_format": "JPEG", "quality": 60},
        "summary": "saved again as JPEG at quality 60",
        "differences": "differs only in compression",
    }


def test_a_crop_a_halving_and_a_caption_are_measured_and_put_in_words():
    image = ImageOps.expand(PICTURE.crop((50, 60, 530, 370)).resize((240, 155)), (0, 0, 0, 30), "navy")
    ImageDraw.Draw(image).text((6, 160), "BREAKING NEWS", font=ImageFont.load_default(18))
    edits = edits_of(image, resizing((480, 310), (240, 155)) @ shift(-50, -60))
    assert re.fullmatch("cropped to 6[12]%, halved, caption added at the bottom", edits["summary"])
    assert edits["scale"] == pytest.approx(0.5, abs=0.002)
    assert edits["crop"] == box(50, 60, 480, 310, within=4)
    assert edits["added"] == [box(0, 155, 240, 30, within=2, kind="overlay")]


@pytest.mark.parametrize(
    ("edit", "expected", "words"),
    [(editors.mirror, {"mirror": True}, "mirrored"), (editors.turn, {"rotation": 90}, "turned a quarter left")],
)
def test_flips_and_turns_are_named(edit, expected, words):
    edits = edits_of(*edit(PICTURE, Random(0)), format="WEBP")
    assert edits.pop("reencoded")["format"] == "WEBP"
    assert edits.keys() == {"scale", "summary", "differences", "transform", *expected}
    assert edits.items() >= {"scale": 1, "summary": f"{words}, converted to WebP", **expected}.items()


def test_a_slight_rotation_is_in_degrees_anticlockwise():
    cos, sin = np.cos(np.radians(4)), np.sin(np.radians(4))
    affine = shift(299.5, 199.5) @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] @ shift(-299.5, -199.5)
    edits = edits_of(PICTURE.rotate(4, Image.Resampling.BICUBIC), affine)
    assert edits["rotation"] == pytest.approx(4, abs=0.1)
    assert edits["summary"] == "rotated 4° left"


def test_a_stretch_is_told_from_a_resize():
    edits = edits_of(PICTURE.resize((540, 400)), resizing(ROOT.size, (540, 400)))
    assert edits["stretch"] == pytest.approx(0.9, abs=0.003)


@pytest.mark.parametrize(
    ("enhancer", "factor", "key", "measure", "words"),
    [
        (ImageEnhance.Brightness, 0.8, "tone", "brightness", "darkened"),
        (ImageEnhance.Contrast, 0.8, "tone", "contrast", "contrast lowered"),
        (ImageEnhance.Color, 0.6, "colour", "saturation", "colours faded"),
        (ImageEnhance.Color, 0, "colour", "saturation", "made black and white"),
    ],
)
def test_tone_and_colour_are_measured(enhancer, factor, key, measure, words):
    edits = edits_of(enhancer(PICTURE).enhance(factor))
    assert edits[key][measure] == pytest.approx(factor, abs=0.03)
    assert edits["summary"] == words


def test_a_pasted_patch_and_a_logo_each_get_a_box():
    image = PICTURE.copy()
    image.paste(scenes.pixels(scenes.first("ihc")).crop((0, 0, 90, 70)), (460, 290))
    ImageDraw.Draw(image).text((30, 20), "WIRE", font=ImageFont.load_default(28), stroke_width=1, stroke_fill="black")
    edits = edits_of(image)
    patch, logo = edits["altered"]
    assert patch.pop("kind") in ("content", "picture")
    assert patch == box(460, 290, 90, 70, within=7, marked="child")
    assert logo == box(30, 27, 70, 22, within=9, kind="overlay", marked="child")
    assert edits["summary"].endswith("at the bottom right, text or graphics added at the top left")


def test_a_frame_is_boxed_on_every_side():
    edits = edits_of(ImageOps.expand(PICTURE, (20, 60, 20, 40), "white"), shift(20, 60))
    strips = (0, 0, 640, 60), (0, 460, 640, 40), (0, 60, 20, 400), (620, 60, 20, 400)
    assert edits["added"] == [box(*each, kind="frame") for each in strips]
    assert edits["summary"] == "frame added"


SHARP = {name: scenes.first(name, 640) for name in ("rocket", "astronaut", "hubble", "motor")}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(list(SHARP)), st.integers(0, 10**6))
def test_edits_of_the_whole_picture_are_never_boxed_as_alterations(name, seed):
    root, rng = SHARP[name], Random(seed)
    cropped, cropping = editors.crop(scenes.pixels(root), rng)
    image, scaling = editors.resize(editors.enhance(cropped, rng)[0], rng)
    image = image.filter(ImageFilter.UnsharpMask(1, rng.choice([0, 60])))
    edits = describe(
        DecodedImage(root.data), DecodedImage(encode(image, quality=rng.randint(60, 95))), scaling @ cropping
    )
    assert not edits.keys() & {"altered", "added"}
    kept = box(-cropping[0, 2], -cropping[1, 2], *cropped.size, within=4)
    assert edits.get("crop", {"x": 0, "y": 0, "width": root.size[0], "height": root.size[1]}) == kept


@pytest.mark.parametrize("look", [looks.film, looks.shade, looks.punch, looks.wash], ids=lambda look: look.__name__)
@pytest.mark.parametrize("name", ["rocket", "astronaut"])
def test_a_filter_is_not_an_alteration_and_does_not_hide_one(look, name):
    root = SHARP[name]
    image, _ = look(scenes.pixels(root), Random(1))
    assert not described(image, root=root).keys() & {"altered", "added"}
    ImageDraw.Draw(image).ellipse((200, 100, 330, 220), outline="lime", width=6)
    assert described(image, root=root)["altered"] == [
        box(200, 100, 130, 120, within=11, kind="overlay", marked="child")
    ]


@pytest.mark.parametrize(
    "hide",
    [lambda face: face.reduce(10).resize(face.size, 0), lambda face: face.filter(ImageFilter.GaussianBlur(6))],
    ids=["pixelated", "blurred"],
)
def test_a_hidden_face_is_found_from_either_side(hide):
    root = SHARP["astronaut"]
    image = scenes.pixels(root)
    image.paste(hide(image.crop((180, 80, 270, 170))), (180, 80))
    edits = described(image, root=root)
    assert edits["altered"] == [box(180, 80, 90, 90, within=8, kind="hidden", marked="child")]
    assert edits["summary"] == "detail hidden at the top"
    backwards = described(scenes.pixels(root), root=scenes.copy(root, image, quality=90))
    assert backwards["differences"] == "shows what the other hides at the top"


def test_small_print_is_found_in_a_large_photo():
    root = scenes.copy(None, PICTURE.resize((2000, 1333), Image.Resampling.LANCZOS), quality=92)
    image = scenes.pixels(root)
    ImageDraw.Draw(image).text((1850, 1310), "photo: a wire", "white", ImageFont.load_default(12))
    assert described(image, root=root)["altered"] == [
        box(1850, 1310, 72, 14, within=20, kind="overlay", marked="child")
    ]


def test_more_of_the_scene_is_no_caption_and_a_tilts_corners_are_no_frame():
    cropped = scenes.copy(ROOT, PICTURE.crop((0, 0, 600, 330)), quality=90)
    assert described(PICTURE, root=cropped)["summary"] == "shows more at the bottom"
    tilted = PICTURE.rotate(10, Image.Resampling.BICUBIC, expand=True)
    cos, sin = np.cos(np.radians(10)), np.sin(np.radians(10))
    middle = shift((tilted.width - 1) / 2, (tilted.height - 1) / 2)
    affine = middle @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] @ shift(-299.5, -199.5)
    assert described(tilted, affine)["summary"] == "rotated 10° left"


@pytest.mark.parametrize("space", [encoders.ADOBE_RGB, encoders.PRO_PHOTO], ids=["Adobe RGB", "ProPhoto"])
def test_neither_converting_nor_stripping_a_colour_profile_is_an_edit(space):
    profile = encoders.colour_profile(*space)
    stored = ImageCms.profileToProfile(PICTURE, ImageCms.createProfile("sRGB"), io.BytesIO(profile))
    master = scenes.copy(None, stored, quality=95, icc_profile=profile)
    for image in (PICTURE, scenes.pixels(master)):
        assert described(image, root=master)["summary"] == "saved again as JPEG at quality 80"
    shown = decode(thumbnail(master.data, 600)).pixels
    assert np.abs(shown - np.asarray(PICTURE, int)).mean() < np.abs(shown - np.asarray(stored, int)).mean() / 2


def test_a_negative_is_named_and_what_cannot_be_lined_up_gets_no_boxes():
    assert edits_of(ImageOps.invert(PICTURE))["summary"] == "made negative"
    edits = described(PICTURE, shift(9, 7) @ np.diag([0.93, 1.05, 1]))
    assert edits["unaligned"] and "altered" not in edits


def test_a_webps_header_says_how_coarse_it_is():
    files = [encode(PICTURE, "WEBP", quality=quality) for quality in (30, 60, 80, 95)]
    found = [steps(decode(data), data)[1][0] for data in files]
    assert found == sorted(set(found), reverse=True)
    lossless = encode(PICTURE.resize((60, 40)), "WEBP", lossless=True)
    assert steps(decode(lossless), lossless)[0] == "lossless"
