"""Metropolis-adjusted Langevin on a body that has no facets to bounce off.

For a linear potential the Langevin proposal's ratio cancels the target's exactly, so a proposal is
accepted if and only if it lies in the body.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.kit.arrays import product
from jaxbandit.kit.kernel import Moved, toward_rejections
from jaxbandit.kit.matrices import orthonormalise
from jaxbandit.pytrees import pytree, static

TARGET_REJECTIONS = 0.55
# The covariance is a running average over where earlier moves started. Taken from the particles that it is
# about to move, it would bias them.
NEW_COVARIANCE_SHARE = 0.1


class Tuning(NamedTuple):
    """A factor C of the covariance, which itself is too ill-conditioned for float32; a step in C's units."""

    factor: Array  # (m, m)
    whitener: Array  # the transpose of C^-1
    step: Array


@pytree
class AdjustedLangevin:
    contains: Callable[[Array], Array]  # a pytree that tests one point of shape (m,)
    dimension: int = static()

    def start(self) -> Tuning:
        identity = jnp.eye(self.dimension, dtype=jnp.float32)
        return Tuning(identity, identity, jnp.float32(1 / self.dimension))

    def move(self, key: Array, tuning: Tuning, points: Array, theta: Array, adapt: bool = True) -> Moved:
        spread = tuning.factor * tuning.step
        drift = -product(spread, product(theta, spread)) / 2

        def propose(start: tuple[Array, Array]) -> tuple[Array, Array]:
            point, noise = start
            proposal = point + drift + product(spread, noise)
            is_inside = self.contains(proposal)
            return jnp.where(is_inside, proposal, point), is_inside

        def step(points: Array, key: Array) -> tuple[Array, Array]:
            points, inside = lax.map(propose, (points, jax.random.normal(key, points.shape, jnp.float32)))
            return points, inside.mean(dtype=jnp.float32)

        # On a round body, steps shrink as 1 / sqrt(m), so this many cross about one standard deviation.
        ends, accepted = lax.scan(step, points, jax.random.split(key, 2 * self.dimension + 8))
        rejected = 1 - accepted.mean()
        return Moved(self._adapt(tuning, points, rejected) if adapt else tuning, ends, rejected)

    def _adapt(self, tuning: Tuning, points: Array, rejected: Array) -> Tuning:
        """Replace C by C R^T, where R^T R mixes the identity with the whitened particles' covariance."""
        identity, share = jnp.eye(self.dimension, dtype=jnp.float32), NEW_COVARIANCE_SHARE
        whitened = product(points - points.mean(axis=0, keepdims=True), tuning.whitener)
        mixture = jnp.concatenate([identity * (1 - share) ** 0.5, whitened * (share / len(points)) ** 0.5])
        orthogonal, whitener = orthonormalise(mixture, tuning.whitener)
        factor = product(tuning.factor, product(mixture.T, orthogonal))
        # One Newton step keeps the pair inverse to each other, against rounding over a long horizon.
        whitener = whitener + product(whitener, identity - product(factor.T, whitener))
        return Tuning(factor, whitener, toward_rejections(tuning.step, rejected, TARGET_REJECTIONS))
