import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

from phylostream.features.extraction import Features, extract
from phylostream.features.keypoints import find_keypoints
from tests.drawings import page, screenshot
from tests.photos import encode, photo


def test_a_blob_is_found_where_it_was_drawn_and_at_its_size():
    y, x = np.mgrid[:300, :320]
    luma = 60 + 150 * np.exp(-((x - 140.4) ** 2 + (y - 171.7) ** 2) / (2 * 6.0**2))
    keypoints = find_keypoints(luma.astype(np.uint8))
    assert abs(keypoints.positions[0] - (140.4 + 171.7j)) < 0.3
    assert abs(keypoints.axes[0]) == pytest.approx(6, rel=0.2)


@pytest.mark.parametrize("edit", [ImageOps.mirror, lambda image: image.rotate(90, expand=True)])
def test_descriptors_survive_a_mirror_and_a_turn(edit):
    ours, theirs = (
        extract(encode(image)).keypoints["descriptor"].astype(float) for image in (photo(0), edit(photo(0)))
    )
    nearest = np.linalg.norm(ours[:64, None] - theirs, axis=2).min(axis=1)
    assert np.median(nearest) < 0.2 * np.linalg.norm(ours, axis=1).mean()


def test_the_best_keypoints_of_a_screenshot_are_on_its_photo():
    features = extract(encode(screenshot(photo("chelsea"), page((720, 1400), seed=1))))
    heights = features.keypoints["position"][:24].imag / len(features.luma()) * 1400
    assert ((heights > 380) & (heights < 905)).mean() > 0.8


def test_a_dark_photo_has_keypoints_and_a_flat_colour_has_none():
    assert len(extract(encode(ImageEnhance.Brightness(photo(1)).enhance(0.08))).keypoints) > 100
    flat = extract(encode(Image.new("RGB", (640, 360), "teal")))
    assert (len(flat.keypoints), flat.entries) == (0, b"")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([1, 2, 5, 6, 7, 13, 14, 40, 300]), st.sampled_from([1, 3, 6, 15, 200, 5000]), st.booleans())
def test_any_shape_is_described_and_survives_storage(short, long, tall):
    shape = (long, short) if tall else (short, long)
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    features = extract(encode(Image.fromarray(noise), "PNG"))
    restored = Features.from_bytes(features.to_bytes())
    assert (restored.size, restored.format) == (shape[::-1], "PNG")
    assert restored.to_bytes() == features.to_bytes()
    assert np.isfinite(restored.keypoints["position"]).all()
