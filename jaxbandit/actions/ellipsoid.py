"""Balls and ellipsoids."""

from functools import cached_property

import numpy as np

from jaxbandit.actions.body import Body
from jaxbandit.errors import InputError
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.shapes import UnitBall
from jaxbandit.geometry.span import span_of
from jaxbandit.inputs.fields import Floats, Matrix, Positive, Vector, component
from jaxbandit.inputs.limits import check_dimension


@component
class Ball(Body):
    """The actions within Euclidean distance `radius` of `center`."""

    center: Vector
    radius: Positive = 1.0

    def __post_init__(self) -> None:
        check_dimension(len(self.center))

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.center, self.radius * np.eye(len(self.center)), UnitBall())


@component
class Ellipsoid(Body):
    """The actions `center + matrix @ u` with |u| <= 1. The matrix may have any shape and rank.

    For {a : (a - c)^T S^-1 (a - c) <= 1}, pass `numpy.linalg.cholesky(S)`.
    """

    center: Vector
    matrix: Matrix

    def __post_init__(self) -> None:
        check_dimension(len(self.center))
        if len(self.matrix) != len(self.center):
            raise InputError(
                f"center has {len(self.center)} coordinates, but matrix has {len(self.matrix)} rows"
            )

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.center, _independent_axes(self.matrix), UnitBall())


def _independent_axes(matrix: Floats) -> Floats:
    """A matrix of full column rank that maps the unit ball to the same ellipsoid."""
    span = span_of(matrix.T)
    return matrix if span.rank == matrix.shape[1] else span.whiten(matrix.T).basis
