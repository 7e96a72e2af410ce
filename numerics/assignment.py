"""The best pairing of two sets."""

from collections.abc import Iterable
from typing import Any

import lap
import numpy as np
from numpy.typing import NDArray


def columns_of(rows: Iterable[tuple[Any, ...]]) -> list[NDArray[Any]]:
    """An array for each of the rows' fields, from which a table of worths can be made at once."""
    return [np.array(column) for column in zip(*rows, strict=True)]


def best_pairs(worth: NDArray[np.floating]) -> list[tuple[int, int]]:
    """The rows and columns, each used once, whose worths add up to the most. None is worth 0 or less."""
    rows, columns = np.flatnonzero((worth > 0).any(1)), np.flatnonzero((worth > 0).any(0))
    if not len(rows):
        return []
    # scipy has the same solver, but importing it takes as long as tracking a hundred frames.
    chosen = lap.lapjv(-np.maximum(worth[np.ix_(rows, columns)], 0, dtype=float), extend_cost=True)[1]
    pairs = [(int(row), int(columns[column])) for row, column in zip(rows, chosen, strict=True) if column >= 0]
    return [pair for pair in pairs if worth[pair] > 0]
