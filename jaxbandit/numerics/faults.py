"""The first thing that went wrong in each run, kept on the device until the run ends."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Tile

NONE = 2**31 - 1
# A message shows no more than this many entries of a vector.
SHOWN = 8


class Fault(NamedTuple):
    round: Array  # (runs,) `NONE` while all is well
    kind: Array  # (runs,) its place among its owner's `fault_messages`
    values: Array  # (size, runs) the numbers that the message shows

    @classmethod
    def none(cls, tile: Tile, size: int) -> Self:
        zeros = jnp.zeros(tile.width, jnp.int32)
        return cls(zeros + NONE, zeros, jnp.zeros((size, tile.width), jnp.float32))

    def unless(self, is_sound: Array, kind: int, values: list[Array], now: Round) -> "Fault":
        """Note a fault in the runs that are not sound, and have had none before."""
        is_new = now.tile.keep(~is_sound & (self.round == NONE) & (now.live > 0))
        shown = jnp.stack(jnp.broadcast_arrays(*map(jnp.float32, values), is_new)[:-1])
        shown = jnp.pad(shown, ((0, len(self.values) - len(shown)), (0, 0)))
        return Fault(
            jnp.where(is_new, now.index, self.round),
            jnp.where(is_new, kind, self.kind),
            jnp.where(is_new[None], shown, self.values),
        )


def has_nan(state: object, tile: Tile) -> Array:
    """Which runs have a NaN anywhere in a pytree of arrays."""
    found = jnp.zeros(tile.width, bool)
    for leaf in jax.tree.leaves(state):
        if jnp.issubdtype(leaf.dtype, jnp.floating) and leaf.size:
            found |= tile.reduce(jnp.logical_or, leaf.reshape(-1, tile.width), term=jnp.isnan)
    return found


def vector_template(size: int, first: int = 0) -> str:
    """A format string for a vector whose entries start at this place among the values."""
    entries = ", ".join(f"{{{first + place}:.6g}}" for place in range(min(size, SHOWN)))
    return f"[{entries}{', ...' * (size > SHOWN)}]"
