import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from phylostream.errors import PhylostreamError
from phylostream.phylogeny.differences import recognition, region_measures
from phylostream.phylogeny.network import load_network
from phylostream.phylogeny.score.model import Model, shipped
from phylostream.phylogeny.training.descent import Recipe, descend, untrained
from tests.photos import photo


def train(*arguments):
    command = [sys.executable, "-m", "phylostream.phylogeny.training", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_command_rebuilds_a_model_shaped_like_the_shipped_one(tmp_path):
    photo("coffee").resize((240, 160)).save(tmp_path / "coffee.jpg")
    (tmp_path / "notes.txt").write_text("not a photo")
    result = train(tmp_path, "--families", 3, "--processes", 1, "--output", tmp_path / "model.npz")
    assert result.returncode == 0, result.stderr
    assert "Skipping" in result.stderr
    for rebuilt, network in zip(
        vars(Model.load(tmp_path / "model.npz")).values(), vars(shipped()).values(), strict=True
    ):
        assert [layer.shape for layer in rebuilt.layers] == [layer.shape for layer in network.layers]
        assert all(np.isfinite(layer).all() for layer in rebuilt.layers)


def test_the_command_rebuilds_the_model_of_marks(tmp_path):
    photo("coffee").resize((300, 200)).save(tmp_path / "coffee.jpg")
    result = train(tmp_path, "--marks", "--families", 3, "--processes", 1, "--output", tmp_path / "marks.npz")
    assert result.returncode == 0, result.stderr
    rebuilt = load_network(tmp_path / "marks.npz", "mark", region_measures.COLUMNS)
    assert [layer.shape for layer in rebuilt.layers] == [layer.shape for layer in recognition.shipped_network().layers]


def test_a_model_that_was_fitted_on_other_columns_is_refused_by_name(tmp_path):
    cell = shipped().cell
    swapped = replace(cell, columns=(cell.columns[1], cell.columns[0], *cell.columns[2:]))
    replace(shipped(), cell=swapped).save(tmp_path / "model.npz")
    with pytest.raises(PhylostreamError, match=r"its cell network expects own\.miss_1 where own\.miss_0 is measured"):
        Model.load(tmp_path / "model.npz")


def test_a_folder_without_photos_is_refused_by_name(tmp_path):
    result = train(tmp_path)
    assert result.returncode == 2
    assert f"{tmp_path} holds no photo" in result.stderr


def test_descent_learns_a_function_that_is_not_linear():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(20, 64, 2)).astype(np.float32)
    targets = np.abs(inputs[..., :1] - inputs[..., 1:])
    recipe = Recipe(hidden=(16,), epochs=60, decay=0, noise=0)
    network = untrained(("x", "y"), inputs[0], recipe, 1, rng)
    descend(network, inputs, lambda number, outputs: outputs - targets[number], recipe, rng)
    assert np.abs(network(inputs[0]) - targets[0]).mean() < 0.1
