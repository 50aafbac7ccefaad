"""A polytope's chart, checked against linear programs on the constraints as the user gave them."""

from typing import NoReturn

import numpy as np

from jaxbandit.actions.base import TOLERANCE, Flags
from jaxbandit.actions.chart import Chart, Facets
from jaxbandit.actions.polyhedra import linear_program, minimise_over
from jaxbandit.actions.tableau import DOUBTFUL, unit_rows
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Floats

# The solver's tolerance is absolute, about 1e-7. It sees the polytope at this size.
SIZE = 1e5


def check_chart(chart: Chart, normals: Floats, limits: Floats, equal: Flags, units: Floats) -> None:
    """Refuse a chart that is not {normals @ a <= limits, with equality in the `equal` rows}."""
    offset, matrix = chart.offset / units, chart.matrix / units[:, None]
    normals, limits = unit_rows(normals * units, limits)
    along, across = _directions(matrix)
    points = np.zeros((2, chart.dimension))
    if isinstance(shape := chart.shape, Facets):
        points = minimise_over(shape.normals, shape.distances, along @ matrix)
    best = offset + points @ matrix.T
    reach = np.abs(offset) + np.abs(matrix).sum(axis=1) * np.abs(points).max(initial=1.0)

    # The chart must hold no more than the constraints do: its best actions satisfy them.
    excess = best @ normals.T - limits
    excess = np.where(equal, np.abs(excess), excess).max(axis=0)
    rounding = DOUBTFUL * (np.abs(normals) @ reach + reach.max() / 100)
    if (broken := excess > TOLERANCE * np.abs(normals @ matrix).sum(axis=1) + rounding).any():
        _refuse(f"a best action breaks constraint {broken.argmax() + 1}")

    # And no less: the solver gets no further, whether along the affine hull or off it.
    zoom = (reach.max() or min(np.abs(limits[limits != 0]), default=1.0)) / SIZE
    directions = np.vstack([along, across])
    found = zoom * _solve(directions, normals, np.minimum(limits, 1e4 * SIZE * zoom) / zoom, equal)
    expected = np.vstack([best, np.tile(offset, (len(across), 1))])
    room = TOLERANCE * np.abs(directions @ matrix).sum(axis=1) + 1e-10 * SIZE * zoom
    if (((expected - found) * directions).sum(axis=1) > room).any():
        _refuse("a linear program finds an action outside it")


def _directions(matrix: Floats) -> tuple[Floats, Floats]:
    """A random direction and its opposite; and such a pair across the columns of `matrix`, if any is."""
    d, m = matrix.shape
    along = np.random.default_rng(0).normal(size=d) / d
    pair = np.array([[1.0], [-1.0]])
    if m == d:
        return pair * along, np.zeros((0, d))
    widths = np.abs(matrix).sum(axis=1)
    widths[widths == 0] = widths[widths > 0].min(initial=widths.max() or 1.0)
    axes = np.linalg.qr(matrix / widths[:, None])[0]
    across = (along - axes @ (along @ axes)) / widths
    return pair * along, pair * across / np.abs(across).sum()


def _solve(directions: Floats, normals: Floats, limits: Floats, equal: Flags) -> Floats:
    """The solver's best point for each direction. One call solves them all."""
    from scipy import sparse

    count = len(directions)
    below, level = (sparse.block_diag([sparse.csr_array(normals[rows])] * count) for rows in (~equal, equal))
    solution = linear_program(
        (directions / np.abs(directions).max(axis=1, keepdims=True)).ravel(),
        tolerance=1e-7,
        A_ub=below,
        b_ub=np.tile(limits[~equal], count),
        A_eq=level,
        b_eq=np.tile(limits[equal], count),
    )
    if not solution.success:
        _refuse(f"the linear solver says: {solution.message}")
    return solution.x.reshape(count, -1)


def _refuse(finding: str) -> NoReturn:
    raise InputError(
        f"the polytope is too badly scaled to describe reliably ({finding}). Choose units in which its "
        "coordinates have similar ranges, and write the equalities that you know of in A_eq"
    )
