"""Drawing an index in proportion to weights, however many there are and however small some are."""

from typing import Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.inputs.fields import Floats
from jaxbandit.kit.arrays import multiply_at, pick, put
from jaxbandit.kit.chances import MAX_CHOICES, choose, coin, uniform_index
from jaxbandit.pytrees import pytree, single

FAMILY = 8


@pytree
class Urn:
    """Weights to draw from. Many of them get a tree of sums, so that a draw or a change costs O(log k)."""

    # The weights, then the sums of neighbouring families in the level before, up to one that is short.
    levels: tuple[Array, ...]

    @classmethod
    def fill(cls, weights: Array) -> Self:
        chex.assert_rank(weights, 1)
        levels = [jnp.asarray(weights, jnp.float32)]
        while len(levels[-1]) > MAX_CHOICES:
            levels[-1] = jnp.pad(levels[-1], (0, -len(levels[-1]) % FAMILY))
            levels.append(levels[-1].reshape(-1, FAMILY).sum(axis=1))
        return cls(tuple(levels))

    @property
    def total(self) -> Array:
        return self.levels[-1].sum()

    def weight(self, index: Array) -> Array:
        return pick(self.levels[0], index)

    def draw(self, key: Array) -> Array:
        keys = jax.random.split(key, len(self.levels))
        index = choose(jax.random.bits(keys[0], (2,), jnp.uint32), self.levels[-1], self.total)
        for depth, level in enumerate(self.levels[-2::-1], start=1):
            children, words = _children(level, index), jax.random.bits(keys[depth], (2,), jnp.uint32)
            index = index * FAMILY + choose(words, children, children.sum())
        return index

    def multiply_at(self, index: Array, factor: Array) -> "Urn":
        levels = [multiply_at(self.levels[0], index, jnp.float32(factor))]
        for level in self.levels[1:]:
            index = lax.div(jnp.int32(index), np.int32(FAMILY))
            # Summed afresh: subtracting the change would leave only rounding when a large weight collapses.
            levels.append(put(level, index, _children(levels[-1], index).sum()))
        return Urn(tuple(levels))


def draw(key: Array, weights: Array) -> Array:
    """An index in proportion to the weights. Each chance is right to 0.1%, down to 1e-12."""
    # An urn divides by its total, which must lie well inside the range of float32.
    return Urn.fill(weights / jnp.minimum(weights.max(), 1e30)).draw(key)


def least_index(key: Array, scores: Array) -> Array:
    """`argmin`, with ties broken uniformly at random."""
    return Urn.fill(scores <= scores.min()).draw(key)


def _children(level: Array, parent: Array) -> Array:
    return lax.dynamic_slice_in_dim(level, parent * FAMILY, FAMILY, allow_negative_indices=False)


@pytree
class AliasTable:
    """Fixed weights that all runs share, drawn from in O(1) by Walker's alias method."""

    stay: Array  # (k,) the chance that a uniform index is kept
    leave: Array  # (k,) 1 - stay, with digits of its own
    alias: Array  # (k,) where it goes otherwise

    @classmethod
    def build(cls, weights: Floats) -> Self:
        stay, alias = weights * (len(weights) / weights.sum()), np.arange(len(weights), dtype=np.int32)
        small, large = np.flatnonzero(stay < 1 - 1e-12).tolist(), np.flatnonzero(stay > 1).tolist()
        while small and large:
            short, donor = small.pop(), large[-1]
            alias[short] = donor
            stay[donor] -= 1 - stay[short]
            if stay[donor] < 1:
                small.append(large.pop())
        return cls(single(stay), single(1 - stay), alias)  # type: ignore[arg-type]

    def draw(self, key: Array) -> Array:
        first, second = jax.random.split(key)
        index = uniform_index(first, len(self.alias))
        stays = coin(second, pick(self.stay, index), pick(self.leave, index))
        return jnp.where(stays, index, pick(self.alias, index))
