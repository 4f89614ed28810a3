import json
import subprocess
import sys
from pathlib import Path

from tests.photos import NAMES, encode, family, photo


def run(*arguments, cwd):
    command = [Path(sys.executable).with_name("phylostream"), *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_a_group_is_printed_as_a_tree_of_names_that_stay_text(tmp_path):
    for name, data in zip(["first.jpg", "[red]second\x1b[2J.jpg"], family("coffee", 2), strict=True):
        (tmp_path / name).write_bytes(data)
    (tmp_path / "notes.txt").write_text("not a picture")
    result = run("analyze", ".", cwd=tmp_path)
    title, root, child, _, _, rejected = result.stdout.splitlines()
    assert title == "Group 1: 2 versions"
    assert root.startswith("└── first.jpg")
    assert child.startswith("    └── [red]second\\x1b[2J.jpg")
    assert "notes.txt: the file is not an image" in rejected
    assert "Finding copies" in result.stderr


def test_a_missing_path_is_named(tmp_path):
    result = run("analyze", "nowhere", "--json", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.strip() == "Error: there is no file or folder nowhere"


def test_calibrated_densities_can_be_used(tmp_path):
    (tmp_path / "photos").mkdir()
    assert "needs 20 different photos" in run("calibrate", "photos", cwd=tmp_path).stderr
    for number in range(len(NAMES)):
        image = photo(number)
        for half in (0, 1):
            part = image.crop((half * image.width // 2, 0, (half + 1) * image.width // 2, image.height))
            (tmp_path / "photos" / f"{number}-{half}").write_bytes(encode(part))
    assert "normal  correct matches 0." in run("calibrate", "photos", "--family", "normal", cwd=tmp_path).stdout
    assert json.loads((tmp_path / "densities.json").read_text())["family"] == "normal"
    (tmp_path / "whole").write_bytes(encode(photo(2)))
    result = run("analyze", "photos/2-0", "photos/1-0", "whole", "--json", "--densities=densities.json", cwd=tmp_path)
    assert [len(group["images"]) for group in json.loads(result.stdout)["groups"]] == [2, 1]
