"""The inputs of a network, by name."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from phylostream.geometry import Array


class Table:
    """Rows of numbers, built a few named columns at a time."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._blocks: list[tuple[str, Sequence[str], Array]] = []

    def add(self, name: str, values: Array | float, parts: Sequence[str] = ()) -> None:
        """One column, which may be the same in every row, or a column "name.part" for each of `parts`."""
        block = np.asarray(values).reshape(-1, len(parts) or 1)
        self._blocks.append((name, parts, block))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(
            column for name, parts, _ in self._blocks for column in ([f"{name}.{part}" for part in parts] or [name])
        )

    @property
    def values(self) -> Array:
        values = np.empty((self._rows, sum(block.shape[1] for *_, block in self._blocks)), np.float32)
        start = 0
        for *_, block in self._blocks:
            values[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return values


def in_order(names: Sequence[str], columns: Mapping[str, ArrayLike]) -> Array:
    """The columns side by side, as `names` has them."""
    if columns.keys() != set(names):
        raise ValueError(f"columns were measured that are not named, or the reverse: {columns.keys() ^ set(names)}")
    return np.array([columns[name] for name in names], np.float32).T
