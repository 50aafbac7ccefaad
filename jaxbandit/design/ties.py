"""Sharing weight among tied points, by steps that treat them alike.

Optimal designs share their second moment but not their mean, which shows in the regret. As in `newton`,
weights sum to the rank.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from jaxbandit.design.frank_wolfe import leverages
from jaxbandit.design.newton import interior_point, newton_cost, squared_products, whitener
from jaxbandit.design.specks import NEAR_COPY, meets, tidied, without_specks
from jaxbandit.geometry.rows import Indices, blocks
from jaxbandit.inputs.fields import Floats

# In multiplications: the most that one Newton step may cost, and all the multiplicative steps together.
MAX_WORK = 5 * 10**8
# On so few points, Newton steps are quicker than multiplicative ones.
FEW_POINTS = 500


def spread(points: Floats, tol: float, tie_tol: float) -> Iterator[Floats]:
    """Weights on all the points that can carry some, the tidiest first. Very many points may get none.

    They meet `tol`, unless nearly equal weights meet `tie_tol`, as they do on tied points that were rounded.
    """
    count, rank = points.shape
    equal, affordable = np.full(count, rank / count), newton_cost(count, rank) <= MAX_WORK
    steps = 0 if count <= FEW_POINTS else min(50 * rank, MAX_WORK // (count * rank**2))
    weights, excess = _multiplicative(points, equal, tol, steps, impatient=affordable)
    if excess > tie_tol:
        if not affordable:
            return
        weights, excess = interior_point(points, equal, tol / 2), tol
    if meets(points, tidy := without_specks(weights), tol if excess <= tol else tie_tol):
        yield tidy
    if affordable:
        yield from tidied(points, weights, tol)
    yield weights


def _multiplicative(
    points: Floats, weights: Floats, tol: float, steps: int, impatient: bool
) -> tuple[Floats, float]:
    """The weights after such steps, and their g / r - 1. If `impatient`, stop once progress is too slow."""
    before = np.inf
    while True:
        leverage = leverages(points, whitener(points, weights))
        excess = leverage.max() - 1
        if steps == 0 or excess <= tol or (impatient and excess * min(excess / before, 1) ** steps > tol):
            return weights, excess
        weights, before, steps = weights * leverage, excess, steps - 1


def distinct(points: Floats, whitened: Floats) -> tuple[Indices, Indices]:
    """The first copy of each point, and for each point the position of its first copy in that list.

    The list is sorted along a generic direction, so a symmetric set has each point opposite its negative.
    """
    order = np.argsort(whitened @ np.sin(np.arange(1, whitened.shape[1] + 1) ** 2))
    is_new = np.ones(len(order), bool)
    is_new[1:] = (points[order[1:]] != points[order[:-1]]).any(axis=1)
    positions = np.empty_like(order)
    positions[order] = is_new.cumsum() - 1
    return np.minimum.reduceat(order, np.flatnonzero(is_new)), positions


def is_symmetric(whitened: Floats) -> bool:
    """Whether points in the order of `distinct` hold -a with every a."""
    return bool(np.abs(whitened + whitened[::-1]).max() < 1e-7)


def symmetrised(whitened: Floats, weights: Floats) -> Floats:
    """The weights shared equally between a and -a, if the points are symmetric."""
    return (weights + weights[::-1]) / 2 if is_symmetric(whitened) else weights


def unlike(points: Floats, support: Floats) -> Floats:
    """The whitened points that are not near-copies of one in `support`."""
    likeness = [(points[part] @ support.T).max(axis=1) for part in blocks(len(points), len(support))]
    return points[np.concatenate(likeness) <= NEAR_COPY]


def has_one_optimum(support: Floats) -> bool:
    """Whether weights on these whitened points are fixed by their second moment."""
    count, rank = support.shape
    if count > rank * (rank + 1) // 2:
        return False
    factor, failed = lapack.dpotrf(squared_products(support), lower=1, overwrite_a=1, clean=0)
    return not failed and factor.diagonal().min() > 1e-3
