"""A polytope's chart, checked against linear programs on the constraints as the user gave them."""

from typing import NamedTuple, NoReturn

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.polyhedra import linear_program, minimise_over
from jaxbandit.geometry.rows import TOLERANCE, Flags
from jaxbandit.geometry.shapes import Facets
from jaxbandit.geometry.tableau import DOUBTFUL, DUST, unit_rows
from jaxbandit.inputs.fields import Floats

# The solver's tolerance is absolute. It sees the polytope at this size.
SOLVER_TOLERANCE = 1e-7
SIZE = 1e5
# The solver fails on a body that is much thinner than this, in a direction that is not a coordinate.
THIN = 1e-4
# Small programs cost little more than the call to the solver, so small polytopes get several directions.
MOST_DIRECTIONS = 8
FEW_ENTRIES = 1000


class Constraints(NamedTuple):
    """{normals @ a <= limits, with equality in the `equal` rows}."""

    normals: Floats
    limits: Floats
    equal: Flags


def check_chart(chart: Chart, normals: Floats, limits: Floats, equal: Flags, units: Floats) -> None:
    """Refuse a chart that is not the set of these `Constraints`. `units` balance their columns."""
    chart = Chart(chart.offset / units, chart.matrix / units[:, None], chart.shape)
    given = Constraints(*unit_rows(normals * units, limits), equal)
    d, m = chart.matrix.shape
    widths = np.abs(chart.matrix).sum(axis=1)
    widths[widths == 0] = widths[widths > 0].min(initial=widths.max() or 1.0)
    axes, lengths, _ = np.linalg.svd(chart.matrix / widths[:, None])
    thinness, count = lengths.min(initial=1.0), FEW_ENTRIES // int(np.count_nonzero(normals))
    along = np.random.default_rng(0).normal(size=(min(max(count, 1), MOST_DIRECTIONS), d))
    across = (along[: int(m < d)] @ axes[:, m:]) @ axes[:, m:].T / widths

    seen, shown = chart, given
    if thinness < THIN:  # so show it the same constraints in coordinates that stretch the body
        stretch = np.column_stack([chart.matrix, thinness * widths[:, None] * axes[:, m:]])
        slacks = given.limits - given.normals @ chart.offset
        shown = Constraints(*unit_rows(given.normals @ stretch, slacks), equal)
        seen, across = Chart(np.zeros(d), np.eye(d, m), chart.shape), across @ stretch
    along = np.vstack([along, -along])
    points = np.zeros((len(along), m))
    if isinstance(shape := chart.shape, Facets):
        points = minimise_over(shape.normals, shape.distances, along @ seen.matrix)
    _check_not_too_large(chart, given, points)
    # Across the affine hull, every action is best.
    directions, points = np.vstack([along, across, -across]), np.pad(points, [(0, 2 * len(across)), (0, 0)])
    _check_not_too_small(seen, shown, directions, points, min(SIZE, 1e3 * SIZE * thinness))


def _check_not_too_large(chart: Chart, given: Constraints, points: Floats) -> None:
    """The chart's actions at these points, and its axes, must keep to the constraints."""
    normals, limits, equal = given
    excess, reach = chart.to_actions(points) @ normals.T - limits, _reach(chart, points)
    excess = np.where(equal, np.abs(excess), excess).max(axis=0)
    rounding = DOUBTFUL * (np.abs(normals) @ reach + reach.max() / 100)
    if (broken := excess > TOLERANCE * np.abs(normals @ chart.matrix).sum(axis=1) + rounding).any():
        _refuse(f"a best action breaks constraint {broken.argmax() + 1}")
    # Each equality is judged by its own terms, however small, so that rounding cannot pass for an axis.
    terms = np.where(np.abs(normals[equal]) < DUST, 0.0, normals[equal])
    drift, size = np.abs(terms @ chart.matrix).sum(axis=1), np.abs(terms) @ np.abs(chart.matrix).sum(axis=1)
    if (broken := drift > TOLERANCE * size).any():
        _refuse(f"its axes break equality {broken.argmax() + 1}")


def _check_not_too_small(
    chart: Chart, given: Constraints, directions: Floats, points: Floats, size: float
) -> None:
    """The solver, which sees the body at this size, must not beat the chart's best point in a direction."""
    limits = given.limits
    zoom = (_reach(chart, points).max() or min(np.abs(limits[limits != 0]), default=1.0)) / size
    directions = directions / np.abs(directions).sum(axis=1, keepdims=True)
    found = zoom * _solve(directions, given._replace(limits=np.minimum(limits, 1e4 * size * zoom) / zoom))
    room = TOLERANCE * np.abs(directions @ chart.matrix).sum(axis=1) + 100 * SOLVER_TOLERANCE * zoom
    if (((chart.to_actions(points) - found) * directions).sum(axis=1) > room).any():
        _refuse("a linear program finds an action outside it")


def _reach(chart: Chart, points: Floats) -> Floats:
    """A bound on each coordinate of the actions at these points."""
    return np.abs(chart.offset) + np.abs(chart.matrix).sum(axis=1) * np.abs(points).max(initial=1.0)


def _solve(directions: Floats, given: Constraints) -> Floats:
    """The solver's best point for each direction. One call solves them all."""
    from scipy import sparse

    (normals, limits, equal), count = given, len(directions)
    below, level = (
        sparse.kron(sparse.identity(count), sparse.coo_array(normals[rows]), "coo")
        for rows in (~equal, equal)
    )
    solution = linear_program(
        (directions / np.abs(directions).max(axis=1, keepdims=True)).ravel(),
        tolerance=SOLVER_TOLERANCE,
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
