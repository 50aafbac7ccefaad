"""The largest leverage over a convex body: exact where that is feasible, otherwise bounded from above.

In a chart's coordinates the leverage is |centre + matrix @ x|^2, a convex function to be maximised.
"""

import numpy as np

from jaxbandit.actions import Body, Cube, Facets, Membership, Span, UnitBall
from jaxbandit.design.frank_wolfe import leverages
from jaxbandit.design.relaxation import relaxation_bound
from jaxbandit.geometry.polyhedra import extreme_points, polar_vertices
from jaxbandit.geometry.span import squared_norms
from jaxbandit.inputs.fields import Floats

# Up to this dimension, checking every vertex of a cube takes a fraction of a second.
MAX_CHECKED_CUBE = 18
# Up to this one, so does listing the vertices of a few hundred half-spaces.
MAX_CUT_DIMENSION = 6


def largest_leverage(body: Body, whitened: Span, support: Floats) -> tuple[float, bool]:
    """g over the whole body for the design that `whitened` whitens, and whether it is exact."""
    if body.generators is not None:
        return leverages(body.generators, whitened.dual.T).max(), True
    chart = body.chart
    centre, matrix = whitened.dual @ chart.offset, whitened.dual @ chart.matrix
    match chart.shape:
        case UnitBall():
            return _over_ball(centre, matrix), True
        case Cube() if chart.dimension <= MAX_CHECKED_CUBE:
            return _over_points(centre, matrix, Cube().vertices(chart.dimension)), True
        case Cube():
            bound = relaxation_bound(centre, matrix, Cube.facets(chart.dimension))
        case Facets() as facets:
            bound = relaxation_bound(centre, matrix, facets)
        case Membership(enclosure=(middle, axes)):
            bound = _over_ball(centre + matrix @ middle, matrix @ axes)
        case Membership() as shape:
            gradients = support[: 4 * chart.dimension] @ whitened.dual.T @ matrix
            bound = _over_halfspaces(centre, matrix, shape, np.vstack([chart.matrix, gradients]))
    # A bound that a point of the support attains is the maximum.
    return bound, bool(bound <= leverages(support, whitened.dual.T).max() * (1 + 1e-9))


def _over_points(centre: Floats, matrix: Floats, points: Floats) -> float:
    return squared_norms(centre + points @ matrix.T).max()


def _over_ball(centre: Floats, matrix: Floats) -> float:
    """The trust-region problem. Its dual is convex in one variable, and has no gap."""
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    pull = (centre @ matrix @ vectors) ** 2
    top = values.max(initial=0.0)
    low, high = 0.0, np.sqrt(pull.sum()) + 1e-300
    for _ in range(60):
        middle = (low + high) / 2
        with np.errstate(all="ignore"):
            low, high = (middle, high) if (pull / (middle + (top - values)) ** 2).sum() > 1 else (low, middle)
    return centre @ centre + top + high + (pull / (high + (top - values))).sum()


def _over_halfspaces(centre: Floats, matrix: Floats, shape: Membership, normals: Floats) -> float:
    """Bound the leverage over a polytope made of the body's supporting half-spaces, from `normals` on."""
    m = matrix.shape[1]

    def supporting(directions: Floats) -> Floats:
        return directions / np.einsum("ij,ij->i", shape.minimise(-directions), directions)[:, None]

    # The relaxation gains nothing from half-spaces in arbitrary directions, but listing corners does.
    arbitrary = np.random.default_rng(0).normal(size=(20 * m if m <= MAX_CUT_DIMENSION else 0, m))
    normals = np.vstack([normals[normals.any(axis=1)], np.eye(m), arbitrary])
    rows = supporting(np.vstack([normals, -normals]))
    if m > MAX_CUT_DIMENSION:
        rows = rows[extreme_points(rows)]
        lengths = np.sqrt(squared_norms(rows))
        return relaxation_bound(centre, matrix, Facets(rows / lengths[:, None], 1 / lengths))
    # In few dimensions, cut off the worst corners until they are close to the body, or too many.
    for _ in range(30):
        corners = centre + polar_vertices(rows) @ matrix.T
        bound = squared_norms(corners).max()
        gradients = corners[np.argsort(-squared_norms(corners))[: len(rows) // 2]] @ matrix
        reached = _over_points(centre, matrix, shape.minimise(-gradients[:1]))
        if bound <= reached * (1 + 1e-4) or len(corners) > 20_000 or len(rows) > 2000:
            break
        rows = np.vstack([rows, supporting(gradients)])
    return bound
