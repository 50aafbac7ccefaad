"""The mean of uniform play: over the rows of a finite set, or over the volume of a body."""

from weakref import WeakKeyDictionary

import numpy as np

from jaxbandit.actions.affine import Affine
from jaxbandit.actions.arms import Arms
from jaxbandit.actions.base import ActionSet
from jaxbandit.actions.body import Body
from jaxbandit.actions.convex import LpBall
from jaxbandit.actions.hull import Hull
from jaxbandit.actions.simplex import Simplex
from jaxbandit.geometry.polyhedra import most_vertices
from jaxbandit.geometry.shapes import Cube, Facets, UnitBall
from jaxbandit.geometry.span import affine_hull
from jaxbandit.inputs.fields import Floats

# Polytopes are triangulated if they have at most this many vertices and boundary simplices, at worst.
MAX_PIECES = 100_000
# Mirror images may differ by this much, in well-rounded coordinates.
ROUNDING = 1e-9

_known: WeakKeyDictionary[ActionSet, Floats | None] = WeakKeyDictionary()


def centroid(actions: ActionSet) -> Floats | None:
    """The exact (d,) mean of a uniformly drawn action, or None where there is no cheap way to find it."""
    if actions not in _known:
        _known[actions] = _find(actions)
    return _known[actions]


def _find(actions: ActionSet) -> Floats | None:
    if isinstance(actions, Arms | Simplex):
        return np.full(actions.dimension, 1 / actions.dimension)
    if not isinstance(actions, Body):
        return actions.vertices.mean(axis=0)
    if isinstance(actions, LpBall):
        return np.zeros(actions.d)
    if isinstance(actions, Affine):
        if actions.affine_dimension == actions.body.affine_dimension:
            if (inner := centroid(actions.body)) is None:
                return None
            return actions.matrix @ inner + (0.0 if actions.offset is None else actions.offset)
        if (points := actions.generators) is not None:
            return _of_hull(points, actions.affine_dimension)
    if isinstance(actions, Hull):
        return _of_hull(actions.points, actions.affine_dimension)
    chart = actions.chart
    if isinstance(chart.shape, Cube | UnitBall):
        return chart.offset
    if isinstance(chart.shape, Facets) and (point := _of_facets(chart.shape)) is not None:
        return chart.to_actions(point)
    return None


def _of_facets(shape: Facets) -> Floats | None:
    if (opposite := _opposites(shape.normals)) is not None:
        middles = (shape.distances - shape.distances[opposite]) / 2
        centre = np.linalg.lstsq(shape.normals, middles)[0]
        if np.abs(shape.normals @ centre - middles).max() <= ROUNDING:
            return centre
    m = shape.normals.shape[1]
    return _of_hull(shape.vertices(m), m) if shape.most_vertices <= MAX_PIECES // 10 else None


def _of_hull(points: Floats, m: int) -> Floats | None:
    """The centroid of the hull of points of affine dimension m."""
    points = np.unique(points, axis=0)
    mean, span = affine_hull(points, m)
    if len(points) == m + 1 or m == 0:
        return mean
    rounded = (points - mean) @ span.dual.T
    if m == 1:
        return mean + span.basis[:, 0] * (rounded.min() + rounded.max()) / 2
    if _opposites(rounded) is not None:
        return mean
    if most_vertices(len(points), m) > MAX_PIECES:
        return None
    return mean + span.basis @ _by_triangulation(rounded)


def _by_triangulation(points: Floats) -> Floats:
    """Weigh the cones from the origin, which is inside, to the simplices of the boundary."""
    from scipy.spatial import ConvexHull

    # Qhull's own triangulation of a flat face may overlap itself. Joggling only chooses the simplices.
    corners = points[ConvexHull(points, qhull_options="QJ").simplices]
    volumes = np.abs(np.linalg.det(corners))
    return volumes @ corners.sum(axis=1) / (volumes.sum() * (points.shape[1] + 1))


def _opposites(rows: Floats) -> np.ndarray | None:
    """For each row, the index of its negative; None unless every row has one."""
    # Along a generic direction, the negatives come in the reverse order.
    order = np.argsort(rows @ np.random.default_rng(0).normal(size=rows.shape[1]))
    opposite = np.empty_like(order)
    opposite[order] = order[::-1]
    return opposite if np.abs(rows + rows[opposite]).max() <= ROUNDING else None
