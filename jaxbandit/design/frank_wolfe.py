"""The Kiefer-Wolfowitz design on a finite set, by fully corrective Frank-Wolfe.

Each round adds the points of largest leverage to a working set, solves the problem on that set, and
drops the points that it gave no weight.
"""

from typing import NamedTuple

import numpy as np

from jaxbandit.actions import Span
from jaxbandit.design.newton import SPARE_POINTS, caratheodory, interior_point, reweigh, whitener
from jaxbandit.errors import SimulationError
from jaxbandit.geometry.rows import Indices, blocks
from jaxbandit.geometry.span import squared_norms
from jaxbandit.inputs.fields import Floats

CACHED_ENTRIES = 2**15
MAX_ROUNDS = 300
POOL_PER_DIMENSION = 150
NEARLY_DONE = 1e-4


class Solution(NamedTuple):
    """As in `newton`, the weights sum to the rank, so the leverages are at most 1 at the optimum."""

    support: Indices
    weights: Floats
    transform: Floats  # `points @ transform` is whitened
    leverage: Floats  # of every point


def leverages(points: Floats, transform: Floats) -> Floats:
    """The squared length of each row of `points @ transform`, in bounded memory."""
    if points.size <= CACHED_ENTRIES:
        return squared_norms(points @ transform)
    result = np.empty(len(points))
    for block in blocks(len(points), points.shape[1], CACHED_ENTRIES):
        result[block] = squared_norms(points[block] @ transform)
    return result


def frank_wolfe(points: Floats, span: Span, tol: float, sparse: bool) -> Solution:
    """A design with g <= r(1 + tol), for r > 0. If `sparse`, it has at most r(r+1)/2 points."""
    rank, to_span = span.rank, span.dual.T
    most = rank * (rank + 1) // 2
    leverage = leverages(points, to_span)
    support = _spanning(points, to_span, _largest(leverage, 6 * rank))
    weights = np.full(len(support), rank / len(support))
    # Most points never matter. Rounds look at a pool of likely ones, until it has nothing more to offer.
    pool = _largest(leverage, POOL_PER_DIMENSION * rank)
    pooled, inner_tol = points[pool], 0.1
    for _ in range(MAX_ROUNDS):
        working = points[support] @ to_span
        weights = interior_point(working, reweigh(working, weights, 3), inner_tol)
        weights[weights < inner_tol / len(weights)] = 0.0
        # Tied points are kept while there is room, or the next rounds would only bring them back.
        if len(support) > most + SPARE_POINTS:
            weights = caratheodory(working, weights)
        support, weights = support[weights > 0], weights[weights > 0] * (rank / weights.sum())
        transform = to_span @ whitener(points[support] @ to_span, weights)
        leverage = leverages(pooled, transform)
        excess = leverage.max() - 1
        if excess <= tol:
            final = weights
            if sparse and len(support) > most:
                final = caratheodory(points[support] @ to_span, weights)
                final *= rank / final.sum()
                transform = to_span @ whitener(points[support] @ to_span, final)
            if final is not weights or len(pool) < len(points):
                leverage = leverages(points, transform)
            excess = leverage.max() - 1
            if excess <= tol:
                order = np.flatnonzero(final)[np.argsort(support[final > 0])]
                return Solution(support[order], final[order], transform, leverage)
            pool = _largest(leverage, 2 * len(pool))
            pooled, leverage = points[pool], leverage[pool]
        if tol < excess < NEARLY_DONE:  # it is now plain which points will end with no weight
            useful = 1 - squared_norms(points[support] @ transform) < np.maximum(weights, 30 * excess)
            support, weights = support[useful], weights[useful]
        inner_tol = max(tol / 4, min(inner_tol, excess / 30))
        in_support = np.zeros(len(points), bool)
        in_support[support] = True
        leverage[in_support[pool]] = 0.0
        best = _largest(leverage, 3 * rank)
        is_fresh = np.zeros(len(pool), bool)
        is_fresh[best] = leverage[best] > max(1 - excess, 0.0)
        # The best points may all be near-copies of one, so a spread of the other violators comes too.
        violators = np.flatnonzero(leverage > 1 + excess / 4)
        is_fresh[violators[:: len(violators) // (2 * rank) + 1]] = True
        fresh = pool[is_fresh]
        support = np.concatenate([support, fresh])
        weights = np.concatenate([weights, np.full(len(fresh), min(excess, 1) / rank)])
    raise SimulationError(
        f"the design did not converge: g is {excess:.2g} above the rank, relatively, and tol is {tol:g}. "
        "The points may be too ill-conditioned for that tolerance"
    )


def _largest(values: Floats, count: int) -> Indices:
    return np.argpartition(values, -count)[-count:] if count < len(values) else np.arange(len(values))


def _spanning(points: Floats, to_span: Floats, chosen: Indices) -> Indices:
    """`chosen`, with points added until no direction is poorly covered."""
    while True:
        rows = points[chosen] @ to_span
        values, vectors = np.linalg.eigh(rows.T @ rows)
        # Every direction has unit variance, so some point reaches at least 1 along it.
        if not (missing := values < 0.5).any():
            return chosen
        chosen = np.union1d(chosen, np.abs(points @ (to_span @ vectors[:, missing])).argmax(axis=0))
