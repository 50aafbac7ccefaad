"""Random numbers that depend on (seed, run, round) alone.

Threefry-2x32 is applied to the counter (run, round) under a key made from (seed, stream, slot). Written
out on whole-tile arrays it is several times faster than `jax.random` with a key for each run.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.numerics.chances import Words, to_turn, toss
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.numerics.special import cosine_of_turns

Key = tuple[Array, Array, Array]

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_CHOICE, _POLICY, _REFRESH, _ADVERSARY, _SETUP = _STREAMS = range(5)


def threefry(keys: Key, counter: tuple[Array, Array]) -> tuple[Array, Array]:
    """The 20-round Threefry-2x32 block of Salmon et al. (2011), on uint32 arrays that broadcast."""
    left, right = counter[0] + keys[0], counter[1] + keys[1]
    for group in range(1, 6):
        for rotation in _ROTATIONS[(group - 1) % 2]:
            left = left + right
            right = left ^ ((right << rotation) | (right >> (32 - rotation)))
        left, right = left + keys[group % 3], right + (keys[(group + 1) % 3] + np.uint32(group))
    return left, right


def make_key(first: Any, second: Any) -> Key:
    """Separate scalars, parity included: a GPU would launch a kernel to slice or combine them."""
    return first, second, first ^ second ^ np.uint32(0x1BD11BDA)


def to_uniform(bits: Array) -> Array:
    """Uniform on (0, 1) in steps of 2^-24, which are too coarse for a chance: see `chances`."""
    return jnp.maximum((bits >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24, 2.0**-25)


def stream_keys(seed: int, instance: int = 0) -> tuple[Key, ...]:
    """An unrelated key for each stream. Each random instance of a problem has its own."""
    words = np.random.SeedSequence(seed, spawn_key=(instance,) if instance else ()).generate_state(10)
    return tuple(make_key(*words[2 * stream : 2 * stream + 2]) for stream in _STREAMS)


@dataclass(frozen=True)
class Stream:
    """Numbered slots of random numbers for one round of a tile. A slot always gives the same numbers."""

    tile: Tile
    key: Key
    runs: Array
    index: Array

    def branch(self, number: Array) -> "Stream":
        """An unrelated stream, for the `number`-th step of a loop."""
        words = threefry(
            self.key, (number.astype(jnp.uint32), jnp.uint32(2**32 - 1))
        )  # no round has this number
        return Stream(self.tile, make_key(*map(self.tile.keep, words)), self.runs, self.index)

    def bits(self, slots: Array | int) -> tuple[Array, Array]:
        """Two random words for each of the slots and each run, of shape (*slots.shape, runs)."""
        slots = jnp.asarray(slots, jnp.uint32)[..., None]
        runs = jnp.expand_dims(self.runs, range(slots.ndim - 1))
        if not self.tile.on_cpu:
            slots = slots | (runs >> 31)  # no change, but a GPU gives scalar arithmetic a kernel of its own
        keys = self.key[0], self.key[1] ^ slots, self.key[2] ^ slots
        return threefry(keys, (runs, self.index.astype(jnp.uint32)))

    def words(self, slot: int) -> Words:
        """`bits`, worked out once however many loops read them."""
        first, second = self.bits(slot)
        if not self.tile.on_cpu:
            return first, second
        both = self.tile.keep(lax.complex(first.view(jnp.float32), second.view(jnp.float32)))  # as in `pair`
        return both.real.view(jnp.uint32), both.imag.view(jnp.uint32)

    def turn(self, slots: Array | int) -> Array:
        """What `toss` needs, for each of the slots and each run."""
        return self.tile.keep(to_turn(self.bits(slots)))

    def coin(self, slot: int, chance: Array) -> Array:
        return toss(self.turn(slot), chance, 1 - chance)

    def pair(self, slots: Array | int) -> tuple[Array, Array]:
        """Two uniform numbers for each of the slots and each run."""
        first, second = map(to_uniform, self.bits(slots))
        if not self.tile.on_cpu:
            return first, second
        # A CPU loop has one output, and would run the cipher twice for two. A complex number is one.
        both = self.tile.keep(lax.complex(first, second))
        return both.real, both.imag

    def uniforms(self, size: int, slot: int) -> Rows:
        """A vector of uniform numbers for each run, from `size` slots at most, starting at `slot`."""
        slots = range(slot, slot + (size + 1) // 2)
        if self.tile.splits(size):
            first, second = zip(*map(self.pair, slots), strict=True)
            return self.tile.stack((first + second)[:size])
        return self.tile.rows(jnp.concatenate(self.pair(jnp.array(slots)))[:size]).keep()

    def normals(self, shape: tuple[int, ...], slot: Array | int) -> Array:
        """Standard normal numbers of shape (*shape, runs), from one slot each at most, by Box-Muller."""
        half = ((shape[0] + 1) // 2, *shape[1:])
        slots = jnp.asarray(slot, jnp.uint32) + jnp.arange(np.prod(half), dtype=jnp.uint32).reshape(half)
        height, turn = self.pair(slots)
        radius, turn = self.tile.keep(jnp.sqrt(-2 * jnp.log(height))), self.tile.keep(turn)
        phase = jnp.expand_dims(jnp.float32([0.0, 0.25]), range(1, turn.ndim + 1))
        both = self.tile.keep(radius[None] * cosine_of_turns(turn[None] - phase))
        return both.reshape(-1, *turn.shape[1:])[: shape[0]]

    def jax_keys(self, slot: int) -> Array:
        """An ordinary `jax.random` key for each run."""
        return jax.random.wrap_key_data(jnp.stack(self.bits(slot), axis=-1), impl="threefry2x32")


@dataclass(frozen=True)
class Round:
    """One round of a tile: its number, from 0, and its random numbers."""

    tile: Tile
    keys: tuple[Key, ...]
    runs: Array
    index: Array
    live: Any = 1.0  # or 0 in an accelerator's rounds past the horizon, which must change nothing

    @property
    def number(self) -> Array:
        """t, counted from 1, in float32."""
        index = self.index.astype(jnp.uint32)
        if not self.tile.on_cpu:
            index = index | (self.runs >> 31)  # as in `Stream.bits`
        return (index + 1).astype(jnp.float32)

    @property
    def choice_stream(self) -> Stream:
        """For a policy's choice of an index."""
        return self._stream(_CHOICE)

    @property
    def policy_stream(self) -> Stream:
        """For all else that a policy draws in a round."""
        return self._stream(_POLICY)

    @property
    def refresh_stream(self) -> Stream:
        """For a policy's upkeep, which shares its round number with the action that follows."""
        return self._stream(_REFRESH)

    @property
    def adversary_stream(self) -> Stream:
        """The same for every policy in an experiment, so that they face the same losses."""
        return self._stream(_ADVERSARY)

    @property
    def setup_stream(self) -> Stream:
        """For what an adversary draws once for each run, in `Opponent.init`."""
        return self._stream(_SETUP)

    def entry(self, table: Array) -> Array:
        """This round's entry of a table that starts again when it ends."""
        if len(table) == 1:
            return table[0]
        position = lax.rem(self.index, np.int32(len(table)))
        return lax.dynamic_index_in_dim(table, position, keepdims=False, allow_negative_indices=False)

    def _stream(self, name: int) -> Stream:
        return Stream(self.tile, self.keys[name], self.runs, self.index)
