import pytest
from PIL import Image

from phylostream.analysis import analyze
from phylostream.errors import PhylostreamError
from phylostream.imaging.decoding import image_id
from tests.photos import encode, family

FAMILIES = {"coffee": family("coffee", 5), "astronaut": family("astronaut", 4)}
TRUTH = {
    image_id(data): image_id(members[(number - 1) // 2]) if number else None
    for members in FAMILIES.values()
    for number, data in enumerate(members)
}


@pytest.fixture
def folder(tmp_path):
    for name, members in FAMILIES.items():
        for number, data in enumerate(members):
            (tmp_path / f"{9 - number}-{name}.png").write_bytes(data)  # originals last, under the wrong extension
    return tmp_path


def parents(analysis):
    return {image.id: image.parent for group in analysis.groups for image in group.images}


def test_interleaved_families_give_their_true_trees_on_any_number_of_workers(folder):
    analysis = analyze(folder)
    assert parents(analysis) == TRUTH
    assert [len(group.images) for group in analysis.groups] == [5, 4]
    assert analyze([folder], workers=2) == analysis


@pytest.mark.parametrize("dissimilarity", ["learned", "published"])
def test_each_group_can_be_cut_into_a_forest(folder, dissimilarity):
    assert list(parents(analyze(folder, trees=2, dissimilarity=dissimilarity)).values()).count(None) == 4


def test_bad_files_are_listed_and_the_rest_are_unaffected(folder):
    (folder / "0-cut.jpg").write_bytes(FAMILIES["coffee"][0][:5000])
    (folder / "0-empty").touch()
    (folder / "0-link").symlink_to(folder / "nowhere")
    (folder / "0-notes.txt").write_text("not a picture")
    analysis = analyze(folder)
    assert parents(analysis) == TRUTH
    codes = {rejection.source.rpartition("0-")[2]: rejection.code for rejection in analysis.rejected}
    assert codes == {"cut.jpg": "truncated", "empty": "empty", "link": "unreadable", "notes.txt": "not_an_image"}


def test_the_same_bytes_are_one_image_and_a_flat_picture_stays_alone(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(encode(Image.new("RGB", (200, 100), "white")))
    [group] = analyze(tmp_path).groups
    [image] = group.images
    assert (image.parent, image.confidence, image.edits) == (None, None, None)
    assert [sighting.source for sighting in image.sightings] == [str(tmp_path / "a"), str(tmp_path / "b")]


def test_no_trees_is_refused(folder):
    with pytest.raises(PhylostreamError, match="1 or more"):
        analyze(folder, trees=0)
