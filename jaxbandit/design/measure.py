"""A design: a probability measure on the actions, with its certificate."""

from functools import cached_property

import numpy as np

from jaxbandit.actions import Chart, Cube, Span
from jaxbandit.geometry.rows import Indices
from jaxbandit.inputs.fields import Floats

# Up to this dimension, a cube has few enough vertices to list them in a design, or to solve for one.
MAX_LISTED_CUBE = 12


class Design:
    """A distribution pi over actions, with second moment Q = E[a a^T].

    Attributes:
        g: the largest leverage a^T Q^-1 a over the whole action set, or a proven upper bound on it.
            It is never below the rank, and equals it at the optimum.
        g_is_exact: whether `g` is the maximum itself.
        whitened: coordinates in which Q is the identity.
        indices: on a finite set, the rows of its points that `points` are; otherwise None.
    """

    def __init__(
        self,
        points: Floats,
        weights: Floats,
        whitened: Span,
        g: float,
        g_is_exact: bool = True,
        indices: Indices | None = None,
    ) -> None:
        self._points, self._weights = points.view(), weights.view()
        # Policies remember what they derive from a design.
        self._points.flags.writeable = self._weights.flags.writeable = False
        self.whitened, self.g_is_exact, self.indices = whitened, g_is_exact, indices
        self.g = max(float(g), float(whitened.rank))  # anything less is rounding

    @property
    def points(self) -> Floats:
        """The (s, d) support."""
        return self._points

    @property
    def weights(self) -> Floats:
        """The (s,) probabilities of `points`, all positive."""
        return self._weights

    @property
    def rank(self) -> int:
        return self.whitened.rank

    @cached_property
    def mean(self) -> Floats:
        return self.weights @ self.points

    @cached_property
    def second_moment(self) -> Floats:
        return self.whitened.basis @ self.whitened.basis.T

    @cached_property
    def log_det(self) -> float:
        """log det Q; for a set that does not span, the log of the product of Q's non-zero eigenvalues."""
        basis = self.whitened.basis
        longest_first = np.argsort(-np.abs(basis).sum(axis=1))
        return float(2 * np.log(np.abs(np.diag(np.linalg.qr(basis[longest_first], mode="r")))).sum())

    def __repr__(self) -> str:
        relation = "=" if self.g_is_exact else "<="
        return (
            f"{type(self).__name__}({len(self.weights)} points, rank {self.rank}, g {relation} {self.g:.8g})"
        )


class CubeDesign(Design):
    """Uniform on the 2^m vertices of a chart's cube, which policies draw without listing them.

    Past `MAX_LISTED_CUBE` dimensions, `points` and `weights` are those of `abridged`.
    """

    def __init__(self, chart: Chart, g: float, g_is_exact: bool) -> None:
        self.chart, m = chart, chart.dimension
        signs = Cube().vertices(m) if m <= MAX_LISTED_CUBE else Cube.balanced_vertices(m)
        super().__init__(chart.to_actions(signs), equal_weights(len(signs)), chart.span, g, g_is_exact)

    def abridged(self) -> Design:
        """A design on at most 4m of the vertices, with the same first three moments."""
        points = self.chart.to_actions(Cube.balanced_vertices(self.chart.dimension))
        return Design(points, equal_weights(len(points)), self.whitened, self.g, self.g_is_exact)

    @cached_property
    def mean(self) -> Floats:
        return self.chart.offset


def equal_weights(count: int) -> Floats:
    return np.full(count, 1 / count)


def whitening(span: Span, points: Floats, weights: Floats) -> Span:
    """Coordinates on `span` in which the weighted points have the identity as their second moment."""
    return span.whiten(np.sqrt(weights)[:, None] * points)
