import io
import os

import pytest
from PIL import Image

from phylostream.analysis import analyze
from phylostream.errors import RejectedError
from phylostream.imaging.decoding import open_image
from phylostream.imaging.thumbnails import thumbnail
from phylostream.limits import MAX_SIDE
from tests.photos import encode, photo


@pytest.mark.parametrize(("size", "expected"), [((30_000, 20), (320, 1)), ((20, 30_000), (1, 320)), ((9, 6), (9, 6))])
def test_a_strip_has_a_thumbnail(size, expected):
    assert Image.open(io.BytesIO(thumbnail(encode(Image.new("RGB", size), "PNG")))).size == expected


@pytest.mark.parametrize("size", [(1, MAX_SIDE + 1), (MAX_SIDE + 1, 1)])
def test_a_side_beyond_the_limit_is_refused_before_decoding(size):
    with pytest.raises(RejectedError) as raised:
        open_image(encode(Image.new("1", size), "PNG"))
    assert raised.value.code == "too_many_pixels"


def test_a_folder_that_cannot_be_listed_is_rejected_and_the_rest_is_analyzed(tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    (tmp_path / "photo.jpg").write_bytes(encode(photo(0)))
    scandir = os.scandir

    def guarded(path):  # permissions do not stop root
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    result = analyze(tmp_path)
    assert len(result.groups) == 1
    assert [(each.source, each.code) for each in result.rejected] == [(str(tmp_path / "locked"), "unreadable")]
