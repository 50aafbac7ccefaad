"""What exponential weights on a finite set and on a body share.

They work in coordinates that the design whitens, so Q = (1 - gamma) E_W[z z^T] + gamma I, and the scale,
shift and condition number of the actions do not matter to float32.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet
from jaxbandit.actions.frame import loss_frame
from jaxbandit.design import Design
from jaxbandit.geometry.chart import Frame
from jaxbandit.kit.arrays import product
from jaxbandit.kit.losses import Means
from jaxbandit.kit.moments import Moment, Solution
from jaxbandit.kit.schedule import Schedule
from jaxbandit.kit.sums import CompensatedSum
from jaxbandit.protocols import Part
from jaxbandit.pytrees import pytree, single, static


@pytree
class Whitening:
    """The map z = matrix @ x + offset, from a frame to the coordinates that a design whitens."""

    matrix: Array  # (r, m)
    offset: Array  # (r,)
    basis: Array  # (d, r): the action is basis @ z
    dual: Array  # (r, d): z is dual @ the action
    design_mean: Array  # (r,) less the offset
    # `Means` are in the set's `loss_frame`, where z lies at `unwhiten @ (z - offset) + origin`.
    unwhiten: Array
    origin: Array
    lift: Array  # (r, size + 1): takes the slopes and origin of `Means` to a whitened loss vector
    is_scaling: bool = static()  # whether z = matrix[0, 0] * x, which keeps the closed forms' structure

    @classmethod
    def of(cls, actions: ActionSet, design: Design, frame: Frame) -> Self:
        (basis, dual), felt = design.whitened, loss_frame(actions)
        matrix = dual @ frame.matrix
        is_scaling = frame.centred and np.allclose(
            matrix, matrix[0, 0] * np.eye(*matrix.shape), rtol=0, atol=1e-8
        )
        if felt is None:
            unwhiten, origin, lift = basis, frame.offset, basis.T
        else:
            unwhiten, origin = felt.inverse @ basis, felt.from_actions(frame.offset)
            lift = basis.T @ felt.loss_vectors(actions.span)
        design_mean = dual @ (design.mean - frame.offset)
        arrays = map(single, (matrix, dual @ frame.offset, basis, dual, design_mean, unwhiten, origin, lift))
        return cls(*arrays, bool(is_scaling))  # type: ignore[call-arg]

    def direction(self, x: Array) -> Array:
        return x * self.matrix[0, 0] if self.is_scaling else product(self.matrix, x)

    def point(self, x: Array) -> Array:
        return self.direction(x) if self.is_scaling else self.direction(x) + self.offset

    def pull_back(self, theta: Array) -> Array:
        """The tilt in the frame that matches a tilt on the whitened actions."""
        return theta * self.matrix[0, 0] if self.is_scaling else product(theta, self.matrix)

    def loss_vector(self, means: Means) -> Array:
        if len(means.slopes) == self.lift.shape[1]:  # on arms
            return product(self.lift, means.slopes + means.level)
        return product(self.lift, jnp.append(means.slopes, means.origin + means.level))


@pytree
class LinearDistribution(ABC):
    """P = (1 - gamma) W + gamma pi, where W is proportional to exp(-<theta, z>) and pi is the design."""

    whitening: Whitening
    theta: Array
    rate: Array
    exploration: Array  # gamma
    moment: Moment  # of W

    def mix(self, exploration: Array) -> Self:
        """With this chance, the action is drawn from the design instead."""
        return replace(self, exploration=jnp.float32(exploration))

    @abstractmethod
    def draw(self, key: Array) -> Array:
        """An action: the number of a point of a finite set, or a point of a body in its chart."""

    @abstractmethod
    def whitened(self, action: Array) -> Array: ...

    @property
    @abstractmethod
    def weights_mean(self) -> Array:
        """The whitened mean of W, less the offset."""

    @property
    def mean(self) -> Array:
        """The whitened mean of P."""
        return self._centred_mean + self.whitening.offset

    @property
    def _centred_mean(self) -> Array:
        return (1 - self.exploration) * self.weights_mean + self.exploration * self.whitening.design_mean

    @property
    def second_moment(self) -> Array:
        """The whitened Q."""
        identity = jnp.eye(len(self.theta), dtype=jnp.float32)
        return (1 - self.exploration) * jax.vmap(self.moment.apply)(identity) + self.exploration * identity

    def solve(self, action: Array) -> Array:
        """Q^-1 times the action. Times the loss, it is the unbiased estimate of the whitened loss vector."""
        return self.solution(self.whitened(action)).vector

    def solution(self, vector: Array) -> Solution:
        """Q^-1 times a whitened vector, and whether Q was singular, so that a direction was left out."""
        chex.assert_equal_shape([vector, self.theta])
        return self.moment.solve(1 - self.exploration, self.exploration, vector)

    def shown(self, action: Array, loss: Array) -> dict[str, Array]:
        basis, dual = self.whitening.basis, self.whitening.dual
        return {
            "Q": product(product(basis, self.second_moment), basis.T),
            "theta": product(self.theta, dual),
            "estimate": product(self.solve(action) * loss, dual),
        }

    has_control_variate = True

    def control_variate(self, action: Array, loss: Array, means: Means, usual: Means) -> tuple[Array, Array]:
        """As on arms. It uses the unbiased estimate, whatever the policy learns from."""
        whitening = self.whitening
        truth, guide, centre = (
            whitening.loss_vector(means),
            whitening.loss_vector(usual),
            self.weights_mean + whitening.offset,
        )
        direction, is_singular = self.solution(self.whitened(action))
        covariance = self.moment.apply(guide) - centre * product(centre, guide)
        noise = product(covariance, direction * loss - truth) * self.rate
        # Whether Q is singular is known before the draw, so leaving those rounds out keeps the mean zero.
        played = product(whitening.unwhiten, self._centred_mean) + whitening.origin
        return means.excess(played), jnp.where(is_singular, 0.0, noise)


@pytree
class LinearWeights(Part, ABC):
    """L, the summed estimates of the whitened loss vector, and the exponential weights that it gives."""

    whitening: Whitening
    sums: CompensatedSum
    rate: Schedule

    def add(self, estimate: Array) -> Self:
        chex.assert_equal_shape([estimate, self.sums.settled])
        return replace(self, sums=self.sums.add(estimate))

    def theta(self, round: Array) -> Array:
        return self.sums.value * self.rate.at(round)

    @abstractmethod
    def softmax(self, round: Array) -> LinearDistribution:
        """W, with density proportional to exp(-eta <L, action>)."""

    @property
    def refresh_interval(self) -> int:
        return 128

    def refreshed(self, key: Array, round: Array) -> Self:
        return replace(self, sums=self.sums.settle())

    def _at(self, round: Array) -> tuple[Any, ...]:
        """The first fields of a distribution."""
        return self.whitening, self.theta(round), self.rate.at(round), jnp.float32(0)
