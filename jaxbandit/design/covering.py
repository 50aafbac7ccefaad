"""Finite covers of convex bodies, as supports for linear Exp3."""

import math
import numbers

import numpy as np

from jaxbandit.actions import ActionSet, Body, Cube, UnitBall
from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import blocks
from jaxbandit.geometry.shapes import Shape
from jaxbandit.inputs.fields import Floats
from jaxbandit.inputs.limits import MAX_POINTS, check_listable

# A grid is laid over the body's bounding box, and most of it may miss the body.
MAX_GRID = 16 * MAX_POINTS


def cover(body: ActionSet, resolution: float) -> Floats:
    """Actions of `body`, as a (k, d) array, that come within `resolution` of every other.

    For each action a there is a point b with |<a - b, y>| <= resolution for every loss y in the model. So
    the best point of the cover loses at most `resolution` a round to the best action.

    Raises:
        InputError: at once, with the size needed, when that is too many points to list.
    """
    if not isinstance(body, Body):
        raise InputError(f"cover needs a convex body, not {type(body).__name__}")
    if not (isinstance(resolution, numbers.Real) and 1e-12 <= float(resolution) <= 1):
        raise InputError(f"resolution is {resolution}, but it must lie between 1e-12 and 1")
    chart, m = body.chart, body.affine_dimension
    what = f"a cover of resolution {resolution:g} in {m} dimensions"
    if isinstance(chart.shape, Cube) or m == 0:
        side = math.ceil(1 / resolution - 1e-9) + 1
        check_listable(side**m, body.dimension, what)
        return chart.to_actions(_grid([side] * m, slice(0, side**m)) * (2 / (side - 1)) - 1)

    # A step u with both u and -u in the shape changes a loss by at most 1, so cells are sized by the
    # largest cube inside. Off the ball, part of the resolution pays for first moving in from the boundary.
    is_ball = isinstance(chart.shape, UnitBall)
    share = 1 if is_ball else 2 if chart.centred else 3
    spacing = 2 * resolution / share * _inner_cube(chart.shape, m)
    margin = resolution if is_ball else 0.0
    low, high = (np.diag(chart.shape.minimise(sign * np.eye(m))) - sign * margin for sign in (1, -1))
    first = np.ceil(low / spacing - 1e-9)
    sides = [int(side) for side in np.floor(high / spacing + 1e-9) - first + 1]
    if (count := math.prod(sides)) > MAX_GRID:
        check_listable(count, body.dimension, f"the grid for {what}")
    kept = []
    for block in blocks(count, m):
        points = spacing * (first + _grid(sides, slice(block.start, min(block.stop, count))))
        if is_ball:  # projecting onto a convex set brings a point no further from any point in it
            lengths = np.linalg.norm(points, axis=1, keepdims=True)
            kept.append((points / np.maximum(lengths, 1))[lengths[:, 0] <= 1 + margin])
        else:
            kept.append(points[chart.shape.holds(points)])
    check_listable(sum(map(len, kept)), body.dimension, what)
    return chart.to_actions(np.vstack(kept))


def _grid(sides: list[int], block: slice) -> Floats:
    """Some of the points of an integer grid with these sides."""
    if not sides:
        return np.zeros((1, 0))
    return np.column_stack(np.unravel_index(np.arange(block.start, block.stop), sides)).astype(np.float64)


def _inner_cube(shape: Shape, m: int) -> float:
    """The half-width of a centred cube inside the shape."""
    # In many dimensions the cover is out of reach anyway, and the unit ball's figure serves to say so.
    if isinstance(shape, UnitBall) or m > 10:
        return 1 / math.sqrt(m)
    corners, low, high = Cube().vertices(m), 0.0, 4.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if shape.holds(middle * corners).all() else (low, middle)
    return low * (1 - 1e-4)
