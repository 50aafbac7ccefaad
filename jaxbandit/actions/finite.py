"""Finite sets of vectors."""

from functools import cached_property

import numpy as np

from jaxbandit.actions.base import ActionSet
from jaxbandit.geometry.rows import TOLERANCE, Flags, Indices, best_rows
from jaxbandit.geometry.span import Span, affine_hull, span_of, squared_norms
from jaxbandit.inputs.fields import Floats, Matrix, component
from jaxbandit.inputs.limits import check_dimension


class Finite(ActionSet):
    """A set that is known by listing its `vertices`."""

    @property
    def dimension(self) -> int:
        return self.vertices.shape[1]

    @cached_property
    def span(self) -> Span:
        return span_of(self.vertices)

    @cached_property
    def affine_dimension(self) -> int:
        return min(max(affine_hull(self.vertices)[1].rank, self.rank - 1), self.rank)

    @cached_property
    def constant_direction(self) -> Floats | None:
        if self.affine_dimension == self.rank:
            return None
        coordinates = self.vertices @ self.span.dual.T
        return np.linalg.lstsq(coordinates, np.ones(len(coordinates)))[0] @ self.span.dual

    def minimise(self, losses: Floats) -> Floats:
        return self.vertices[best_rows(self.vertices, losses)]

    def lowest_bound(self, losses: Floats) -> Floats:
        """The best of three enclosures: a box, a ball and an ellipsoid."""
        lower, upper, radius, whitened_radius = self._extent
        box = np.maximum(losses, 0) @ lower + np.minimum(losses, 0) @ upper
        ball = radius * np.sqrt(squared_norms(losses))
        ellipsoid = whitened_radius * np.sqrt(squared_norms(losses @ self.span.basis))
        return np.maximum(box, -np.minimum(ball, ellipsoid))

    def contains(self, points: Floats) -> Flags:
        return self.locate(points) >= 0

    def locate(self, points: Floats) -> Indices:
        """The row of `vertices` that each point equals up to rounding, or -1."""
        from scipy.spatial import KDTree

        lower, upper, *_ = self._extent
        size = np.maximum(-lower, upper)
        unit = np.where(upper > lower, upper - lower, np.where(size > 0, size, 1.0)) + 1e-9 * size
        distance, index = KDTree(self.vertices / unit).query(
            points / unit, p=np.inf, distance_upper_bound=TOLERANCE
        )
        return np.where(np.isfinite(distance), index, -1)

    @cached_property
    def _extent(self) -> tuple[Floats, Floats, float, float]:
        points = self.vertices
        radius, whitened = (np.sqrt(squared_norms(x).max()) for x in (points, points @ self.span.dual.T))
        return points.min(axis=0), points.max(axis=0), radius, whitened


@component
class FiniteSet(Finite):
    """The rows of a (k, d) array. They may repeat, include zero, and need not span R^d."""

    points: Matrix

    def __post_init__(self) -> None:
        check_dimension(self.dimension)

    @property
    def vertices(self) -> Floats:
        return self.points
