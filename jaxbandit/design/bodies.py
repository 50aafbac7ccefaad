"""Optimal designs on convex bodies."""

from collections.abc import Callable

import numpy as np

from jaxbandit.actions import Body, Chart, Cube, Membership, Span, UnitBall
from jaxbandit.design.certificate import MAX_CHECKED_CUBE, largest_leverage
from jaxbandit.design.measure import MAX_LISTED_CUBE, CubeDesign, Design, equal_weights, whitening
from jaxbandit.design.search import search
from jaxbandit.inputs.fields import Floats

Solver = Callable[[Floats, Span, float], Design]


def body_design(body: Body, tol: float, solve: Solver) -> Design:
    """The best design within reach, using `solve` where the vertices can be listed."""
    if body.generators is not None:
        return _on_points(body, body.generators, tol, solve)
    chart = body.chart
    shifted = _is_shifted(chart)
    match chart.shape:
        case Cube() if shifted and chart.dimension <= MAX_LISTED_CUBE:
            return _on_points(body, body.vertices, tol, solve)
        case Cube():
            return cube_design(body)
        case UnitBall() if shifted:
            return certified(body, chart.to_actions(_ring(chart)))
        case UnitBall():
            return ball_design(body)
        case Membership(contacts=np.ndarray() as contacts):
            symmetric = certified(body, chart.to_actions(contacts))
            if not shifted:
                return symmetric
            return min(symmetric, certified(body, *search(chart, tol)), key=lambda design: design.g)
    return certified(body, *search(chart, tol))


def certified(body: Body, points: Floats, weights: Floats | None = None) -> Design:
    """The design with these points and weights (equal by default), with its g over the whole body."""
    weights = equal_weights(len(points)) if weights is None else weights
    whitened = whitening(body.span, points, weights)
    return Design(points, weights, whitened, *largest_leverage(body, whitened, points))


def ball_design(body: Body) -> Design:
    """Equal weights on both ends of each axis."""
    chart, m = body.chart, body.chart.dimension
    points = chart.to_actions(np.vstack([np.eye(m), -np.eye(m)]) if m else np.zeros((1, 0)))
    if _is_shifted(chart):
        return certified(body, points)
    # The chart gives Q exactly. Far from the origin, the rounded points do not.
    spread = np.sqrt(np.where(np.arange(body.rank) < m, 1 / max(m, 1), 1.0))
    whitened = Span(chart.span.basis * spread, chart.span.dual / spread[:, None])
    return Design(points, equal_weights(len(points)), whitened, body.rank)


def cube_design(body: Body) -> CubeDesign:
    """Equal weights on all the vertices."""
    chart, m = body.chart, body.chart.dimension
    if not _is_shifted(chart):
        return CubeDesign(chart, body.rank, True)
    # At the vertex x of the cube shifted by c, the leverage is m + 1 - (1 - <c, x>)^2 / (1 + |c|^2).
    shift = _shift(chart)
    gap = 1 - np.abs(shift).sum()
    exact = bool(gap >= 0 or m <= MAX_CHECKED_CUBE)
    if gap < 0:
        gap = np.abs(1 - Cube().vertices(m) @ shift).min() if exact else 0.0
    return CubeDesign(chart, m + 1 - gap**2 / (1 + shift @ shift), exact)


def _on_points(body: Body, points: Floats, tol: float, solve: Solver) -> Design:
    design = solve(points, body.span.whiten(points / np.sqrt(len(points))), tol)
    design.indices = None
    return design


def _is_shifted(chart: Chart) -> bool:
    """Whether the body is shifted within its own span. If not, a symmetric shape's design is symmetric."""
    return not chart.centred and chart.constant_direction is None


def _shift(chart: Chart) -> Floats:
    """The c with which the body is {matrix @ (c + x)}."""
    return -chart.from_actions(np.zeros((1, len(chart.offset))))[0]


def _ring(chart: Chart) -> Floats:
    """The optimal support on a shifted unit ball: a ring around the direction of the shift."""
    shift, m = _shift(chart), chart.dimension
    distance = np.linalg.norm(shift)
    if m == 1:
        return np.sign(shift)[None]
    # The height t maximises the determinant, which is proportional to (distance + t)^2 (1 - t^2)^(m - 1).
    height = 2 / ((m - 1) * distance + np.hypot((m - 1) * distance, 2 * np.sqrt(m)))
    across = np.linalg.qr(shift[:, None], mode="complete")[0][:, 1:].T
    return height * shift / distance + np.sqrt(1 - height**2) * np.vstack([across, -across])
