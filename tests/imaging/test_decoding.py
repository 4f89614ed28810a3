import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from phylostream.errors import PhylostreamError, RejectedError
from phylostream.imaging.claims import claims
from phylostream.imaging.decoding import decode
from phylostream.imaging.files import find_files
from phylostream.imaging.thumbnails import thumbnail
from phylostream.limits import MAX_BYTES
from tests.photos import encode, photo

SMALL = photo("coffee").resize((96, 64))


def difference(pixels, image):
    return np.abs(pixels.astype(int) - np.asarray(image)).mean()


def rejection_code(data):
    with pytest.raises(RejectedError) as caught:
        decode(data)
    return caught.value.code


@pytest.mark.parametrize(
    ("mode", "file_format", "options"),
    [
        ("RGB", "JPEG", {"progressive": True}),
        ("CMYK", "JPEG", {}),
        ("L", "JPEG", {}),
        ("P", "PNG", {}),
        ("RGBA", "PNG", {}),
        ("RGB", "WEBP", {}),
        ("RGB", "AVIF", {}),
        ("P", "GIF", {}),
        ("RGB", "TIFF", {"compression": "jpeg"}),
        ("RGB", "BMP", {}),
    ],
)
def test_each_format_gives_the_picture_that_was_saved(mode, file_format, options):
    saved = SMALL.convert(mode)
    picture = decode(encode(saved, file_format, **options))
    assert (picture.format, picture.size) == (file_format, (96, 64))
    assert difference(picture.pixels, saved.convert("RGB")) < 7


def test_sixteen_bits_are_scaled_rather_than_clipped():
    grey = SMALL.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert difference(decode(encode(deep, "PNG"), "L").pixels, grey) == 0


def test_what_is_transparent_is_white_whatever_colour_hides_there():
    image = SMALL.copy()
    image.putalpha(0)
    assert (decode(encode(image, "PNG")).pixels == 255).all()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_undone(orientation, file_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encode(SMALL, file_format, exif=exif.tobytes())
    upright, picture = ImageOps.exif_transpose(Image.open(io.BytesIO(data))), decode(data)
    assert picture.size == upright.size == ((64, 96) if orientation >= 5 else (96, 64))
    assert difference(picture.pixels, upright) == 0


def test_a_large_jpeg_is_decoded_smaller_but_in_register():
    large = photo("coffee").resize((2001, 1333))
    picture = decode(encode(large), longest=250)
    assert picture.size == large.size
    assert picture.pixels.shape == (167, 251, 3)
    assert difference(picture.pixels, large.resize((251, 167), Image.Resampling.BOX)) < 3


def test_what_cannot_be_used_is_rejected_with_its_cause():
    assert rejection_code(b"") == "empty"
    assert rejection_code(b"<html>Not found</html>") == "not_an_image"
    assert rejection_code(bytes(MAX_BYTES + 1)) == "too_many_bytes"


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP"])
@pytest.mark.parametrize("kept", [0.01, 0.5])
def test_a_cut_file_is_called_truncated(file_format, kept):
    data = encode(SMALL, file_format)
    assert rejection_code(data[: max(16, int(len(data) * kept))]) == "truncated"


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_decompression_bomb_is_refused_by_its_header(side):
    png, header = encode(SMALL, "PNG"), b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0)
    assert rejection_code(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]) == "too_many_pixels"


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF"]), st.integers(0, 700), st.integers(0, 255))
def test_a_damaged_file_is_decoded_or_rejected(file_format, place, value):
    data = bytearray(encode(SMALL, file_format))
    data[place] = value
    try:
        picture = decode(bytes(data))
    except RejectedError as error:
        assert error.code in {"truncated", "not_an_image", "too_many_pixels"}
    else:
        assert picture.pixels.shape == (*picture.size[::-1], 3)


def test_claims_are_read_and_thumbnails_carry_none():
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Agência Foto".encode()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2019:04:15 18:50:00"
    data = encode(photo("coffee"), exif=exif)
    assert claims(data) == {"author": "Agência Foto", "date": "2019-04-15 18:50:00"}
    assert claims(thumbnail(data)) == {}
    assert decode(thumbnail(data, 150)).size == (150, 100)


def test_iptc_credit_is_read():
    record = b"\x1c\x02\x6e\x00\x04Wire" + b"\x1c\x02\x37\x00\x0820190415"
    block = b"Photoshop 3.0\x008BIM\x04\x04\x00\x00" + struct.pack(">I", len(record)) + record
    jpeg = encode(SMALL)
    data = jpeg[:2] + b"\xff\xed" + struct.pack(">H", len(block) + 2) + block + jpeg[2:]
    assert claims(data) == {"credit": "Wire", "date": "2019-04-15"}


def test_folders_are_searched_by_name_without_hidden_files(tmp_path):
    for name in ["b", "a/2.txt", "a/1.jpg", ".DS_Store", ".git/x"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_files([tmp_path / "b", tmp_path]) == [tmp_path / name for name in ["b", "a/1.jpg", "a/2.txt"]]
    with pytest.raises(PhylostreamError, match="no file or folder"):
        find_files([tmp_path / "missing"])
