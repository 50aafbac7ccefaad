"""Affine images of convex bodies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxbandit.actions.body import Body
from jaxbandit.actions.ellipsoid import Ellipsoid
from jaxbandit.actions.hull import Hull
from jaxbandit.errors import InputError
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.rows import Flags
from jaxbandit.geometry.shapes import Membership, UnitBall
from jaxbandit.geometry.span import RANK_TOLERANCE, Span, left_inverse, span_given_sizes
from jaxbandit.inputs.fields import Floats, Matrix, Vector, component
from jaxbandit.inputs.limits import check_dimension


@component
class Affine(Body):
    """The actions `matrix @ a + offset` for a in `body`.

    A map that is one to one on the body keeps its closed forms and its design. One that flattens it gives
    an ellipsoid, or the hull of the mapped vertices. Volume is always that of the image.
    """

    body: Body
    matrix: Matrix
    offset: Vector | None = None

    def __post_init__(self) -> None:
        check_dimension(len(self.matrix))
        rows, columns = self.matrix.shape
        if columns != self.body.dimension:
            raise InputError(f"matrix has {columns} columns, but the body lies in R^{self.body.dimension}")
        if self.offset is not None and len(self.offset) != rows:
            raise InputError(f"matrix has {rows} rows, but offset has {len(self.offset)} coordinates")
        _ = self._image  # a map that cannot be handled is refused now

    @cached_property
    def _image(self) -> Body:
        body = self.body._image if isinstance(self.body, Affine) else self.body
        chart = body.frame if isinstance(body, Hull) else body.chart
        centre, axes, rank = self._map(chart)
        if not isinstance(body, Hull):
            if rank == chart.dimension:
                return _Charted(Chart(centre, axes, chart.shape))
            if isinstance(chart.shape, UnitBall):
                return Ellipsoid(centre, axes)
            if isinstance(chart.shape, Membership):
                raise InputError(
                    "matrix flattens the body, and a membership test cannot be carried through such a map: "
                    "give the image itself as a ConvexBody"
                )
        points = body.points if isinstance(body, Hull) else body.vertices
        # Mapping the points themselves keeps whole numbers whole, but its rounding may add a dimension.
        direct = Hull(points @ self.matrix.T + self._shift)
        flat = Hull(centre + chart.from_actions(points) @ axes.T)
        return direct if (direct.rank, direct.affine_dimension) == (flat.rank, rank) else flat

    @property
    def _shift(self) -> Floats:
        return np.zeros(len(self.matrix)) if self.offset is None else self.offset

    def _map(self, chart: Chart) -> tuple[Floats, Floats, int]:
        """The image's centre, axes and dimension, without the rounding that is left where terms cancel."""
        magnitudes = np.abs(self.matrix)
        axes, widths = self.matrix @ chart.matrix, magnitudes @ np.abs(chart.matrix).max(axis=1, initial=0.0)
        span = span_given_sizes(axes.T, widths)
        axes[~span.basis.any(axis=1)] = 0.0
        if span.rank < chart.dimension:
            axes = span.basis @ (span.dual @ axes)

        centre = self.matrix @ chart.offset + self._shift
        noise = RANK_TOLERANCE * (widths + (magnitudes @ np.abs(chart.offset) + np.abs(self._shift)) / 100)
        if span.rank < len(centre):  # an affine hull that misses the origin by rounding passes through it
            unit = np.where(noise > 0, noise, 1.0)
            nearest = span.basis @ left_inverse(span.basis / unit[:, None]) @ (centre / unit)
            centre = nearest if (np.abs(centre - nearest) <= noise).all() else centre
        is_still = ~axes.any(axis=1) | (np.abs(centre) <= noise).all()
        return np.where(is_still & (np.abs(centre) <= noise), 0.0, centre), axes, span.rank

    @property
    def chart(self) -> Chart:
        return self._image.chart

    @property
    def frame(self) -> Chart:
        return self._image.frame

    @property
    def generators(self) -> Floats | None:
        return self._image.generators

    @property
    def dimension(self) -> int:
        return len(self.matrix)

    @property
    def span(self) -> Span:
        return self._image.span

    @property
    def affine_dimension(self) -> int:
        return self._image.affine_dimension

    @property
    def constant_direction(self) -> Floats | None:
        return self._image.constant_direction

    @cached_property
    def vertices(self) -> Floats:
        return self._image.vertices

    def contains(self, points: Floats) -> Flags:
        return self._image.contains(points)

    def minimise(self, losses: Floats) -> Floats:
        return self._image.minimise(losses)

    def lowest_bound(self, losses: Floats) -> Floats:
        return self._image.lowest_bound(losses)


@dataclass(frozen=True, eq=False)
class _Charted(Body):
    _chart: Chart

    @property
    def chart(self) -> Chart:
        return self._chart
