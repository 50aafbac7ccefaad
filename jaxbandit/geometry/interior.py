"""From a user's inequalities and equalities to the affine hull and a point well inside.

Linear solvers work to absolute tolerances, so their answers are only taken as hints. Whether a polytope
is empty, flat or merely thin is decided in float64, relative to the size of the numbers that define it.
"""

from typing import NamedTuple

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.geometry.polyhedra import linear_program, solved
from jaxbandit.geometry.rounding import newton_step
from jaxbandit.geometry.rows import Flags, Indices
from jaxbandit.geometry.span import RANK_TOLERANCE, span_of
from jaxbandit.geometry.tableau import DUST, Tableau
from jaxbandit.inputs.fields import Floats

# The solver sees no constraint further away than this, in units of the distances that it is resolving.
FAR = 1e6
# A slack that cannot exceed this many times its rounding is zero.
FLAT = 4


class EmptyError(InputError):
    """No point satisfies all the constraints."""


class Interior(NamedTuple):
    """The polytope {point + basis @ x : rows @ x <= 1}, which is full-dimensional in x."""

    point: Floats
    basis: Floats
    rows: Floats


def relative_interior(normals: Floats, limits: Floats, equal: Flags, units: Floats) -> Interior:
    """Describe {normals @ a <= limits, with equality in the `equal` rows}, or refuse it."""
    tableau, equal = Tableau(normals, limits, units), equal.copy()
    tableau.impose(np.flatnonzero(equal))
    while True:
        free = tableau.varying()
        axes = _even_axes(tableau.entries[free, 1:])
        point, tight = _inner_point(tableau, free, axes)
        _check_constant_rows(tableau, point, equal)
        if not tight.size:
            break
        equal[tight] = True
        tableau.impose(tight)
    if axes.shape[1] < tableau.dimension or not _bounded(tableau.entries[free, 1:] @ axes):
        raise InputError(
            f"the polytope is unbounded: its {len(limits)} constraints do not enclose a region of "
            f"R^{len(units)}. Add bounds on the coordinates that can run away"
        )
    if tableau.dimension:
        point = tableau.move_to_nearest(free, _central_slacks(tableau, free, point, axes))
    slacks, basis = _clear_slacks(tableau, free, point), tableau.entries[tableau.coordinates, 1:] * point
    centre, noise = tableau.at(point, tableau.coordinates)
    centre[~basis.any(axis=1) & (np.abs(centre) <= FLAT * noise)] = 0.0
    if span_of(basis.T).rank < tableau.dimension:
        raise _too_thin()
    rows = -tableau.entries[free, 1:] * point / slacks[:, None]
    return Interior(units * centre, units[:, None] * basis, rows)


def _even_axes(rows: Floats) -> Floats:
    """Directions in which the rows are spread evenly enough for the solver. They span what the rows do."""
    if not rows.size:
        return np.zeros((rows.shape[1], 0))
    span = span_of(rows / np.linalg.norm(rows, axis=1, keepdims=True))
    # The coordinates' own axes keep the programs sparse, and so quick.
    is_even = span.rank == rows.shape[1] and np.abs(span.dual).max() < 1e4
    return np.eye(span.rank) if is_even else span.dual.T


def _inner_point(tableau: Tableau, free: Indices, axes: Floats) -> tuple[Floats, Indices]:
    """A point strictly inside or, failing that, rows that hold with equality on the whole polytope."""
    point = np.zeros(tableau.dimension)
    slack, noise = tableau.at(point, free)
    if (slack > FAR * noise).all():
        return point, free[:0]
    rows = -tableau.entries[free, 1:] @ axes
    lengths = np.linalg.norm(rows, axis=1)
    rows, at_origin = rows / lengths[:, None], slack
    # Start from the nearest constraints, so that those which stand for infinity set no scale.
    distances = (slack - 2 * noise) / lengths
    zoom = max(-distances.min(), min(distances[distances > 0], default=0.0)) or 1.0
    for _ in range(30):
        step, multipliers = _largest_ball(rows, np.minimum(distances, FAR * zoom) / zoom)
        is_cut_short = multipliers[distances > FAR * zoom].any()
        step = zoom * axes @ step
        point = np.where(np.abs(point + step) > RANK_TOLERANCE * np.abs(step), point + step, 0.0)
        slack, noise = tableau.at(point, free)
        if (slack > noise).all():
            return point, free[:0]
        distances = (slack - 2 * noise) / lengths
        if is_cut_short or not multipliers.any():
            zoom = max(1e3 * zoom if is_cut_short else 0.0, -distances.min()) or 1e3 * zoom
            continue
        # This mean of the slacks is the same at every point. Rounding may hide a zero at one of the two.
        weights = multipliers / lengths
        gap = min(weights @ slack, weights @ at_origin, key=abs)
        if gap < -weights @ _forgiven(tableau, point, noise):
            raise _empty(free[multipliers > 0])
        if gap <= FLAT * weights @ noise:
            tight = multipliers > 1e-6 * multipliers.max()
            if (np.abs(slack) <= FLAT * noise)[tight].all():
                touching = np.abs(slack) <= FLAT * noise
                tight[touching] |= _never_loose(rows[touching])
            return point, free[tight]
        zoom = max(gap, -distances.min())
    raise InputError("the polytope is too badly scaled to find a point inside: rescale its coordinates")


def _largest_ball(rows: Floats, distances: Floats) -> tuple[Floats, Floats]:
    """The centre of the largest ball, of radius up to 1, and the multipliers of the rows that stop it."""
    system = np.column_stack([rows, np.ones(len(rows))])
    cost, bounds = np.append(np.zeros(rows.shape[1]), -1.0), [(None, None)] * rows.shape[1] + [(None, 1.0)]
    solution = solved(linear_program(cost, A_ub=system, b_ub=distances, bounds=bounds))
    multipliers = -solution.ineqlin.marginals
    return solution.x[:-1], np.where(multipliers > 1e-9, multipliers, 0.0)


def _never_loose(rows: Floats) -> Flags:
    """Which rows are zero on the whole cone {rows @ x <= 0}. One program here saves one for each row."""
    from scipy import sparse

    count, m = rows.shape
    # In a cone, all the slacks that can be positive can be 1 at once.
    solution = linear_program(
        np.repeat([0.0, -1.0], [m, count]),
        A_ub=sparse.hstack([sparse.csr_array(rows), sparse.identity(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * m + [(0, 1)] * count,
    )
    return solution.x[m:] < 0.5 if solution.success else np.zeros(count, bool)


def _forgiven(tableau: Tableau, point: Floats, noise: Floats) -> Floats:
    """The violation of each row that is put down to rounding, here or when the user computed its limit."""
    return 100 * noise + 10 * DUST * np.abs(tableau.at(point, tableau.coordinates)[0]).max()


def _check_constant_rows(tableau: Tableau, point: Floats, equal: Flags) -> None:
    slack, noise = tableau.at(np.zeros_like(point), tableau.slacks)
    broken = np.where(equal, np.abs(slack), -slack) > 2 * _forgiven(tableau, point, noise)
    broken[tableau.varying()] = False
    if broken.any():
        raise _empty(np.flatnonzero(broken | equal))


def _central_slacks(tableau: Tableau, free: Indices, point: Floats, axes: Floats) -> Floats:
    """The slacks near the analytic centre, where each is a fair share of the largest that it can be."""
    normals = -tableau.entries[free, 1:]
    for _ in range(2000):
        slacks = _clear_slacks(tableau, free, point)
        whitening, step, error = newton_step(normals @ axes / slacks[:, None], np.ones(len(free)))
        if error < 0.5:
            return slacks
        axes = axes @ whitening
        point = point + axes @ step
    raise _too_thin()


def _clear_slacks(tableau: Tableau, free: Indices, point: Floats) -> Floats:
    slacks, noise = tableau.at(point, free)
    if (slacks <= noise / 10).any():
        raise _too_thin()
    return slacks


def _bounded(rows: Floats) -> bool:
    """Rows of full column rank enclose a region just when a positive combination of them vanishes."""
    if rows.size == 0:
        return True
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    zeros = np.zeros(rows.shape[1])
    return bool(linear_program(np.ones(len(rows)), A_eq=rows.T, b_eq=zeros, bounds=(1, None)).success)


def _too_thin() -> InputError:
    return InputError(
        "the polytope is over 1e12 times as long as it is wide, which float64 cannot hold. If a huge limit "
        "stands for infinity, some action reaches it: bound that direction, such as a cycle of flows"
    )


def _empty(rows: np.ndarray) -> EmptyError:
    listed = ", ".join(str(row + 1) for row in rows[:12]) + (", ..." if len(rows) > 12 else "")
    return EmptyError(
        f"the polytope is empty: no point satisfies constraints {listed} together "
        "(counting from 1, inequalities first)"
    )
