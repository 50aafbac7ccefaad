"""Second moments, and the systems of equations that they set.

Library solvers are far slower at these sizes, and make a GPU wait.
"""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.inputs.fields import Floats
from jaxbandit.kit.arrays import pick, product

# A pivot below this share of its diagonal entry is rounding noise, and its direction is dropped. So is one
# below this share of 1, the size of a whitened action: it would magnify the action's own rounding.
PIVOT_THRESHOLD = 2.0**-20
# Elimination entry by entry does the least arithmetic, but its code grows as size^3.
MAX_ENTRYWISE = 8
MAX_UNROLLED = 16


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
        return (_solve_entrywise if size <= MAX_ENTRYWISE else _solve_by_columns)(matrix, vector)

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


def _least_pivots(matrix: Array) -> Array:
    return PIVOT_THRESHOLD * jnp.maximum(matrix.ravel()[:: len(matrix) + 1], 1.0)


def _solve_entrywise(matrix: Array, vector: Array) -> Solution:
    """An LDL^T factorisation. Only the lower triangle is ever read, so the rest is never computed."""
    least, steps = _least_pivots(matrix), []
    for step in range(len(vector)):
        inverse, column = _invert_pivot(matrix[0, 0], least[step]), matrix[1:, 0]
        factors = column * inverse
        steps.append((inverse, factors, vector[0]))
        matrix, vector = matrix[1:, 1:] - factors[:, None] * column[None], vector[1:] - factors * vector[0]
    for inverse, factors, reduced in reversed(steps):
        vector = jnp.concatenate([(reduced * inverse - (factors * vector).sum())[None], vector])
    return Solution(vector, (jnp.stack([inverse for inverse, *_ in steps]) == 0).any())


def _solve_by_columns(matrix: Array, vector: Array) -> Solution:
    """Gauss-Jordan elimination on the columns of the augmented matrix."""
    size, least = len(vector), _least_pivots(matrix)
    row = jnp.arange(size, dtype=jnp.int32)[None]

    def eliminate(step: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        columns, is_singular = carry
        pivots = pick(columns, step)
        inverse = _invert_pivot(pick(pivots, step), pick(least, step))
        factors = (pick(columns, step, axis=1) * inverse)[:, None]
        return jnp.where(row == step, factors, columns - pivots[None] * factors), is_singular | (inverse == 0)

    start = jnp.concatenate([matrix, vector[None]]), jnp.bool_(False)
    columns, is_singular = lax.fori_loop(
        np.int32(0), np.int32(size), eliminate, start, unroll=size <= MAX_UNROLLED
    )
    return Solution(columns[-1], is_singular)
