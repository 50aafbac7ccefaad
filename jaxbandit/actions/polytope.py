"""Polytopes given by inequalities and equalities."""

from functools import cached_property

import numpy as np

from jaxbandit.actions.base import check_dimension
from jaxbandit.actions.body import Body
from jaxbandit.actions.chart import Chart, Facets
from jaxbandit.actions.crosscheck import check_chart
from jaxbandit.actions.interior import relative_interior
from jaxbandit.actions.polyhedra import extreme_points
from jaxbandit.actions.rounding import rounded
from jaxbandit.actions.tableau import balanced_units
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Floats, Matrix, Vector, component
from jaxbandit.inputs.limits import MAX_COMPARED_ROWS


@component
class Polytope(Body):
    """The actions with `A @ a <= b` and, if given, `A_eq @ a == b_eq`.

    Rows may repeat, be redundant or zero, or force equalities between them. An empty or unbounded
    polytope is refused.
    """

    A: Matrix
    b: Vector
    A_eq: Matrix | None = None
    b_eq: Vector | None = None

    def __post_init__(self) -> None:
        check_dimension(self.A.shape[1])
        _check_rows(self.A, self.b, "A", "b")
        if (self.A_eq is None) != (self.b_eq is None):
            raise InputError("give both A_eq and b_eq, or neither")
        if self.A_eq is not None and self.b_eq is not None:
            _check_rows(self.A_eq, self.b_eq, "A_eq", "b_eq")
            if self.A_eq.shape[1] != self.A.shape[1]:
                raise InputError(f"A has {self.A.shape[1]} columns, but A_eq has {self.A_eq.shape[1]}")
        if (rows := len(self.A) + (0 if self.A_eq is None else len(self.A_eq))) > MAX_COMPARED_ROWS:
            raise InputError(f"the polytope has {rows:,} constraints, and the limit is {MAX_COMPARED_ROWS:,}")
        _ = self.chart  # finding it is what shows the polytope to be non-empty and bounded

    @cached_property
    def chart(self) -> Chart:
        normals, limits = self.A, self.b
        if self.A_eq is not None and self.b_eq is not None:
            normals, limits = np.vstack([normals, self.A_eq]), np.concatenate([limits, self.b_eq])
        constraints = normals, limits, np.arange(len(limits)) >= len(self.b), balanced_units(normals)
        chart = _without_redundant_rows(rounded(*relative_interior(*constraints)))
        check_chart(chart, *constraints)
        return chart


def _without_redundant_rows(chart: Chart) -> Chart:
    if not isinstance(chart.shape, Facets):
        return chart
    # A row is needed just when it is a vertex of the polar body.
    rows = chart.shape.polar
    needed = extreme_points(rows)
    return chart if len(needed) == len(rows) else rounded(chart.offset, chart.matrix, rows[needed])


def _check_rows(normals: Floats, limits: Floats, normals_name: str, limits_name: str) -> None:
    if len(normals) != len(limits):
        raise InputError(
            f"{normals_name} has {len(normals)} rows, but {limits_name} has {len(limits)} entries"
        )
