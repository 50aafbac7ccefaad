"""Elementary functions, in forms that are cheap because they cover only the range that is needed."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

_SINE = [
    (-1) ** power * (2 * math.pi) ** (2 * power + 1) / math.factorial(2 * power + 1) for power in range(6)
]

# The least relative error from 2^x on [-1/2, 1/2], which is 1e-7, with the value 1 at 0.
_POWER = [1.0, 0.693146978, 0.240222421, 0.0555073375, 0.00967151286, 0.00132647271]


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """Horner's rule, with the constant term first."""
    value = jnp.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def cosine_of_turns(turns: Array) -> Array:
    """cos(2 pi turns) for turns in [-1, 1], to float32 accuracy."""
    angle = jnp.abs(jnp.abs(turns) - 0.5) - 0.25
    return angle * polynomial(angle**2, _SINE)


def whole_bits(whole: Array) -> Array:
    """A whole float from 0 to 2^23 as a uint32. Unlike `astype`, it spends nothing on other values."""
    return lax.bitcast_convert_type(whole + 2.0**23, jnp.uint32) & (2**23 - 1)


def decay(x: Array) -> Array:
    """exp(-x) for x >= 0, and 0 past 88."""
    power = jnp.float32(x) * -math.log2(math.e)
    power = jnp.where(power < -127, -127, power)
    whole = lax.round(power, lax.RoundingMethod.TO_NEAREST_EVEN)
    scale = lax.bitcast_convert_type(whole_bits(whole + 127) << 23, jnp.float32)
    return scale * polynomial(power - whole, _POWER)


def exponential_weights(costs: Array) -> Array:
    """Weights proportional to exp(-cost), the largest of them 1."""
    # A compiler might work the costs out twice and round them differently, which exp would magnify.
    costs = lax.optimization_barrier(costs)
    return decay(costs - costs.min())
