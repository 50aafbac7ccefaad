"""Mean losses and noise in the forms that keep float32's digits, and cost the same for any number of arms."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet
from jaxbandit.actions.frame import loss_frame, loss_span
from jaxbandit.inputs.fields import Floats
from jaxbandit.kit.arrays import pick, product, put
from jaxbandit.kit.chances import coin, uniform_index
from jaxbandit.pytrees import pytree, single


class Means(NamedTuple):
    """A round's mean losses, as each action's excess over the comparator's loss.

    As a difference of two float32 losses, a small excess would be mostly rounding. An action here is an
    arm's number, or a point in the `loss_frame` of its set.
    """

    slopes: Array  # on arms, each arm's excess; otherwise the mean loss vector in the frame
    origin: Array  # the excess at the frame's origin; 0 on arms
    level: Array  # an action's mean loss is its excess plus this
    # For coins: each arm's mean loss, and 1 minus it, which both keep their digits near 0.
    chances: tuple[Array, Array] | None = None

    def excess(self, action: Array) -> Array:
        return product(self.slopes, action) + self.origin if action.ndim else pick(self.slopes, action)


class Noise(ABC):
    """A random loss vector, of which a round works out only the played action's loss."""

    @abstractmethod
    def loss(self, action: Array, mean: Array) -> Array:
        """The loss of an action that has this mean loss."""

    @abstractmethod
    def vector(self, action: Array, loss: Array) -> Array:
        """The whole vector, given that loss. Off arms, it is in the coordinates of `loss_span`."""


@pytree
class Coins(Noise):
    """Each arm loses `high` with its own chance, and otherwise `low`.

    One number decides the played arm's loss, whichever arm it is, so that policies face like losses.
    """

    key: Array
    chances: Array
    complements: Array
    low: Array | None = None  # by default 0 and 1
    high: Array | None = None

    def loss(self, action: Array, mean: Array) -> Array:
        heads = coin(
            jax.random.split(self.key)[0], pick(self.chances, action), pick(self.complements, action)
        )
        if self.low is None or self.high is None:
            return heads.astype(jnp.float32)
        return jnp.where(heads, pick(self.high, action), pick(self.low, action))

    def vector(self, action: Array, loss: Array) -> Array:
        heads = coin(jax.random.split(self.key)[1], self.chances, self.complements)
        tossed = (
            heads.astype(jnp.float32)
            if self.low is None or self.high is None
            else jnp.where(heads, self.high, self.low)
        )
        return put(tossed, action, loss)


@pytree
class Axes:
    """A few loss vectors, along which noise can lie."""

    vectors: Array  # (r, count) in the coordinates of `loss_span`
    slopes: Array  # (size, count) the same in the frame
    origins: Array  # (count,) their losses at the frame's origin

    @classmethod
    def of(cls, actions: ActionSet, vectors: Floats) -> Self:
        """From (count, d) loss vectors."""
        frame = loss_frame(actions)
        assert frame, "on arms, noise is `Coins`"
        return cls(
            *(single((vectors @ onto).T) for onto in (loss_span(actions).basis, frame.matrix, frame.offset))
        )

    def draw(self, key: Array, leanings: Array | None = None, centre: Array | None = None) -> "AxisNoise":
        """A uniform axis, with a sign whose mean is that axis's leaning, added to a mean vector `centre`."""
        first, second = jax.random.split(key)
        axis = uniform_index(first, len(self.origins))
        leaning = jnp.float32(0) if leanings is None else pick(leanings, axis)
        is_up = coin(second, (1 + leaning) / 2, (1 - leaning) / 2)
        return AxisNoise(self, axis, jnp.where(is_up, np.float32(1), np.float32(-1)), centre)


@pytree
class AxisNoise(Noise):
    axes: Axes
    axis: Array
    sign: Array
    centre: (
        Array | None
    )  # the mean loss vector in the coordinates of `loss_span`, if the noise is added to it

    def loss(self, action: Array, mean: Array) -> Array:
        along = product(pick(self.axes.slopes, self.axis, axis=1), action) + pick(
            self.axes.origins, self.axis
        )
        return self.sign * along + (0 if self.centre is None else mean)

    def vector(self, action: Array, loss: Array) -> Array:
        return self.sign * pick(self.axes.vectors, self.axis, axis=1) + (
            0 if self.centre is None else self.centre
        )
