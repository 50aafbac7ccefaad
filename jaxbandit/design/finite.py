"""Designs on a list of points."""

import contextlib
import itertools
from collections.abc import Iterator

import numpy as np

from jaxbandit.actions import Span
from jaxbandit.design.frank_wolfe import frank_wolfe, leverages
from jaxbandit.design.measure import Design, whitening
from jaxbandit.design.newton import whitener
from jaxbandit.design.specks import merged, tidied
from jaxbandit.design.ties import distinct, has_one_optimum, is_symmetric, spread, symmetrised, unlike
from jaxbandit.geometry.rows import Indices
from jaxbandit.inputs.fields import Floats

# However loose the tolerance, a point with this much less leverage than the support is not tied with it.
WIDEST_TIE = 1e-4


def design_on(points: Floats, span: Span, indices: Indices, weights: Floats) -> Design:
    """The design with these weights on these rows of `points`, with its exact g over all rows."""
    whitened = whitening(span, points[indices], weights)
    g = leverages(points, whitened.dual.T).max()
    return Design(points[indices], weights, whitened, g, indices=indices)


def sparse_design(points: Floats, span: Span, tol: float) -> Design:
    """An optimal design on at most r(r+1)/2 of the points."""
    if span.rank == 0:
        return design_on(points, span, np.zeros(1, np.intp), np.ones(1))
    optimum = _Optimum(points, span, tol, tol, sparse=True)
    return optimum.design(optimum.tidy_weights())


def balanced_design(points: Floats, span: Span, tol: float, tie_tol: float) -> Design:
    """An optimal design that breaks no tie arbitrarily, and is symmetric where the points allow.

    To keep points tied, g / r may exceed 1 by `tie_tol` and not just by `tol`.
    """
    if span.rank == 0:
        return sparse_design(points, span, tol)
    if _look_tied(points, span):
        coordinates = points @ span.dual.T
        rows, _ = distinct(points, coordinates)
        for weights in spread(coordinates[rows], tol, tie_tol):
            design = design_on(points, span, *_in_order(rows, symmetrised(coordinates[rows], weights)))
            if design.g <= span.rank * (1 + tie_tol):
                return design
    optimum = _Optimum(points, span, tol, tie_tol, sparse=False)
    return optimum.design(optimum.balanced_weights())


def _look_tied(points: Floats, span: Span) -> bool:
    """Whether equal weights are so near the optimum that most points will be needed, as on a sphere."""
    ratio = 1.3 if len(points) > 4 * span.rank**2 else 1 + WIDEST_TIE
    shares = (leverages(part, span.dual.T) / span.rank for part in (points[:32], points))
    return all(share.max() <= ratio and share.min() >= 1 / ratio for share in shares)


def _in_order(rows: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """The rows that have weight, in order, and their probabilities."""
    order = np.argsort(rows)
    order = order[weights[order] > 0]
    return rows[order], weights[order] / weights.sum()


class _Optimum:
    """The solver's answer, and a choice among the weights on its tied points that are just as good.

    Weights sum to the rank, and have an entry for each row of `tied`: the distinct tied points, whitened.
    """

    def __init__(self, points: Floats, span: Span, tol: float, tie_tol: float, sparse: bool) -> None:
        self.points, self.span, self.tol, self.tie_tol = points, span, tol, tie_tol
        self.solution = support, weights, transform, leverage = frank_wolfe(points, span, tol, sparse)
        is_needed = weights > 1 - leverage[support]
        support, weights = support[is_needed], weights[is_needed]
        rows = np.flatnonzero(leverage >= leverage[support].min(initial=1.0) - min(WIDEST_TIE, 10 * tie_tol))
        tied = points[rows]
        whitened = tied @ transform
        firsts, positions = distinct(tied, whitened)
        self.rows, self.tied = rows[firsts], whitened[firsts]
        self.weights = np.bincount(positions[rows.searchsorted(support)], weights, len(firsts)).astype(
            np.float64
        )

    def tidy_weights(self) -> Iterator[Floats]:
        """The solver's weights, from the tidiest down."""
        if (weights := merged(self.tied, self.weights)) is not None:
            yield from tidied(self.tied, weights, self.tol)
        yield from tidied(self.tied, self.weights, self.tol)

    def balanced_weights(self) -> Iterator[Floats]:
        """Weights that treat the tied points alike, from the best down."""
        support = self.tied[self.weights > 0]
        rivals = unlike(self.tied, np.vstack([support, -support]) if is_symmetric(self.tied) else support)
        if len(rivals) <= len(support):
            for weights in self.tidy_weights():
                if has_one_optimum(np.vstack([self.tied[weights > 0], rivals])):
                    yield symmetrised(self.tied, weights)
        for weights in itertools.chain(spread(self.tied, self.tol, self.tie_tol), self.tidy_weights()):
            yield symmetrised(self.tied, weights)

    def design(self, choices: Iterator[Floats]) -> Design:
        """The design with the first of these weights that meets the tolerance, or else the solver's own."""
        with contextlib.suppress(np.linalg.LinAlgError):  # with a loose `tol`, the tied points may not span
            for weights in choices:
                if (largest := self._largest_leverage(weights)) <= 1 + self.tie_tol:
                    return self._design(self.rows, weights, largest)
        return self._design(self.solution.support, self.solution.weights, self.solution.leverage.max())

    def _largest_leverage(self, weights: Floats) -> float:
        """The maximum over all the points, of which only those that were near it need another look."""
        drift = np.linalg.norm((self.tied.T * weights) @ self.tied - np.eye(self.span.rank))
        near = self.points[np.flatnonzero(self.solution.leverage >= 0.99 - drift)]
        return leverages(near, self.solution.transform @ whitener(self.tied, weights)).max()

    def _design(self, rows: Indices, weights: Floats, largest: float) -> Design:
        rows, weights = _in_order(rows, weights)
        support = self.points[rows]
        whitened = whitening(self.span, support, weights)
        return Design(support, weights, whitened, self.span.rank * largest, indices=rows)
