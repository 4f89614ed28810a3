"""The one kind of fitted function that the models are made of, and its file."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from phylostream.errors import PhylostreamError
from phylostream.geometry import Array

REACH = 6  # in standard deviations: an input unlike any seen in training counts as merely extreme


@dataclass(frozen=True, eq=False)
class Network:
    """A few perceptrons of one shape, with rectified hidden layers, whose outputs are averaged."""

    columns: tuple[str, ...]  # the names of the inputs
    centre: Array  # (inputs,)
    spread: Array
    layers: list[Array]  # each (perceptrons, inputs + 1, outputs); the last row is the bias

    def __call__(self, inputs: Array) -> Array:
        return self.activations(inputs)[-1].mean(axis=0)

    def activations(self, inputs: Array) -> list[Array]:
        """The standardized inputs, shape (n, inputs), and then what each layer gives."""
        scaled = np.subtract(inputs, self.centre, dtype=np.float32)
        scaled /= self.spread
        values = [scaled.clip(-REACH, REACH, out=scaled)]
        for layer in self.layers:
            output = values[-1] @ layer[:, :-1]
            output += layer[:, -1:]
            values.append(output if layer is self.layers[-1] else np.maximum(output, 0, out=output))
        return values


def save_networks(path: Path, networks: Mapping[str, Network]) -> None:
    arrays = {}
    for name, network in networks.items():
        arrays[f"{name}.columns"] = np.array(network.columns)
        arrays[f"{name}.scaling"] = np.array([network.centre, network.spread])
        arrays |= {f"{name}.layer{depth}": layer.astype(np.float16) for depth, layer in enumerate(network.layers)}
    np.savez_compressed(path, allow_pickle=False, **arrays)


def load_network(path: Path, name: str, columns: Sequence[str]) -> Network:
    """A network of a file, which must have been fitted on just these columns."""
    with np.load(path) as arrays:
        fitted_on = arrays[f"{name}.columns"].tolist() if f"{name}.columns" in arrays else []
        for stored, measured in zip_longest(fitted_on, columns, fillvalue="nothing"):
            if stored != measured:
                raise PhylostreamError(
                    f"{path} does not go with this code: its {name} network expects {stored} where {measured} is "
                    "measured. Reinstall Phylostream, or refit with python -m phylostream.phylogeny.training"
                )
        centre, spread = arrays[f"{name}.scaling"]
        keys = sorted(key for key in arrays if key.startswith(f"{name}.layer"))
        return Network(tuple(columns), centre, spread, [arrays[key].astype(np.float32) for key in keys])


def file_fingerprint(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def log_softmax(logits: Array) -> Array:
    logits = logits - logits.max(axis=-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))
