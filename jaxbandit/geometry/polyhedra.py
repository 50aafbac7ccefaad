"""Linear programs, vertices and extreme points of well-scaled polyhedra, by way of SciPy."""

from math import comb
from typing import Any

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.geometry.pivoting import pivoted
from jaxbandit.geometry.rows import Flags, Indices, blocks
from jaxbandit.geometry.span import squared_norms
from jaxbandit.inputs.fields import Floats
from jaxbandit.inputs.limits import MAX_COMPARED_ROWS

# Above this dimension, dense pivots lose to the library's sparse ones.
MAX_PIVOTED = 128
# Above this one, so few points are inside the hull of the outermost that screening them gains nothing.
MAX_SCREENED = 12
OUTERMOST = 512


def linear_program(cost: Floats, tolerance: float = 1e-10, **constraints: Any) -> Any:
    """`scipy.optimize.linprog`, by default with free variables and the tightest tolerances it has."""
    from scipy.optimize import linprog

    options = {
        "primal_feasibility_tolerance": tolerance,
        "dual_feasibility_tolerance": 1e-10,
        "presolve": False,
    }
    constraints = {"bounds": (None, None), **constraints}
    solution = linprog(cost, method="highs-ds", options=options, **constraints)
    if solution.status == 4:  # numerical trouble, which the solver's own defaults often get past
        solution = linprog(cost, **constraints)
    return solution


def solved(solution: Any) -> Any:
    """The result of a linear program that is known to have an optimum."""
    if not solution.success:
        raise InputError(f"the polytope is too badly scaled for the linear solver: {solution.message}")
    return solution


def minimise_over(normals: Floats, distances: Floats, directions: Floats) -> Floats:
    """For each direction, a vertex of {normals @ x <= distances} that minimises <direction, x>."""
    size, m = np.abs(directions).max(axis=1, keepdims=True), directions.shape[1]
    directions = directions / np.where(size > 0, size, 1.0)
    best, proven = np.empty_like(directions), np.zeros(len(directions), bool)
    for block in blocks(len(directions) * (m <= MAX_PIVOTED), len(normals) + m * m, entries=2**17):
        best[block], proven[block] = pivoted(normals, distances, directions[block])
    if not proven.all():
        best[~proven] = _by_library(normals, distances, directions[~proven])
    return best


def _by_library(normals: Floats, distances: Floats, directions: Floats) -> Floats:
    from scipy import sparse

    best = np.empty_like(directions)
    # Several programs go in one call, because setting a call up costs more than solving a small one.
    for block in blocks(len(directions), normals.size, entries=2**14):
        count = len(directions[block])
        stacked = sparse.kron(sparse.identity(count), normals, format="csc")
        solution = linear_program(directions[block].ravel(), A_ub=stacked, b_ub=np.tile(distances, count))
        best[block] = solved(solution).x.reshape(count, -1)
    return best


def most_vertices(facets: int, dimension: int) -> int:
    """McMullen's upper bound on the vertices of a polytope with so many facets, and the other way round."""
    if dimension == 0:
        return 1
    half, rest = dimension // 2, (dimension + 1) // 2
    return comb(facets - rest, half) + comb(facets - half - 1, rest - 1)


def polar_vertices(rows: Floats) -> Floats:
    """The vertices of the bounded polytope {rows @ x <= 1}."""
    from scipy.spatial import HalfspaceIntersection, QhullError

    count, dimension = rows.shape
    if dimension == 0:
        return np.zeros((1, 0))
    if dimension == 1:
        return 1 / np.array([[rows.min()], [rows.max()]])
    halfspaces = np.column_stack([rows, -np.ones(count)])
    if count == dimension + 1:  # a simplex: each vertex lies on all the facets but one
        homogeneous = np.linalg.inv(halfspaces).T
        return homogeneous[:, :-1] / homogeneous[:, -1:]
    try:
        # Facets that are coplanar up to rounding are merged, so that each vertex comes out once.
        vertices = HalfspaceIntersection(halfspaces, np.zeros(dimension), qhull_options="Qx Q12 C-1e-11")
    except QhullError as error:
        raise InputError(f"Qhull could not enumerate the polytope: {str(error).splitlines()[0]}") from error
    return vertices.intersections


def distance_to_hull(points: Floats, target: Floats) -> float:
    """About the distance from `target` to the convex hull of `points`: zero just when it is inside."""
    from scipy.optimize import nnls

    system = np.vstack([points.T, np.ones(len(points))])
    return float(nnls(system, np.append(target, 1.0), maxiter=100 * max(system.shape))[1])


def _plainly_inside(points: Floats) -> Flags:
    """Which lie strictly inside the hull of the outermost few, which takes a time linear in their number."""
    outer = points[np.argsort(-squared_norms(points))[:OUTERMOST]]
    inside = np.empty(len(points), bool)
    for block in blocks(len(points), OUTERMOST, entries=2**17):
        # A point is inside just when its product with all of the polar body is below 1.
        polar, proven = pivoted(outer, np.ones(OUTERMOST), -points[block])
        inside[block] = proven & (np.einsum("ij,ij->i", polar, points[block]) < 1 - 1e-6)
    return inside


def extreme_points(points: Floats) -> Indices:
    """The indices of the vertices of the hull of well-scaled, full-dimensional points, without repeats."""
    from scipy.spatial import ConvexHull

    count, dimension = points.shape
    if dimension == 0:
        return np.zeros(1, np.intp)
    if dimension == 1:
        return np.unique([points.argmin(), points.argmax()])
    indices = np.sort(np.unique(points, axis=0, return_index=True)[1])
    if dimension <= 5 and count > 200:
        indices = indices[np.sort(ConvexHull(points[indices]).vertices)]
    if len(indices) > MAX_COMPARED_ROWS:
        raise InputError(
            f"{len(indices):,} points in {dimension} dimensions may be vertices of the hull, and the limit "
            f"is {MAX_COMPARED_ROWS:,}. Give them as a FiniteSet, which has the same best actions"
        )
    if len(indices) > 2 * OUTERMOST and dimension <= MAX_SCREENED:
        indices = indices[~_plainly_inside(points[indices])]
    points = points[indices]
    # A point that alone goes furthest in its own direction is a vertex, and needs no search.
    rivals = np.empty(len(points))
    for block in blocks(len(points), len(points)):
        products = points[block] @ points.T
        np.fill_diagonal(products[:, block], -np.inf)
        rivals[block] = products.max(axis=1)
    kept = np.ones(len(points), bool)
    for index in np.flatnonzero(rivals > squared_norms(points) - 1e-8)[::-1]:
        kept[index] = False
        kept[index] = distance_to_hull(points[kept], points[index]) > 1e-9
    return indices[kept]
