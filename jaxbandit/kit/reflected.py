"""Reflected kinetic Langevin on a polytope.

The force -theta is constant, so with a fresh Gaussian velocity a particle flies an exact parabola, with
mirror bounces off the facets. There is no step size and no discretisation bias. A flight that needs more
than a fixed number of segments is rejected; its reverse would be too, so the target is kept exactly.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions import Facets
from jaxbandit.kit.arrays import pick, product
from jaxbandit.kit.kernel import Moved, toward_rejections
from jaxbandit.kit.matrices import orthonormalise
from jaxbandit.pytrees import pytree, single

TARGET_REJECTIONS = 0.1
NEWTON_STEPS = 2
# About the float32 spacing of points in a well-rounded shape.
LEAST_SLACK = 1e-7
_NO_HIT = np.float32(2.0**-60).view(np.int32)


class Tuning(NamedTuple):
    """An ellipsoid shaped like the target, and the length of a flight in its units.

    It is the Dikin ellipsoid at the minimum of <theta, x> - sum(weights * log(slack)). That follows from
    theta alone. A covariance learnt from the particles would trail a loss that reverses, and hold them back.
    """

    centre: Array  # (m,)
    factor: Array  # (m, m)
    weights: Array  # (facets,)
    duration: Array


@pytree
class ReflectedLangevin:
    normals: Array  # (facets, m)
    distances: Array  # (facets,)
    recover: Array  # (m, facets): a left inverse of the normals

    @classmethod
    def inside(cls, facets: Facets) -> Self:
        return cls(*map(single, (facets.normals, facets.distances, np.linalg.pinv(facets.normals))))

    def start(self) -> Tuning:
        count, m = self.normals.shape
        weights = jnp.full(count, m / count, jnp.float32)
        return Tuning(jnp.zeros(m, jnp.float32), jnp.eye(m, dtype=jnp.float32), weights, jnp.float32(1))

    def move(self, key: Array, tuning: Tuning, points: Array, theta: Array, adapt: bool = True) -> Moved:
        if adapt:
            tuning = lax.scan(lambda last, _: (self._follow(last, theta), None), tuning, length=NEWTON_STEPS)[
                0
            ]
        velocities = product(jax.random.normal(key, points.shape, jnp.float32), tuning.factor.T)
        ends, landed = self._fly(tuning, points, velocities, theta)
        rejected = 1 - landed.mean(dtype=jnp.float32)
        if adapt:
            tuning = tuning._replace(duration=toward_rejections(tuning.duration, rejected, TARGET_REJECTIONS))
        return Moved(tuning, ends, rejected)

    def _follow(self, tuning: Tuning, theta: Array) -> Tuning:
        """One Newton step toward the barrier's minimum, damped so that it stays inside."""
        centre, factor, weights, duration = tuning
        count, m = self.normals.shape
        slack, roots = self._slack(centre), jnp.sqrt(weights)
        scaled, factor = orthonormalise(product(self.normals, factor) * (roots / slack)[:, None], factor)
        step = -product(factor, product(theta, factor) + product(roots, scaled))
        closing = (product(self.normals, step) / slack).max()
        # Weighing facets by their leverage stops many similar ones from shrinking the ellipsoid.
        weights = 0.75 * (scaled**2).sum(axis=1) + 0.25 * m / count
        return Tuning(centre + step / (1 + jnp.maximum(closing, 0.0)), factor, weights, duration)

    def _fly(self, tuning: Tuning, points: Array, velocities: Array, theta: Array) -> tuple[Array, Array]:
        """Where each flight ends, and whether it had enough segments to get there."""
        whitened = product(self.normals, tuning.factor)
        # A bounce takes from the velocity this multiple of the speed toward the facet.
        mirrors = 2 * product(whitened, tuning.factor.T) / (whitened**2).sum(axis=1, keepdims=True)
        force = -product(tuning.factor, product(theta, tuning.factor))
        pull = product(self.normals, force)

        def segment(flight: tuple[Array, Array, Array], _: None) -> tuple[tuple[Array, Array, Array], None]:
            slack, velocity, remaining = flight
            speed = product(self.normals, velocity)
            until, facet = _first_hit(slack, speed, pull)
            time = jnp.minimum(until, remaining)
            bounce = (pick(speed, facet) + time * pick(pull, facet)) * pick(mirrors, facet)
            slack = jnp.maximum(slack - time * (speed + time / 2 * pull), 0.0)
            return (slack, velocity + time * force - bounce, remaining - time), None

        def flight(start: tuple[Array, Array]) -> tuple[Array, Array]:
            point, velocity = start
            # Enough for about one bounce a coordinate: longer flights mix little better.
            (slack, _, remaining), _ = lax.scan(
                segment, (self._slack(point), velocity, tuning.duration), length=len(point) + 4
            )
            return jnp.where(
                remaining <= 0, product(self.recover, self.distances - slack), point
            ), remaining <= 0

        return lax.map(flight, (points, velocities))

    def _slack(self, point: Array) -> Array:
        return jnp.maximum(self.distances - product(self.normals, point), LEAST_SLACK)


def _first_hit(slack: Array, speed: Array, pull: Array) -> tuple[Array, Array]:
    """The least t > 0 at which speed t + pull t^2 / 2 uses up some facet's slack, and that facet."""
    discriminant = speed**2 + 2 * pull * slack
    fast = jnp.sqrt(jnp.abs(discriminant)) + jnp.abs(speed)
    # 1 / t. Each case takes the form of the root that does not cancel.
    numerator, denominator = jnp.where(speed > 0, fast, pull), jnp.where(speed > 0, 2 * slack, fast)
    urgency = jnp.where(discriminant < 0, 0.0, numerator / (denominator + 1e-20))
    # Positive floats order as their bits do. With the facet in the lowest bits, one maximum finds both.
    mask, facets = (1 << (len(slack) - 1).bit_length()) - 1, jnp.arange(len(slack), dtype=jnp.int32)
    first = jnp.maximum(((lax.bitcast_convert_type(urgency, jnp.int32) & ~mask) | facets).max(), _NO_HIT)
    return 1 / lax.bitcast_convert_type(first | mask, jnp.float32), first & mask
