"""Second moments, and the systems of equations that they set.

Library solvers are far slower at these sizes, and make a GPU wait.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.inputs.fields import Floats
from jaxbandit.kit.arrays import product

# A pivot below this share of its diagonal entry is rounding noise, and its direction is dropped. So is one
# below this share of 1, the size of a whitened action: it would magnify the action's own rounding.
PIVOT_THRESHOLD = 2.0**-20
# Elimination entry by entry does the least arithmetic, but its code grows as size^3.
BLOCK = 8


class Solution(NamedTuple):
    vector: Array
    is_singular: Array  # whether a direction had to be dropped


class Moment(Protocol):
    """A positive semidefinite matrix M."""

    def solve(self, scale: Array, ridge: Array, vector: Array) -> Solution:
        """Solve (scale M + ridge I) x = vector."""

    def apply(self, vector: Array) -> Array:
        """M @ vector."""


class DiagonalPlusRankOne(NamedTuple):
    """M = diag(diagonal) + outer(direction, direction)."""

    diagonal: Array
    direction: Array

    def solve(self, scale: Array, ridge: Array, vector: Array) -> Solution:
        """The Sherman-Morrison formula, which holds its digits down to the square of the threshold."""
        inverse = _invert_pivot(self.diagonal * scale + ridge, PIVOT_THRESHOLD**2)
        leaning = self.direction * inverse
        along = scale * product(leaning, vector) / (1 + scale * product(leaning, self.direction))
        return Solution((vector - self.direction * along) * inverse, (inverse == 0).any())

    def apply(self, vector: Array) -> Array:
        return self.diagonal * vector + self.direction * product(self.direction, vector)


class Dense(NamedTuple):
    """M = entries / total. The entries list M row by row: all of it, or only its lower triangle."""

    entries: Array
    total: Array

    def solve(self, scale: Array, ridge: Array, vector: Array) -> Solution:
        size = len(vector)
        matrix = self._square(size) * (scale / self.total) + ridge * jnp.eye(size, dtype=jnp.float32)
        return _solve(matrix, PIVOT_THRESHOLD * jnp.maximum(matrix.ravel()[:: size + 1], 1.0), vector)

    def apply(self, vector: Array) -> Array:
        return product(self._square(len(vector)), vector) / self.total

    def _square(self, size: int) -> Array:
        if len(self.entries) == size**2:
            return self.entries.reshape(size, size)
        row, column = np.indices((size, size), dtype=np.int32)
        high, low = np.maximum(row, column), np.minimum(row, column)
        return (
            jnp.asarray(self.entries)
            .at[high * (high + 1) // 2 + low]
            .get(wrap_negative_indices=False, mode="clip")
        )


def packed_products(points: Floats) -> Floats:
    """The lower triangles of outer(a, a) for (k, size) points, one point a column."""
    rows, columns = np.tril_indices(points.shape[1])
    return points.T[rows] * points.T[columns]


def _invert_pivot(pivot: Array, least: Array | float) -> Array:
    return jnp.where(pivot <= least, 0.0, 1 / pivot)


def _solve(matrix: Array, least_pivots: Array, vector: Array) -> Solution:
    """Eliminate one block of unknowns at a time, so that most of the work is in matrix products."""
    solve, is_singular = _factorise(matrix[:BLOCK, :BLOCK], least_pivots)
    if len(vector) <= BLOCK:
        return Solution(solve(vector), is_singular)
    below, head = matrix[BLOCK:, :BLOCK], solve(vector[:BLOCK])
    shares = lax.map(solve, below)
    rest = (
        matrix[BLOCK:, BLOCK:] - product(shares, below.T),
        least_pivots[BLOCK:],
        vector[BLOCK:] - product(below, head),
    )
    tail, is_later_singular = _solve(*rest)
    return Solution(jnp.concatenate([head - product(tail, shares), tail]), is_singular | is_later_singular)


def _factorise(matrix: Array, least_pivots: Array) -> tuple[Callable[[Array], Array], Array]:
    """LDL^T, as a function that solves with it. Only the lower triangle is read, so no more is computed."""
    steps = []
    for step in range(len(matrix)):
        inverse, column = _invert_pivot(matrix[0, 0], least_pivots[step]), matrix[1:, 0]
        steps.append((inverse, factors := column * inverse))
        matrix = matrix[1:, 1:] - factors[:, None] * column[None]

    def solve(vector: Array) -> Array:
        scaled = []
        for inverse, factors in steps:
            scaled.append(vector[0] * inverse)
            vector = vector[1:] - factors * vector[0]
        for entry, (_, factors) in zip(scaled[::-1], steps[::-1], strict=True):
            vector = jnp.concatenate([(entry - (factors * vector).sum())[None], vector])
        return vector

    return solve, (jnp.stack([inverse for inverse, _ in steps]) == 0).any()
