"""Coins and choices whose probabilities are right to 0.1%, from 1 down to 1e-12.

A float32 uniform number has steps of 2^-24. A chance near that size would be rounded by the draw but not by
the estimate that divides by it, and at long horizons that ruins regret. So each draw here takes 64 bits.
"""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kit.special import whole_bits

# A choice shares out about this many tickets. With more, one word could not pick evenly among them.
TICKETS = 2.0**19
# Rounding adds up to one ticket for each weight, which with more weights would distort the others' chances.
MAX_CHOICES = 64


def coin(key: Array, chance: Array, complement: Array | None = None) -> Array:
    """True with this chance. Give its `complement` if that may be below 1e-4: float32 rounds 1 - chance."""
    words = jax.random.bits(key, (2, *jnp.shape(chance)), jnp.uint32)
    return toss(words, chance, 1 - chance if complement is None else complement)


def toss(words: Array, chance: Array, complement: Array) -> Array:
    """`coin`, given two random words. They make a number on (-1/2, 1/2), where -x stands for 1 - x."""
    turn = (words[0].astype(jnp.int32).astype(jnp.float32) + _fraction(words[1])) * 2.0**-32
    return turn < jnp.where(turn < 0, -complement, chance)


def choose(words: Array, weights: Array, total: Array) -> Array:
    """An index in proportion to a few weights, whose sum is `total`. A weight of zero is never chosen.

    Each index gets its share of the tickets, rounded up or down at random so that the mean is exact.
    """
    chex.assert_axis_dimension_lteq(weights, 0, MAX_CHOICES)
    sums = lax.cumsum(jnp.ceil(weights * (TICKETS / total) - _fraction(words[1])))  # whole, and so exact
    return jnp.sum(sums[:-1] <= _below(sums[-1], words[0]), dtype=jnp.int32)


def uniform_index(key: Array, count: int) -> Array:
    """Uniform on 0, ..., count - 1."""
    return lax.rem(jax.random.bits(key, (), jnp.uint32), np.uint32(count)).astype(jnp.int32)


def signed_index(key: Array, count: int) -> tuple[Array, Array]:
    """A uniform index below `count`, and a sign that is exactly as often 1 as -1 for each index."""
    word = jax.random.bits(key, (), jnp.uint32)
    return lax.rem(word >> 1, np.uint32(count)).astype(jnp.int32), 1 - 2 * (word & 1).astype(jnp.float32)


def uniform(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """Uniform on (0, 1), for continuous draws. Unlike `jax.random.uniform` it is never 0."""
    return _fraction(jax.random.bits(key, shape, jnp.uint32))


def _fraction(word: Array) -> Array:
    """Uniform on (0, 1), with all 32 bits where it is small."""
    return word.astype(jnp.float32) * (2.0**-32 - 2.0**-56) + 2.0**-33  # the largest words round up to 2^32


def _below(count: Array, word: Array) -> Array:
    """floor(count x word / 2^32) for a count below 2^20, without the 64-bit product."""
    low = (word & np.uint32(2**20 - 1)).astype(jnp.int32).astype(jnp.float32) * 2.0**-20
    product = (word >> 20) * whole_bits(count) + whole_bits(jnp.floor(low * count))
    return (product >> 12).astype(jnp.int32).astype(jnp.float32)
