"""Draws and moments of exp(-<theta, x>) on the cube and the ball, where they are known."""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kit.arrays import product
from jaxbandit.kit.chances import uniform
from jaxbandit.kit.moments import DiagonalPlusRankOne
from jaxbandit.kit.special import cosine_of_turns, polynomial

# Below this rate the interval's moments are differences of nearly equal numbers, and series take over.
SERIES_BELOW = 0.5
# Wood's sampler accepts over 65% of its proposals, so all of these fail less than once in 10^7 draws.
FIRST_TRIALS, LATER_TRIALS = 4, 12
FRACTION_TERMS = 24


class Tilted(Protocol):
    """The measure on a standard shape, for one theta."""

    def draw(self, key: Array) -> Array: ...

    def moments(self) -> tuple[Array, DiagonalPlusRankOne]:
        """The mean, and the second moment."""


class TiltedCube(NamedTuple):
    """On [-1, 1]^m the coordinates are independent truncated exponentials."""

    theta: Array

    def draw(self, key: Array) -> Array:
        rate, mass, toward = self._intervals()
        return toward * jnp.maximum(1 + jnp.log1p(-uniform(key, rate.shape) * mass) / rate, -1.0)

    def moments(self) -> tuple[Array, DiagonalPlusRankOne]:
        """The mean is coth(rate) - 1 / rate, and the variance 1 / rate^2 - 1 / sinh(rate)^2."""
        rate, mass, toward = self._intervals()
        is_small, inverse = rate < SERIES_BELOW, 1 / (mass * rate)
        series = rate * polynomial(rate**2, [1 / 3, -1 / 45, 2 / 945, -1 / 4725])
        mean = toward * jnp.where(is_small, series, ((2 - mass) * rate - mass) * inverse)
        series = polynomial(rate**2, [1 / 3, -1 / 15, 2 / 189, -1 / 675, 2 / 10395])
        variance = jnp.where(is_small, series, (mass**2 - 4 * (1 - mass) * rate**2) * inverse**2)
        return mean, DiagonalPlusRankOne(variance, mean)

    def _intervals(self) -> tuple[Array, Array, Array]:
        """Each density is exp(rate x) toward one end, and its mass is proportional to 1 - exp(-2 rate)."""
        rate = jnp.maximum(jnp.abs(self.theta), 1e-12)
        return rate, -jnp.expm1(-2 * rate), jnp.where(self.theta > 0, np.float32(-1), np.float32(1))


class TiltedBall(NamedTuple):
    """The unit ball's measure is the first m coordinates of a von Mises-Fisher vector in R^(m + 2)."""

    theta: Array

    def draw(self, key: Array) -> Array:
        (strength, axis), m, keys = self._pole(), len(self.theta), jax.random.split(key, 4)
        depth, is_drawn = _cap_depth(keys[0], m, strength, FIRST_TRIALS)
        depth = lax.cond(is_drawn, lambda: depth, lambda: _cap_depth(keys[1], m, strength, LATER_TRIALS)[0])
        noise = jax.random.normal(keys[2], (m,), jnp.float32)
        sideways = noise - axis * product(noise, axis)
        unseen = -2 * jnp.log(uniform(keys[3]))  # the two coordinates that are dropped
        return axis * (1 - depth) + sideways * jnp.sqrt(
            depth * (2 - depth) / (product(sideways, sideways) + unseen)
        )

    def moments(self) -> tuple[Array, DiagonalPlusRankOne]:
        (strength, axis), m = self._pole(), len(self.theta)
        next_ratio = _bessel_ratio(m / 2 + 2, strength)
        across = 1 / (m + 2 + strength * next_ratio)
        ratio = across * strength
        return axis * ratio, DiagonalPlusRankOne(jnp.full(m, across), axis * jnp.sqrt(ratio * next_ratio))

    def _pole(self) -> tuple[Array, Array]:
        # The nudge gives theta = 0 a direction.
        nudge = jnp.where(product(self.theta, self.theta) < 1e-24, np.float32(1e-11), np.float32(0))
        theta = self.theta + nudge * np.eye(1, len(self.theta), dtype=np.float32)[0]
        strength = jnp.sqrt(product(theta, theta))
        return strength, theta * (-1 / strength)


def _bessel_ratio(order: float, x: Array) -> Array:
    """I_order(x) / I_(order - 1)(x) by Perron's continued fraction, which converges fast for every x."""
    tail = jnp.zeros_like(x)
    for term in range(FRACTION_TERMS, 0, -1):
        tail = (2 * order + 2 * term - 1) * x / (2 * order + term + 2 * x - tail)
    return x / (2 * order + x - tail)


def _cap_depth(key: Array, m: int, strength: Array, trials: int) -> tuple[Array, Array]:
    """1 - <draw, axis> by Wood's rejection sampler, and whether one of its trials was accepted."""
    radius, angle, threshold = uniform(key, (3, trials))
    beta = (1 + jnp.sqrt(-jnp.expm1(jnp.log(radius) * (2 / m))) * cosine_of_turns(angle)) / 2
    squeeze = (m + 1) / (2 * strength + jnp.sqrt(4 * strength**2 + (m + 1) ** 2))
    depths = jnp.minimum(2 * squeeze * beta / (1 - beta + squeeze * beta), 2.0)
    depth = mode = 2 * squeeze / (1 + squeeze)
    stretch = (mode + (1 - mode) * depths) / (mode * (2 - mode))
    accepted = strength * (mode - depths) + (m + 1) * jnp.log(stretch) >= jnp.log(threshold)
    for trial in range(trials):
        depth = jnp.where(accepted[trial], depths[trial], depth)
    return depth, accepted.any()
