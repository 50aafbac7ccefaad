"""The convex hull of given points."""

from functools import cached_property

import numpy as np

from jaxbandit.actions.body import Body
from jaxbandit.actions.finite import FiniteSet
from jaxbandit.errors import InputError
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.polyhedra import distance_to_hull, extreme_points, most_vertices, polar_vertices
from jaxbandit.geometry.rounding import rounded
from jaxbandit.geometry.rows import TOLERANCE, Flags, Indices
from jaxbandit.geometry.shapes import Cube
from jaxbandit.geometry.span import Span, affine_hull
from jaxbandit.inputs.fields import Floats, Matrix, component
from jaxbandit.inputs.limits import MAX_POINTS, check_dimension

# Up to this dimension, facets are listed whatever their worst-case number.
LOW_DIMENSION = 6


@component
class Hull(Body):
    """The convex hull of the rows of a (k, d) array, such as an l1 ball or a permutahedron.

    Only `chart`, which the samplers use, needs its facets. All else works from the points.
    """

    points: Matrix

    def __post_init__(self) -> None:
        check_dimension(self.dimension)

    @property
    def generators(self) -> Floats:
        return self.points

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def span(self) -> Span:
        return self._finite.span

    @property
    def affine_dimension(self) -> int:
        return self._finite.affine_dimension

    @property
    def constant_direction(self) -> Floats | None:
        return self._finite.constant_direction

    @cached_property
    def vertices(self) -> Floats:
        return self.points[self._extreme]

    def minimise(self, losses: Floats) -> Floats:
        return self._finite.minimise(losses)

    def lowest_bound(self, losses: Floats) -> Floats:
        return self._finite.lowest_bound(losses)

    def contains(self, points: Floats) -> Flags:
        if self.affine_dimension <= LOW_DIMENSION:
            return self.chart.contains(points)
        corners, targets = self.frame.from_actions(self.points), self.frame.from_actions(points)
        near = np.array([distance_to_hull(corners, target) <= TOLERANCE for target in targets], dtype=bool)
        return near & self.frame.on_hull(points)

    @cached_property
    def chart(self) -> Chart:
        frame, m, count = self.frame, self.affine_dimension, len(self._extreme)
        if m == 0:
            return frame
        if m > LOW_DIMENSION and (facets := most_vertices(count, m)) > MAX_POINTS:
            raise InputError(
                f"sampling a Hull needs its facets, and {count:,} vertices in {m} dimensions may have "
                f"{facets:,}; the limit is {MAX_POINTS:,}. Play its vertices with LinearExp3, or give the "
                "body as a Polytope, a ConvexBody or an LpBall"
            )
        corners = frame.from_actions(self.vertices)
        centre = corners.mean(axis=0)
        return rounded(frame.to_actions(centre), frame.matrix, polar_vertices(corners - centre))

    @cached_property
    def _finite(self) -> FiniteSet:
        return FiniteSet(self.points)

    @cached_property
    def frame(self) -> Chart:
        """Coordinates on the affine hull in which the points are evenly spread. Its shape is not used."""
        mean, span = affine_hull(self.points, self.affine_dimension)
        return Chart(mean, span.basis, Cube())

    @cached_property
    def _extreme(self) -> Indices:
        return extreme_points(self.frame.from_actions(self.points))
