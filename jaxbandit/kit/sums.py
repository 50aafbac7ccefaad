"""Long float32 sums that do not lose their small terms."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.kit.arrays import add_at
from jaxbandit.protocols import Part
from jaxbandit.pytrees import pytree


@pytree
class CompensatedSum(Part):
    """A sum of arrays. Terms gather in `pending`, and each refresh moves them into `settled`."""

    settled: Array
    pending: Array

    @classmethod
    def zeros(cls, *shape: int) -> Self:
        zeros: Any = np.zeros(shape, np.float32)
        return cls(zeros, zeros)

    @property
    def value(self) -> Array:
        return self.settled + self.pending

    def add(self, term: Array) -> "CompensatedSum":
        return CompensatedSum(self.settled, self.pending + jnp.float32(term))

    def add_at(self, index: Array, term: Array) -> "CompensatedSum":
        return CompensatedSum(self.settled, add_at(self.pending, index, jnp.float32(term)))

    def settle(self) -> "CompensatedSum":
        """Knuth's two-sum: what rounding drops from the new total stays pending."""
        total = self.value
        absorbed = total - self.settled
        return CompensatedSum(total, (self.settled - (total - absorbed)) + (self.pending - absorbed))

    def refreshed(self, key: Array, round: Array) -> "CompensatedSum":
        return self.settle()
