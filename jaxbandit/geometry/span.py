"""Well-conditioned coordinates on the linear span of a set, and the rank decisions behind them."""

from typing import NamedTuple

import numpy as np

from jaxbandit.inputs.fields import Floats

# With every coordinate on one scale, a direction thinner than this is rounding noise.
RANK_TOLERANCE = 1e-12


class Span(NamedTuple):
    """Coordinates on a subspace: `z = dual @ a` and `a = basis @ z`."""

    basis: Floats  # (d, r)
    dual: Floats  # (r, d)

    @property
    def rank(self) -> int:
        return len(self.dual)

    def whiten(self, rows: Floats) -> "Span":
        """Coordinates on the same subspace in which `rows.T @ rows` is the identity."""
        coordinates = rows @ self.dual.T
        # A QR never squares the condition number, and with long rows first it respects short ones.
        longest_first = np.argsort(-np.abs(coordinates).sum(axis=1), kind="stable")
        factor = np.linalg.qr(coordinates[longest_first], mode="r")
        factor = factor * np.sign(np.diag(factor))[:, None]
        return Span(self.basis @ factor.T, np.linalg.inv(factor).T @ self.dual)


def span_of(points: Floats) -> Span:
    """Coordinates on the span of the rows of `points`, in which their second moment is the identity."""
    count, dimension = points.shape
    if count >= dimension and (span := _if_plainly_full(points)):
        return span
    return span_given_sizes(points, np.abs(points).max(axis=0, initial=0.0))


def span_given_sizes(points: Floats, sizes: Floats, rank: int | None = None) -> Span:
    """`span_of`, where each coordinate may be off by `RANK_TOLERANCE` times its entry of `sizes`.

    A `rank` that is already known overrides the one found here.
    """
    scaled = points / np.where(sizes > 0, sizes, 1.0)
    _, lengths, axes = np.linalg.svd(np.linalg.qr(scaled, mode="r"), full_matrices=False)
    # The furthest point decides, so that one point off a plane counts however many lie on it.
    widths = np.abs(scaled @ axes.T).max(axis=0, initial=0.0)
    kept = widths > RANK_TOLERANCE * widths.max(initial=1.0) if rank is None else np.argsort(-widths)[:rank]
    # A coordinate that holds only rounding is made exactly zero, or it would later count as a dimension.
    is_real = np.abs(scaled).max(axis=0, initial=0.0) > RANK_TOLERANCE / np.sqrt(len(sizes))
    return _span_from_axes(axes[kept].T, lengths[kept] / np.sqrt(len(points)), sizes * is_real)


def affine_hull(points: Floats, dimension: int | None = None) -> tuple[Floats, Span]:
    """The mean of the rows of `points`, and the span of their differences, whose `dimension` may be known."""
    # Subtracting a point, unlike a mean, leaves exact zeros in the coordinates that never change.
    differences = points - points[0]
    mean = differences.mean(axis=0)
    # Lying far from the origin costs a point its last two digits at most.
    sizes = np.abs(differences).max(axis=0) + np.abs(points[0]) / 100
    return points[0] + mean, span_given_sizes(differences - mean, sizes, dimension)


def _if_plainly_full(points: Floats) -> Span | None:
    """The span of points that are far from flat, for which the slower QR can be skipped."""
    with np.errstate(over="ignore", invalid="ignore"):
        gram = points.T @ points
    scale = np.sqrt(np.diag(gram))
    if not np.all((scale > 1e-100) & (scale < 1e100)):
        return None
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    is_full = values[0] > 1e-6 * values[-1]
    return _span_from_axes(vectors, np.sqrt(values / len(points)), scale) if is_full else None


def _span_from_axes(axes: Floats, lengths: Floats, scale: Floats) -> Span:
    reciprocal = np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 0)
    return Span(scale[:, None] * axes * lengths, (axes / lengths).T * reciprocal)


def left_inverse(matrix: Floats) -> Floats:
    """A left inverse of a matrix of full column rank, accurate however its rows are scaled."""
    scale = np.abs(matrix).max(axis=1, initial=0.0)
    scale[scale == 0] = 1.0
    orthogonal, factor = np.linalg.qr(matrix / scale[:, None])
    return np.linalg.inv(factor) @ orthogonal.T / scale


def squared_norms(rows: Floats) -> Floats:
    """The squared length of each row."""
    return np.einsum("ij,ij->i", rows, rows)
