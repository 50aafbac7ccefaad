"""A design carried over to the actions that a policy plays."""

import numpy as np

from jaxbandit.actions import ActionSet, Body, Cube
from jaxbandit.actions.base import once_per_set
from jaxbandit.design.bodies import cube_design
from jaxbandit.design.choose import given_design, optimal_design, uniform_design
from jaxbandit.design.finite import WIDEST_TIE, design_on
from jaxbandit.design.measure import CubeDesign, Design
from jaxbandit.geometry.span import squared_norms
from jaxbandit.inputs.fields import Floats

_optimal_design = once_per_set(optimal_design)


def default_design(actions: ActionSet, played: ActionSet) -> Design:
    """`optimal_design(actions)` on `played`, which is `actions` or its vertices. A sweep finds it once."""
    design = _optimal_design(actions)
    return design if played is actions else carried_to(played, design)


@once_per_set
def carried_to(played: ActionSet, design: Design) -> Design:
    """The same distribution, with its g over `played`. It is refused unless it lies in that set."""
    if isinstance(design, CubeDesign):
        return _cube_carried_to(played, design)
    rows = design.indices
    if (
        rows is not None
        and not isinstance(played, Body)
        and rows.max() < len(played.vertices)
        and design.rank == played.rank
        and np.array_equal(played.vertices[rows], design.points)
    ):
        return design_on(played.vertices, played.span, rows, design.weights)
    points = design.points
    if rows is None and not isinstance(played, Body) and points.shape[1] == played.dimension:
        points = _moved_to_vertices(played, design)
    return given_design(played, points, design.weights)


def _moved_to_vertices(played: ActionSet, design: Design) -> Floats:
    """A hull's design can use a tied point just inside a vertex, for which that vertex stands in."""
    points, dual = design.points.copy(), design.whitened.dual
    inner = np.flatnonzero(~played.contains(points))
    whitened = points[inner] @ dual.T
    vertices = played.minimise(-whitened @ dual)
    moves = (vertices - points[inner]) @ dual.T
    is_near = (squared_norms(moves) < WIDEST_TIE * design.g) & ((moves * whitened).sum(axis=1) >= 0)
    points[inner[is_near]] = vertices[is_near]
    return points


def _cube_carried_to(played: ActionSet, design: CubeDesign) -> Design:
    chart = design.chart
    if isinstance(played, Body):
        if (
            played.generators is None
            and isinstance(played.chart.shape, Cube)
            and np.array_equal(played.chart.matrix, chart.matrix)
            and np.array_equal(played.chart.offset, chart.offset)
        ):
            return cube_design(played)
    elif len(played.vertices) >= 2**chart.dimension:
        vertices = chart.to_actions(Cube().vertices(chart.dimension))
        is_whole = np.array_equal(vertices, played.vertices)
        return uniform_design(played) if is_whole else given_design(played, vertices)
    return given_design(played, design.points, design.weights)
