"""From the action that a policy gives to the one that meets the losses, and to the one that users see."""

from typing import Any, Self, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet, Arms, Body
from jaxbandit.actions.base import once_per_set
from jaxbandit.actions.frame import centred_frame, loss_frame
from jaxbandit.engine.faults import vector_template
from jaxbandit.geometry.chart import Frame
from jaxbandit.kit.arrays import pick, product
from jaxbandit.kit.samplers import MembershipTest, membership_for
from jaxbandit.pytrees import pytree, single, static

# A point may lie outside its body by this share of the body's size.
ROUNDING = 1e-3


@pytree
class Numbered:
    """Actions that a policy names by number."""

    points: Array | None  # (size, count) in the `loss_frame`, or None for arms
    count: int = static()

    def felt(self, chosen: Array, is_trusted: bool) -> Array:
        index = (chosen if is_trusted else jnp.clip(chosen, 0, self.count - 1)).astype(jnp.int32)
        return index if self.points is None else pick(self.points, index, axis=1)

    def for_users(self, chosen: Array) -> Array:
        return chosen

    def exists(self, chosen: Array) -> Array:
        return (chosen >= 0) & (chosen <= self.count - 1)

    @property
    def templates(self) -> tuple[str, str]:
        """How a message shows an action, and what it must be."""
        return "{1:.0f}", f"but the actions are numbered from 0 to {self.count - 1}"


@pytree
class AffineMap:
    """From the points of one frame to those of another. Each part is None where it would do nothing."""

    before: Array | None
    matrix: Array | None
    after: Array | None

    @classmethod
    def between(cls, source: Frame | None, target: Frame | None) -> Self:
        """None stands for the user's coordinates."""
        if source is target:
            return cls(None, None, None)
        if source is None:
            assert target
            # Subtracted first, so that a body far from the origin keeps what digits float32 has left it.
            return cls(single(-target.offset), single(target.inverse), None)
        if target is None:
            return cls(None, single(source.matrix), single(source.offset))
        return cls(None, single(target.inverse @ source.matrix), single(target.from_actions(source.offset)))

    def __call__(self, point: Array) -> Array:
        point = point.astype(jnp.float32)
        point = point if self.before is None else point + self.before
        point = point if self.matrix is None else product(self.matrix, point)
        return point if self.after is None else point + self.after


@pytree
class Placed:
    """Points of a body."""

    to_losses: AffineMap
    for_users: AffineMap
    # The rest is for users' policies, whose points are checked.
    to_chart: AffineMap | None = None
    contains: MembershipTest | None = None
    across: Array | None = None  # (d, d): how far a point lies off a flat body, in units of what is allowed
    size: int = static(default=0)

    def felt(self, chosen: Array, is_trusted: bool) -> Array:
        return self.to_losses(chosen)

    def exists(self, chosen: Array) -> Array:
        assert self.to_chart and self.contains  # noqa: PT018
        inside = self.contains((self.to_chart(chosen)) * (1 - ROUNDING))
        if self.across is None:
            return inside
        centred = chosen + cast(Array, self.to_chart.before)
        return inside & (jnp.abs(product(self.across, centred)) <= 1).all()

    @property
    def templates(self) -> tuple[str, str]:
        return vector_template(self.size, 1), "which is not a point of the body"


def placing_for(actions: ActionSet, frame: Frame | None, is_trusted: bool) -> Any:
    if isinstance(actions, Arms):
        return Numbered(None, actions.k)
    if not isinstance(actions, Body):
        return _numbered(actions)
    felt = loss_frame(actions)
    maps = AffineMap.between(frame, felt), AffineMap.between(frame, None)
    if is_trusted:
        return Placed(*maps)
    chart, across = actions.chart, None
    if frame is None and chart.dimension < actions.dimension:
        size = np.abs(chart.offset) + np.abs(chart.matrix).sum(axis=1)
        allowed = ROUNDING * np.where(size > 0, size, size.max() or 1.0)
        across = single((np.eye(len(size)) - chart.matrix @ chart.inverse) / allowed[:, None])
    size = actions.dimension if frame is None else frame.matrix.shape[1]
    return Placed(*maps, AffineMap.between(frame, chart), membership_for(chart), across, size)


@once_per_set
def _numbered(actions: ActionSet) -> Numbered:
    return Numbered(single(centred_frame(actions)[1].T), len(actions.vertices))
