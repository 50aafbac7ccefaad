"""Many linear programs over one well-rounded polytope, by the dual simplex method on all at once.

A library solver takes longer to set one program up than this takes to solve it. Each answer is checked,
and those that fail are left to the library.
"""

import numpy as np

from jaxbandit.geometry.rows import Flags, Indices
from jaxbandit.inputs.fields import Floats

ROUNDING = 1e-10
SMALLEST_PIVOT = 1e-7


def pivoted(normals: Floats, distances: Floats, directions: Floats) -> tuple[Floats, Flags]:
    """For each direction, a vertex of {normals @ x <= distances}, and whether it is proven to be the best."""
    bases = _bases(normals, distances, directions)
    found = bases.min(axis=1) >= 0
    found[found] = np.linalg.slogdet(normals[bases[found]])[0] != 0
    inverses, vertices = np.linalg.inv(normals[bases[found]]), np.zeros_like(directions)
    vertices[found] = (inverses @ distances[bases[found], None])[..., 0]
    is_inside = (vertices[found] @ normals.T <= distances + ROUNDING).all(axis=1)
    multipliers = -(directions[found, None] @ inverses)[:, 0]
    found[found] = is_inside & (multipliers >= -ROUNDING).all(axis=1)
    return vertices, found


def _bases(normals: Floats, distances: Floats, directions: Floats) -> Indices:
    """The facets that meet at each best vertex, or -1 where the search did not end."""
    count, m = directions.shape
    ended, basis = np.full((2, count, m), -1)
    # The search starts at the best corner of a box around the polytope. It trades the box's faces away.
    signs, multipliers = np.where(directions > 0, -1.0, 1.0), np.abs(directions)
    points, inverse, left = 10.0 * m * signs, signs[:, None] * np.eye(m), np.arange(count)
    for _ in range(20 * m + 50):
        violations = points @ normals.T - distances
        entering, worst = violations.argmax(axis=1), violations.max(axis=1)
        ended[left[worst <= ROUNDING]] = basis[worst <= ROUNDING]
        shares = (normals[entering, None] @ inverse)[:, 0]
        going = (worst > ROUNDING) & (shares > SMALLEST_PIVOT).any(axis=1)
        if not going.any():
            break
        state = left, basis, points, inverse, multipliers, entering, worst, shares
        left, basis, points, inverse, multipliers, entering, worst, shares = (part[going] for part in state)
        # Of the multipliers that reach zero together, the one with the largest pivot leaves.
        ratios = (multipliers + 1e-13) / np.maximum(shares, SMALLEST_PIVOT)
        each, leaving = np.arange(len(left)), np.where(shares > SMALLEST_PIVOT, ratios, np.inf).argmin(axis=1)
        pivots = shares[each, leaving]
        edge, step = inverse[each, :, leaving] / pivots[:, None], multipliers[each, leaving] / pivots
        points -= worst[:, None] * edge
        multipliers = np.maximum(multipliers - step[:, None] * shares, 0.0)
        inverse -= edge[:, :, None] * shares[:, None]
        basis[each, leaving], multipliers[each, leaving], inverse[each, :, leaving] = entering, step, edge
    return ended
