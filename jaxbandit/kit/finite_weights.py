"""Exponential weights on a finite set of vectors."""

import functools
from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet
from jaxbandit.actions.frame import centred_frame
from jaxbandit.design import Design, carried_to
from jaxbandit.errors import InputError
from jaxbandit.kit.arrays import pick, product
from jaxbandit.kit.chances import coin
from jaxbandit.kit.exploration import Explorer, explorer_for
from jaxbandit.kit.linear import LinearDistribution, LinearWeights, Whitening
from jaxbandit.kit.moments import Dense, packed_products
from jaxbandit.kit.schedule import Schedule
from jaxbandit.kit.special import exponential_weights
from jaxbandit.kit.sums import CompensatedSum
from jaxbandit.kit.urn import Urn
from jaxbandit.pytrees import pytree, single

MAX_PRODUCTS = 2**28
# Up to this many actions, mixing the design into the weights is cheaper than a coin and a second draw.
MAX_MIXED = 256


@pytree
class Points:
    centred: Array  # (r, k): whitened, but less their mean, so that a large common cost loses no digits
    products: Array  # (r (r + 1) / 2, k): the lower triangle of each whitened point's outer product
    design: Array  # (k,) its probabilities
    explorer: Explorer | None  # draws the design's rows, where there are too many to mix


@pytree
class FiniteDistribution(LinearDistribution):
    points: Points
    urn: Urn  # of W

    @property
    def weights(self) -> Array:
        return self.urn.levels[0][: len(self.points.design)]

    @property
    def probabilities(self) -> Array:
        return (
            self.weights * ((1 - self.exploration) / self.urn.total) + self.exploration * self.points.design
        )

    def draw(self, key: Array) -> Array:
        if self.points.explorer is None:
            return Urn.fill(self.probabilities).draw(key)
        first, second, third = jax.random.split(key, 3)
        explored = self.points.explorer.draw(second)[0].astype(jnp.int32)
        return jnp.where(coin(first, self.exploration), explored, self.urn.draw(third))

    def whitened(self, action: Array) -> Array:
        return pick(self.points.centred, action, axis=1) + self.whitening.offset

    @property
    def weights_mean(self) -> Array:
        return product(self.points.centred, self.weights) / self.urn.total

    def leverages(self) -> Array:
        """a^T Q^-1 a for every action."""
        rank = len(self.theta)
        inverse = jax.vmap(lambda axis: self.solution(axis).vector)(jnp.eye(rank, dtype=jnp.float32))
        rows, columns = np.tril_indices(rank)
        return product(inverse[rows, columns] * single(2 - (rows == columns)), self.points.products)

    def shown(self, action: Array, loss: Array) -> dict[str, Array]:
        return {**super().shown(action, loss), "probabilities": self.probabilities}


@pytree
class FiniteWeights(LinearWeights):
    points: Points

    @classmethod
    def of(
        cls, actions: ActionSet, design: Design, learning_rate: Any, played: ActionSet | None = None
    ) -> Self:
        """On the vertices of `actions`, or of a subset `played`. The rate is as for `ArmSums`."""
        whitening, points = _tables(actions, design, played or actions)
        return cls(whitening, CompensatedSum.zeros(design.rank), Schedule.of(learning_rate), points)

    def softmax(self, round: Array, bonus: Array | None = None) -> FiniteDistribution:
        """`bonus` has an entry for each action, which is taken off its summed loss."""
        if bonus is not None:
            chex.assert_equal_shape([bonus, self.points.design])
        costs = product(self.theta(round), self.points.centred)
        urn = Urn.fill(exponential_weights(costs if bonus is None else costs - self.rate.at(round) * bonus))
        moment = Dense(product(self.points.products, urn.levels[0][: len(costs)]), urn.total)
        return FiniteDistribution(*self._at(round), moment, self.points, urn)  # type: ignore[call-arg]


@functools.lru_cache(maxsize=1)  # the points of a sweep differ in their tuning alone
def _tables(actions: ActionSet, design: Design, played: ActionSet) -> tuple[Whitening, Points]:
    count, rank = len(played.vertices), design.rank
    if (size := count * rank * (rank + 1) // 2) > MAX_PRODUCTS:
        raise InputError(
            f"{count:,} actions of rank {rank} need a table of {size:,} products, and the limit is "
            f"{MAX_PRODUCTS:,}: use fewer actions or fewer dimensions"
        )
    (frame, points), design = centred_frame(played), carried_to(played, design)
    centred = points @ (design.whitened.dual @ frame.matrix).T
    products = packed_products(centred + design.whitened.dual @ frame.offset)
    assert design.indices is not None
    chances = np.bincount(design.indices, design.weights, count)
    explorer = explorer_for(design, design.indices[:, None].astype(float)) if count > MAX_MIXED else None
    return Whitening.of(actions, design, frame), Points(
        *map(single, (centred.T, products, chances)), explorer
    )  # type: ignore[call-arg]
