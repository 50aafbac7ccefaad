"""A number for each round, such as a learning rate."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from jaxbandit.kit.arrays import pick
from jaxbandit.pytrees import pytree, single, static


@pytree
class Schedule:
    values: Array  # one for each round, or one for all
    falls: bool = static(default=False)  # whether they are divided by sqrt(t), with t counted from 1

    @classmethod
    def of(cls, given: "ArrayLike | Self") -> Self:
        """From one number, or one for each round."""
        return given if isinstance(given, cls) else cls(single(np.atleast_1d(given)))  # type: ignore[arg-type]

    @classmethod
    def anytime(cls, first: float) -> Self:
        """`first` / sqrt(t)."""
        return cls(single([first]), falls=True)

    @property
    def is_constant(self) -> bool:
        return len(self.values) == 1 and not self.falls

    def at(self, round: Array) -> Array:
        value = self.values[0] if len(self.values) == 1 else pick(self.values, round)
        return value * lax.rsqrt(jnp.float32(round) + 1) if self.falls else value
