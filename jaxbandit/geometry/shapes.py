"""The standard shapes that charts map from: full-dimensional, well rounded, with 0 deep inside."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.geometry.polyhedra import minimise_over, most_vertices, polar_vertices
from jaxbandit.geometry.rows import TOLERANCE, Flags, best_rows, blocks
from jaxbandit.geometry.span import squared_norms
from jaxbandit.inputs.fields import Floats
from jaxbandit.inputs.limits import MAX_POINTS, check_listable

# Up to this many vertices, listing them once is quicker than a few hundred linear programs.
FEW_VERTICES = 50_000
# A linear program for each facet takes a time that grows as the square of their number.
FEW_FACETS = 512


@dataclass(frozen=True, eq=False)
class Facets:
    """The polytope {normals @ x <= distances}, with unit normals and no redundant row."""

    normals: Floats  # (F, m)
    distances: Floats  # (F,)

    @property
    def polar(self) -> Floats:
        """The rows that write the same polytope as {rows @ x <= 1}."""
        return self.normals / self.distances[:, None]

    @property
    def most_vertices(self) -> int:
        """An upper bound on the number of vertices, known without listing them."""
        return most_vertices(*self.normals.shape)

    @property
    def listable(self) -> bool:
        return self.most_vertices <= MAX_POINTS

    def vertices(self, m: int) -> Floats:
        check_listable(
            self.most_vertices, m, f"the vertices of {len(self.normals)} facets in R^{m}, at worst,"
        )
        return self._vertices

    def holds(self, points: Floats) -> Flags:
        inside = np.empty(len(points), bool)
        for block in blocks(len(points), len(self.normals)):
            inside[block] = (points[block] @ self.normals.T <= self.distances * (1 + TOLERANCE)).all(axis=1)
        return inside

    def minimise(self, directions: Floats) -> Floats:
        if self.most_vertices <= FEW_VERTICES or (self.listable and len(directions) >= 256):
            return self._vertices[best_rows(self._vertices, directions)]
        return minimise_over(self.normals, self.distances, directions)

    def lowest_bound(self, directions: Floats) -> Floats:
        """Write each direction in the normals, and bound each term. Exact on a parallelotope."""
        lowest = np.empty(len(directions))
        for block in blocks(len(directions), len(self.normals)):
            terms = directions[block] @ self._decomposition
            lowest[block] = np.maximum(terms, 0) @ self._depths + np.minimum(terms, 0) @ self.distances
        if self.most_vertices > FEW_VERTICES:
            return lowest
        radius = np.sqrt(squared_norms(self._vertices).max())
        return np.maximum(lowest, -radius * np.sqrt(squared_norms(directions)))

    @cached_property
    def _vertices(self) -> Floats:
        return polar_vertices(self.polar)

    @cached_property
    def _decomposition(self) -> Floats:
        return np.asarray(np.linalg.pinv(self.normals), dtype=np.float64)

    @cached_property
    def _depths(self) -> Floats:
        """How far the polytope reaches against each normal. With many facets, how far its box does."""
        count, m = self.normals.shape
        if count <= max(FEW_FACETS, 4 * m):
            return np.einsum("ij,ij->i", self.minimise(self.normals), self.normals)
        low, high = (np.diag(self.minimise(sign * np.eye(m))) for sign in (1, -1))
        return np.minimum(self.normals * low, self.normals * high).sum(axis=1)


@dataclass(frozen=True)
class Cube:
    """[-1, 1]^m."""

    @staticmethod
    def facets(m: int) -> Facets:
        return Facets(np.vstack([np.eye(m), -np.eye(m)]), np.ones(2 * m))

    @staticmethod
    def balanced_vertices(m: int) -> Floats:
        """Fewer than 4m vertices, in opposite pairs, whose second moment is the identity."""
        if m == 0:
            return np.zeros((1, 0))
        rows = np.arange(1 << (m - 1).bit_length())
        hadamard = 1.0 - 2.0 * (np.bitwise_count(rows[:, None] & np.arange(m)) & 1)
        return np.vstack([hadamard, -hadamard])

    def vertices(self, m: int) -> Floats:
        check_listable(2**m, m, f"the vertices of a cube in R^{m}")
        return 2.0 * (np.arange(2**m)[:, None] >> np.arange(m)[::-1] & 1) - 1

    def holds(self, points: Floats) -> Flags:
        return np.abs(points).max(axis=1, initial=0.0) <= 1 + TOLERANCE

    def minimise(self, directions: Floats) -> Floats:
        return np.where(directions < 0, 1.0, -1.0)


@dataclass(frozen=True)
class UnitBall:
    """The Euclidean unit ball."""

    def vertices(self, m: int) -> Floats:
        if m > 1:
            raise InputError(
                "a ball or ellipsoid has no vertices: play a cover of it, with support = {resolution = 0.1}"
            )
        return Cube().vertices(m)

    def holds(self, points: Floats) -> Flags:
        return np.sqrt(squared_norms(points)) <= 1 + TOLERANCE

    def minimise(self, directions: Floats) -> Floats:
        lengths = np.sqrt(squared_norms(directions))[:, None]
        return -directions / np.where(lengths > 0, lengths, 1.0)


@dataclass(frozen=True, eq=False)
class Membership:
    """A convex body known through oracles.

    Attributes:
        contains: a `jax.tree_util.Partial` that says whether one x of shape (m,) is inside.
        minimise: on the host, a minimiser of <direction, x> for each of the (q, m) directions.
        contacts: where they are known, points of the body that are its optimal design under equal weights.
        enclosure: where one is known, the centre and axes of an ellipsoid that holds the body.
    """

    contains: Callable[[Any], Any]
    minimise: Callable[[Floats], Floats]
    contacts: Floats | None = None
    enclosure: tuple[Floats, Floats] | None = None

    def vertices(self, m: int) -> Floats:
        raise InputError(
            "a body given by a membership test has no list of vertices: "
            "play a cover of it, with support = {resolution = 0.1}"
        )

    def holds(self, points: Floats) -> Flags:
        import jax

        # The test runs in float32, so it needs more room than the others.
        shrunk = jax.numpy.asarray(points / (1 + 10 * TOLERANCE), dtype=np.float32)
        return np.asarray(jax.vmap(self.contains)(shrunk), dtype=bool)


Shape = Cube | UnitBall | Facets | Membership
