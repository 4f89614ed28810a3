import struct

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, PngImagePlugin

from phylostream.errors import RejectedError
from phylostream.features.extraction import extract
from phylostream.imaging import video as video_reader
from phylostream.imaging.claims import claims
from phylostream.imaging.decoding import decode, decode_frames, open_image
from tests.clips import animation, footage, slide, video
from tests.photos import encode, photo

COFFEE = photo("coffee")
BLACK = Image.new("RGB", (320, 240))


def difference(pixels, image):
    return np.abs(pixels.astype(int) - np.asarray(image)).mean()


def refusal(data):
    with pytest.raises(RejectedError) as caught:
        extract(data)
    return caught.value


@pytest.mark.parametrize("contained", [False, True])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_jpeg_xl_is_read(contained, depth):
    pixels = np.asarray(slide(1)).astype(depth) * (np.iinfo(depth).max // 255)
    picture = decode(bytes(imagecodecs.jpegxl_encode(pixels, usecontainer=contained, lossless=True, effort=1)))
    assert (picture.format, difference(picture.pixels, slide(1))) == ("JXL", 0)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from([8, 24, 36, 48, 255, 256, 600]), st.sampled_from([1, 24, 27, 32, 256, 520]))
def test_the_size_of_a_jpeg_xl_is_known_from_its_header(width, height):
    data = imagecodecs.jpegxl_encode(np.zeros((height, width), np.uint8), effort=1)
    assert open_image(bytes(data)).size == (width, height)


def test_a_huge_jpeg_xl_is_refused_by_its_header():
    square_of_60_000 = 2 << 1 | 59_999 << 3 | 1 << 21
    assert refusal(b"\xff\x0a" + square_of_60_000.to_bytes(14, "little")).code == "too_many_pixels"


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("lost", [1, 2, 30])
def test_a_jpeg_that_lacks_its_last_bytes_is_read(lost, progressive):
    assert difference(decode(encode(COFFEE, progressive=progressive)[:-lost]).pixels, COFFEE) < 4


@pytest.mark.parametrize(("progressive", "kept"), [(False, 0.85), (True, 0.3)])
def test_a_jpeg_that_lacks_more_is_refused(progressive, kept):
    data = encode(COFFEE, progressive=progressive)
    assert refusal(data[: int(len(data) * kept)]).code == "truncated"


def test_a_png_with_megabytes_of_xmp_is_read():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "<a>" + " " * 3_000_000 + "</a>", zip=True)
    assert difference(decode(encode(slide(1), "PNG", pnginfo=text)).pixels, slide(1)) == 0


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("DNG", {ExifTags.Base.DNGVersion: b"\1\4\0\0"}),
        ("Nikon NEF", {ExifTags.Base.Make: "NIKON CORPORATION", ExifTags.Base.NewSubfileType: 1, 330: 8}),
    ],
)
def test_a_camera_raw_file_is_refused_by_name(name, tags):
    assert f"camera RAW file ({name})" in refusal(encode(slide(1), "TIFF", tiffinfo=tags)).reason


def test_a_raw_file_that_is_no_tiff_is_named_too():
    assert "Canon CR3" in refusal(struct.pack(">I", 24) + b"ftypcrx " + bytes(100)).reason


def test_a_cameras_tiff_is_no_raw_file():
    assert extract(encode(slide(1), "TIFF", tiffinfo={ExifTags.Base.Make: "NIKON CORPORATION"})).format == "TIFF"


@pytest.mark.parametrize("file_format", ["GIF", "WEBP", "PNG", "AVIF", "MP4", "MOV", "WEBM"])
def test_a_clip_gives_its_frames_and_is_shown_by_the_first_that_is_not_blank(file_format):
    shown = [BLACK, slide(0), slide(1)]
    is_video = file_format in ("MP4", "MOV", "WEBM")
    data = video(shown, file_format.lower(), rate=2) if is_video else animation(shown, file_format)
    picture, frames = decode(data), list(decode_frames(data))
    assert (picture.format, picture.size, picture.is_moving, claims(data)) == (file_format, (320, 240), True, {})
    assert difference(picture.pixels, slide(0)) < 7
    assert [seconds for seconds, _ in frames] == [0, 0.5, 1]
    assert difference(frames[2][1], slide(1).convert("L")) < 7


def test_a_clip_too_long_to_decode_gives_its_key_frames(monkeypatch):
    monkeypatch.setattr(video_reader, "MAX_DECODED_VIDEO_PIXELS", 10 * 320 * 240)
    assert [seconds for seconds, _ in decode_frames(video(footage(0), "mov"))] == [0, 1.2, 2.4, 3.6]


def test_a_playlist_is_not_followed(tmp_path):
    (tmp_path / "clip.mp4").write_bytes(video([slide(0)]))
    assert refusal(f"ffconcat version 1.0\nfile '{tmp_path}/clip.mp4'\n".encode()).code == "not_an_image"


SHORT = video([slide(0).resize((64, 48)), slide(1).resize((64, 48))])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(0, len(SHORT) - 1), st.integers(0, 255), st.booleans())
def test_a_damaged_clip_is_decoded_or_rejected(place, value, cut):
    data = SHORT[:place] + bytes([value]) + (b"" if cut else SHORT[place + 1 :])
    try:
        picture = decode(data)
    except RejectedError as error:
        assert error.code in {"truncated", "not_an_image", "too_many_pixels"}
    else:
        assert picture.pixels.shape == (*picture.size[::-1], 3)
