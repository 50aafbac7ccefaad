"""A support without specks of weight.

An interior-point method leaves a little weight on every point that it tried, and shares a point's weight
among its near-copies. As in `newton`, weights sum to the rank, and whitened points have length about 1.
"""

import contextlib
from collections.abc import Iterator

import numpy as np

from jaxbandit.design.frank_wolfe import leverages
from jaxbandit.design.newton import newton_solver, whitener
from jaxbandit.geometry.rows import best_rows
from jaxbandit.geometry.span import squared_norms
from jaxbandit.inputs.fields import Floats

# Whitened points whose dot product exceeds this are near-copies.
NEAR_COPY = 0.999
# A probability below this, and below 1% of the average one, is a speck.
SPECK = 1e-5
MAX_STEPS = 12


def tidied(points: Floats, weights: Floats, tol: float) -> Iterator[Floats]:
    """Weights near these that meet `tol`: without any specks, and then with the few that it may need."""
    speck = _speck(weights)
    for least in speck, min(speck, tol / 2):
        with contextlib.suppress(np.linalg.LinAlgError):  # with a loose `tol`, what is left may not span
            if meets(points, settled := _settled(points, weights, tol, least), tol):
                yield settled


def without_specks(weights: Floats) -> Floats:
    """The other weights keep their proportions."""
    kept = np.where(weights < _speck(weights), 0.0, weights)
    return kept * (weights.sum() / kept.sum())


def meets(points: Floats, weights: Floats, tol: float) -> bool:
    return leverages(points, whitener(points, weights)).max() <= 1 + tol


def _speck(weights: Floats) -> float:
    return weights.sum() * min(SPECK, 0.01 / np.count_nonzero(weights))


def _settled(points: Floats, weights: Floats, tol: float, least: float) -> Floats:
    """The weights after Newton steps that drop each point whose weight falls below `least`."""
    support = np.flatnonzero(weights)
    weights = weights[support]
    for _ in range(MAX_STEPS):
        whitened = points[support] @ whitener(points[support], weights)
        gradient = squared_norms(whitened) - 1
        # Taking away a point's weight raises its leverage by about that weight, or less.
        if (kept := weights > -gradient).all():
            # The diagonal holds tied points where they are.
            step = newton_solver(whitened, tol / weights)(gradient)
            if (kept := weights + step > least).all():
                weights = weights + step
                if gradient.max() <= tol:
                    break
        support, weights = support[kept], weights[kept]
    return np.bincount(support, weights * (points.shape[1] / weights.sum()), len(points)).astype(np.float64)


def merged(points: Floats, weights: Floats) -> Floats | None:
    """The weight of each group of near-copies, up to sign, on the point nearest its centre of mass.

    It is None if there is nothing to merge.
    """
    support = np.flatnonzero(weights)
    likeness = points[support] @ points[support].T
    is_copy = np.abs(likeness) > NEAR_COPY
    np.fill_diagonal(is_copy, True)
    if np.count_nonzero(is_copy) == len(support):
        return None
    heaviest = (is_copy * weights[support]).argmax(axis=1)
    shares = (heaviest == np.unique(heaviest)[:, None]) * weights[support]
    signs = np.sign(likeness[np.arange(len(support)), heaviest])
    totals = shares.sum(axis=1)
    centres = (shares * signs) @ points[support] / totals[:, None]
    # The nearest point a to a centre c minimises |a|^2 / 2 - <a, c>.
    nearest = best_rows(
        np.column_stack([points, squared_norms(points) / 2]),
        np.column_stack([-centres, np.ones(len(totals))]),
    )
    return np.bincount(nearest, totals, len(points)).astype(np.float64)
