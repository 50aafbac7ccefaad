"""Drawing an index in proportion to weights. An index of weight zero is never drawn."""

from __future__ import annotations

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.inputs.fields import Floats
from jaxbandit.numerics.chances import choose, toss
from jaxbandit.numerics.pytree import pytree, single
from jaxbandit.numerics.random import Round, Stream
from jaxbandit.numerics.rows import Rows, Tile, gather

MAX_SCANNED = 64


@pytree
class Urn:
    """Weights of each run's own. Long vectors get a tree of sums, so a draw or a change costs O(log k)."""

    # The weights, then the sums of neighbouring families in the level before, up to one that can be scanned.
    levels: tuple[Rows, ...]

    @classmethod
    def fill(cls, weights: Rows) -> Self:
        tile, levels, family = weights.tile, [weights], _family_size(weights.tile)
        while len(levels[-1]) > (2 * family if levels[1:] and tile.on_cpu else MAX_SCANNED):
            padded = jnp.pad(levels[-1].array, ((0, -len(levels[-1]) % family), (0, 0)))
            families = padded.reshape(-1, family, tile.width)
            levels[-1] = tile.rows(padded)
            first, *others = (tile.rows(families[:, child]) for child in range(family))
            levels.append(sum(others, first).map(tile.keep))
        return cls(tuple(levels))

    @property
    def total(self) -> Array:
        return self.levels[-1].sum()

    def weight(self, index: Array) -> Array:
        return self.levels[0].pick(index)

    def draw(self, now: Round) -> Array:
        index = choose(self.levels[-1], self.total, now.choice_stream.words(0))
        for depth, level in enumerate(self.levels[-2::-1], start=1):
            children = _children(level, index)
            child = choose(children, children.sum(), now.choice_stream.words(depth))
            index = index * _family_size(now.tile) + child
        return now.tile.keep(index)

    def scale(self, index: Array, factor: Array) -> Urn:
        """Multiply each run's weight at its own index."""
        levels = [self.levels[0].change_at(index, jnp.multiply, factor)]
        for level in self.levels[1:]:
            index = index // _family_size(level.tile)
            # Summed afresh: subtracting the change would leave only rounding when a large weight collapses.
            levels.append(level.change_at(index, lambda _, new: new, _children(levels[-1], index).sum()))
        return Urn(tuple(levels))


def _family_size(tile: Tile) -> int:
    """A CPU pays for each weight that it gathers, and an accelerator for each level."""
    return 8 if tile.on_cpu else 16


def _children(level: Rows, parent: Array) -> Rows:
    tile, family = level.tile, _family_size(level.tile)
    if tile.splits(family):
        return tile.stack([level.pick(parent * family + child) for child in range(family)])
    rows = parent[None] * family + jnp.arange(family, dtype=jnp.int32)[:, None]
    return tile.rows(gather(level.array, rows, jnp.arange(tile.width, dtype=jnp.int32)[None])).keep()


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

    def draw(self, stream: Stream, slot: int) -> Array:
        tile = stream.tile
        index = uniform_index(stream, slot, len(self.alias))
        stays = toss(stream.turn(slot + 1), *(tile.shared(x).pick(index) for x in (self.stay, self.leave)))
        return tile.keep(jnp.where(stays, index, tile.shared(self.alias).pick(index)))


def least_index(scores: Rows, now: Round) -> Array:
    """The index of each run's least score. Ties are broken uniformly at random."""
    scores = scores.keep()
    ties = scores.map(lambda score, least: (score <= least).astype(jnp.float32), scores.min())
    return Urn.fill(ties.keep()).draw(now)


def signed_index(word: Array, count: int) -> tuple[Array, Array]:
    """A uniform index below `count`, and a sign that is exactly as often 1 as -1 for each index."""
    index = lax.rem((word >> 1).astype(jnp.int32), np.int32(count))
    return index, 1 - 2 * (word & 1).astype(jnp.float32)


def uniform_index(stream: Stream, slot: int, count: int) -> Array:
    """Uniform on 0, ..., count - 1, from 32 bits."""
    return stream.tile.keep((stream.bits(slot)[0] % np.uint32(count)).astype(jnp.int32))
