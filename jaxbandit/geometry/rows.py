"""Many points at once, as the rows of an array."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from jaxbandit.inputs.fields import Floats

Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

# Losses and points that have passed through float32 are off by about this much.
TOLERANCE = 1e-6


def blocks(count: int, width: int, entries: int = 2**18) -> Iterator[slice]:
    """Slices of `count` rows, so that a block of rows of this width stays in cache."""
    step = max(16, entries // max(width, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def best_rows(points: Floats, losses: Floats) -> Indices:
    """For each loss vector, the index of the point with the lowest loss."""
    best = np.empty(len(losses), np.intp)
    for block in blocks(len(losses), len(points)):
        best[block] = (losses[block] @ points.T).argmin(axis=1)
    return best
