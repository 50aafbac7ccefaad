"""Convex bodies that are known through a membership test and a linear minimiser."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
import pydantic

from jaxbandit.actions.body import Body
from jaxbandit.errors import InputError
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.shapes import Cube, Membership, UnitBall
from jaxbandit.geometry.span import left_inverse, span_of, squared_norms
from jaxbandit.inputs.code import Function
from jaxbandit.inputs.fields import Count, Floats, Positive, component
from jaxbandit.inputs.limits import check_dimension


@component
class ConvexBody(Body):
    """A compact convex set with interior in R^d. For a flat one, wrap a solid one in `Affine`.

    Args:
        membership: says whether one action of shape (d,) is in the body. It runs on the device in
            float32, so it must be written with `jax.numpy`.
        minimiser: for one non-zero loss vector of shape (d,), an action with the lowest loss. It is
            called on the host with a NumPy array. Regret and the design's certificate rely on it.
        d: the number of coordinates.
        within: a ball or ellipsoid that is known to hold the body. Beyond a few dimensions the minimiser
            alone proves only a loose g, and a snug ellipsoid proves a tight one.
    """

    membership: Function
    minimiser: Function
    d: Count
    within: Body | None = None

    def __post_init__(self) -> None:
        import jax

        check_dimension(self.d)
        within = self.within
        if within is not None and not (
            isinstance(within.chart.shape, UnitBall) and within.dimension == self.d
        ):
            raise InputError(f"within must be a ball or an ellipsoid in R^{self.d}")
        try:
            answer = jax.eval_shape(self.membership, jax.ShapeDtypeStruct((self.d,), np.float32))
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(
                f"membership must take one action of shape ({self.d},) and be written with jax.numpy, "
                f"without Python branches on its value: {str(error).splitlines()[0]}"
            ) from error
        if getattr(answer, "shape", None) != () or answer.dtype != bool:
            raise InputError(f"membership must return one boolean, not {answer}")
        shape = self.chart.shape
        directions = np.random.default_rng(0).normal(size=(4 * self.d, self.d))
        boundary = shape.minimise(directions)
        if not shape.holds(0.99 * boundary).all() or shape.holds(1.01 * boundary).any():
            raise InputError(
                "membership and minimiser disagree: the minimiser's points must lie on the boundary of the "
                "set that membership accepts. If the body is thin or far from the origin, float32 may be "
                "the cause: describe a well-scaled copy and wrap it in Affine"
            )
        if (directions @ boundary.T).min(axis=1).sum() < 1.001 * (directions * boundary).sum():
            raise InputError("minimiser does not return the action with the lowest loss: check its sign")
        if within is not None and not within.contains(self.chart.to_actions(boundary)).all():
            raise InputError("the minimiser returns points that lie outside `within`")

    @property
    def dimension(self) -> int:
        return self.d

    def minimise(self, losses: Floats) -> Floats:
        # Every action is best for a zero loss, and few minimisers expect one.
        losses = np.where(losses.any(axis=1, keepdims=True), losses, 1.0)
        best = np.empty_like(losses, dtype=np.float64)
        for index, loss in enumerate(losses):
            action = np.asarray(self.minimiser(loss / np.abs(loss).max()), dtype=np.float64)
            if action.shape != (self.d,) or not np.isfinite(action).all():
                raise InputError(
                    f"minimiser must return {self.d} finite numbers, but for the loss {loss} it returned "
                    f"{action}. Is the body bounded?"
                )
            best[index] = action
        return best

    @cached_property
    def chart(self) -> Chart:
        from jax.tree_util import Partial

        centre, axes = self._round()
        inverse = left_inverse(axes)
        minimise = partial(self._minimise_in_chart, centre, inverse)
        contains = Partial(_contains, Partial(self.membership), centre, axes)
        enclosure = None
        if self.within is not None:
            enclosure = inverse @ (self.within.chart.offset - centre), inverse @ self.within.chart.matrix
        return Chart(centre, axes, Membership(contains, minimise, enclosure=enclosure))

    def _minimise_in_chart(self, centre: Floats, inverse: Floats, directions: Floats) -> Floats:
        return (self.minimise(directions @ inverse) - centre) @ inverse.T

    def _round(self) -> tuple[Floats, Floats]:
        """A centre and axes in which the body's extreme points are spread evenly, at radius sqrt(d)."""
        d, random = self.d, np.random.default_rng(0)
        axes, points = np.eye(d), np.empty((0, d))
        for _ in range(8):
            directions = np.vstack([np.eye(d), np.linalg.qr(random.normal(size=(d, d)))[0]])
            directions = directions @ np.linalg.inv(axes)
            points = np.vstack([points, self.minimise(np.vstack([directions, -directions]))])
            span = span_of(points - points[0])
            if span.rank < d:  # look across the directions found so far
                across = np.linalg.qr(span.basis, mode="complete")[0][:, span.rank :].T
                points = np.vstack([points, self.minimise(np.vstack([across, -across]))])
                continue
            # Titterington's steps towards the least ellipsoid that encloses the points.
            weights = np.full(len(points), 1 / len(points))
            for _ in range(30):
                centre = weights @ points
                span = span.whiten(np.sqrt(weights)[:, None] * (points - centre))
                weights *= (1 + squared_norms((points - centre) @ span.dual.T)) / (d + 1)
                weights /= weights.sum()
            axes = span.basis
        if span.rank < d:
            raise InputError(
                f"the minimiser's points span only {span.rank} of {d} dimensions. A membership test cannot "
                "sample a flat body: describe it in its own coordinates and wrap it in Affine"
            )
        return np.where(np.abs(centre) < 1e-9 * np.abs(axes).sum(axis=1), 0.0, centre), axes


def _contains(membership: Callable[[Any], Any], centre: Any, axes: Any, point: Any) -> Any:
    import jax

    with jax.default_matmul_precision("highest"):
        return membership(centre + jax.numpy.matmul(axes, point))


@component
class LpBall(Body):
    """The actions in R^d whose lp norm is at most `radius`, for a finite p >= 1.

    It is sampled like any `ConvexBody`, but its optimal design is known exactly.
    """

    d: Count
    p: Annotated[float, pydantic.Field(ge=1, allow_inf_nan=False)]
    radius: Positive = 1.0

    def __post_init__(self) -> None:
        check_dimension(self.d)

    @cached_property
    def chart(self) -> Chart:
        from jax.tree_util import Partial

        d, p = self.d, self.p
        inradius = min(1.0, d ** (1 / 2 - 1 / p))
        # The ball is furthest from its centre along the axes when p < 2, and along the diagonals otherwise.
        contacts = np.vstack([np.eye(d), -np.eye(d)]) if p <= 2 else Cube.balanced_vertices(d) / d ** (1 / p)
        shape = Membership(
            Partial(_within_norm, np.float32(p), np.float32(inradius)),
            partial(_lp_minimiser, p, 1 / inradius),
            contacts / inradius,
            (np.zeros(d), np.linalg.norm(contacts[0]) / inradius * np.eye(d)),
        )
        return Chart(np.zeros(d), self.radius * inradius * np.eye(d), shape)


def _within_norm(p: Any, scale: Any, point: Any) -> Any:
    return (abs(scale * point) ** p).sum() <= 1


def _lp_minimiser(p: float, radius: float, losses: Floats) -> Floats:
    """The case of equality in Hoelder's inequality."""
    sizes = np.abs(np.where(losses.any(axis=1, keepdims=True), losses, 1.0))
    if p == 1:
        return -radius * np.sign(losses) * (sizes.argmax(axis=1)[:, None] == np.arange(losses.shape[1]))
    sizes = (sizes / sizes.max(axis=1, keepdims=True)) ** (1 / (p - 1))
    return -radius * np.sign(losses) * sizes / np.linalg.norm(sizes, ord=p, axis=1, keepdims=True)
