"""Polytopes given by inequalities and equalities."""

from functools import cached_property

import numpy as np

from jaxbandit.actions.body import Body
from jaxbandit.errors import InputError
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.crosscheck import check_chart
from jaxbandit.geometry.interior import EmptyError, relative_interior
from jaxbandit.geometry.polyhedra import extreme_points
from jaxbandit.geometry.rounding import rounded
from jaxbandit.geometry.shapes import Facets
from jaxbandit.geometry.tableau import NOISE, balanced_units
from jaxbandit.inputs.fields import Floats, Matrix, Vector, component
from jaxbandit.inputs.limits import MAX_COMPARED_ROWS, check_dimension

# A larger number is never put down to the user's rounding, however large the others are.
COMPUTED_ZERO = 1e-10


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
        # A row that is negligible in every column is rounding, such as `A @ null_space(A)` leaves.
        is_negligible = np.abs(normals) <= np.minimum(NOISE * np.abs(normals).max(axis=0), COMPUTED_ZERO)
        is_real = ~is_negligible.all(axis=1) | (np.abs(limits) > COMPUTED_ZERO)
        normals, limits = normals * is_real[:, None], limits * is_real
        equal, units = np.arange(len(limits)) >= len(self.b), balanced_units(normals)
        try:
            interior = relative_interior(normals, limits, equal, units)
        except EmptyError:  # perhaps only because a limit such as 0.3 - 0.1 - 0.2 is not quite zero
            is_real = np.abs(limits) > min(NOISE * np.abs(limits).max(), COMPUTED_ZERO)
            interior = relative_interior(normals, limits * is_real, equal, units)
        chart = _without_redundant_rows(rounded(*interior))
        check_chart(chart, normals, limits, equal, units)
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
