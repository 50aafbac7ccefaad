"""Coins and weighted choices whose probabilities are right to 0.1%, from 1 down to 1e-12.

A float32 uniform number has steps of 2^-24. A chance near that size would be rounded by the draw but not by
the estimate that divides by it, and at long horizons that ruins regret. So each draw here takes two words.
"""

import itertools

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.numerics.rows import Rows

Words = tuple[Array, Array]  # two independent uint32 arrays

# A choice shares out about this many tickets. With more, one word could not pick evenly among them.
TICKETS = 2.0**19


def to_turn(words: Words) -> Array:
    """Uniform on (-1/2, 1/2), and as fine near 0 as a float can be. A negative one stands for 1 + itself."""
    high, low = words
    return (high.astype(jnp.int32).astype(jnp.float32) + _fraction(low)) * 2.0**-32


def toss(turn: Array, chance: Array, complement: Array) -> Array:
    """True with this chance. Its `complement` is given too, since float32 rounds 1 - 1e-9 to 1."""
    return turn < jnp.where(turn < 0, -complement, chance)


def choose(weights: Rows, total: Array, words: Words) -> Array:
    """An index in proportion to at most 64 weights, whose sum is `total`. A weight of zero is never chosen.

    Each index gets its share of the tickets, rounded up or down at random so that the mean is exact.
    """
    tile, (word, rounding) = weights.tile, words
    tickets = weights.map(_tickets, tile.keep(TICKETS / total), tile.keep(_fraction(rounding))).keep()
    *sums, count = itertools.accumulate(tickets)
    winner, index = tile.keep(_below(count, word)), jnp.zeros(word.shape, jnp.int32)
    for position, before in enumerate(sums, start=1):
        index = jnp.where(before <= winner, position, index)
    return tile.keep(index)


def _tickets(weight: Array, scale: Array, rounding: Array) -> Array:
    return jnp.ceil(weight * scale - rounding).astype(jnp.int32)


def _fraction(word: Array) -> Array:
    """Uniform on (0, 1), with all 32 bits where it is small."""
    return jnp.minimum((word.astype(jnp.float32) + 0.5) * 2.0**-32, 1 - 2.0**-24)


def _below(count: Array, word: Array) -> Array:
    """floor(count x word / 2^32) for a count below 2^20, without the 64-bit product."""
    low = (word & np.uint32(2**20 - 1)).astype(jnp.int32).astype(jnp.float32) * 2.0**-20
    carry = (low * count.astype(jnp.float32)).astype(jnp.int32).astype(jnp.uint32)
    return (((word >> 20) * count.astype(jnp.uint32) + carry) >> 12).astype(jnp.int32)
