"""Other releases than the one installed, as settings for a `Service`."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np

import phylostream
from tests.servers.processes import CannotStartError

RELEASED = {"0.1.0": "050266e"}  # each storage format's last commit


def released(version: str, folder: Path) -> dict[str, str]:
    command = ["git", "archive", RELEASED[version], "shared", "services"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        raise CannotStartError(f"release {version} is not in this checkout's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return {"PYTHONPATH": f"{folder / 'shared'}:{folder / 'services'}"}


def refitted(folder: Path, seed: int) -> dict[str, str]:
    """Today's code with another projection, under which no stored feature matches, and another file of weights."""
    library = shutil.copytree(Path(phylostream.__file__).parent, folder / "phylostream")
    with np.load(library / "features/quantizer.npz") as stored:
        quantizer = dict(stored)
    quantizer["projection"] = np.random.default_rng(seed).permutation(quantizer["projection"], axis=1)
    np.savez(library / "features/quantizer.npz", **quantizer)
    with np.load(library / "phylogeny/model.npz") as stored:
        weights = dict(stored)
    weights[f"unused{seed}"] = np.zeros(1)
    np.savez(library / "phylogeny/model.npz", **weights)
    return {"PYTHONPATH": str(folder)}
