"""Mean losses given by a function of the round."""

import functools
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import Arms
from jaxbandit.actions.base import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import Indices, blocks
from jaxbandit.inputs.code import Function
from jaxbandit.inputs.fields import Floats, component
from jaxbandit.kit.arrays import product
from jaxbandit.kit.given import check_coins, fitted, loss_of_reward, losses_or_rewards
from jaxbandit.kit.losses import Means
from jaxbandit.kit.precision import check_cancellation, check_precision
from jaxbandit.kit.scripts import Script, ScriptedAdversary, as_means
from jaxbandit.protocols import Game
from jaxbandit.pytrees import pytree, single, static
from jaxbandit.regret.comparators import KnownTotals
from jaxbandit.tracing.functions import Traced

# Float32 follows any reasonable function of the round this far, and its square fits in an int32.
SAFE_HORIZON = 2**15


@component
class LossFunction(ScriptedAdversary):
    """Each round's mean loss vector is a function of its number. Every round is checked, and none is stored.

    Args:
        losses: a `jax.numpy` function from the round, an int32 counted from 0, to a (d,) vector. Each loss
            must lie in [0, 1] on `Arms`, and in [-1, 1] elsewhere.
        rewards: instead of losses. The loss is 1 - reward on `Arms`, and -reward elsewhere.
        bernoulli: on `Arms`, show a loss of 0 or 1 with that mean.
        rescale: bring the losses into range first. Regret is still reported in their own units.

    Example:
        >>> def seasons(round):
        ...     return jnp.array([0.4, 0.5 + 0.3 * jnp.sin(2 * jnp.pi * (round % 365) / 365)])
        >>> adversary = LossFunction(seasons, bernoulli=True)
    """

    losses: Function | None = None
    _: KW_ONLY
    rewards: Function | None = None
    bernoulli: bool = False
    rescale: bool = False

    def __post_init__(self) -> None:
        losses_or_rewards("LossFunction", self.losses, self.rewards)

    def init(self, actions: ActionSet, horizon: int) -> Game:
        check_coins(actions, self.bernoulli)
        given, are_rewards = losses_or_rewards("LossFunction", self.losses, self.rewards), self.losses is None
        traced = Traced.of_vector("the function", given, actions.dimension, np.int32(0), horizon=horizon)
        # In float64, since 1 - reward in float32 would lose a rare reward.
        at_zero, sign = (loss_of_reward(actions, 0.0), -1.0) if are_rewards else (0.0, 1.0)
        sequence = Computed(traced, (horizon, actions.dimension), at_zero, sign)
        if horizon > SAFE_HORIZON:
            check_precision(given, horizon)
        shift, scale = fitted(actions, cast(Floats, sequence), are_rewards, self.rescale)
        check_cancellation(actions, sequence.largest / scale)
        comparator = KnownTotals(
            actions, horizon, lambda rounds: (sequence.totals(rounds) - rounds[:, None] * shift) / scale
        )
        ends = (np.broadcast_to(shift, (2, actions.dimension)) + np.array([[0], [scale]]) - at_zero) * sign
        is_arms = isinstance(actions, Arms)
        readings = (
            single(comparator.best_action) if is_arms else as_means(np.eye(actions.dimension), comparator)
        )
        script = FunctionScript(single(ends), single(scale * sign), readings, traced, self.bernoulli)
        return Game(script, scale=scale, comparator=comparator)


@pytree
class FunctionScript(Script):
    ends: Array  # (2, d) the function's values that stand for losses of 0 and of 1
    scale: Array
    readings: Any  # the `Means` of each unit vector; on arms, just their levels
    function: Traced = static()
    has_coins: bool = static()

    def means(self, round: Array) -> Means:
        values = self.function(round)
        losses = (values - self.ends[0]) / self.scale
        read = jax.tree.map(lambda reading: product(losses, reading), self.readings)
        if isinstance(read, Means):
            return read
        chances = (losses, (self.ends[1] - values) / self.scale) if self.has_coins else None
        return Means(losses - read, jnp.float32(0), read, chances)


@functools.lru_cache(maxsize=8)
def _for_many_rounds(function: Traced) -> Any:
    return jax.jit(jax.vmap(function.checked, out_axes=-1))


@dataclass
class Computed:
    """Stands for the (n, d) array of a function's values, for readers that take it in `blocks`."""

    function: Traced
    shape: tuple[int, int]
    # A loss is `at_zero + sign * value`.
    at_zero: float
    sign: float
    ndim: int = 2
    largest: Any = 0.0  # (d,) the size of each column in the blocks that have been read
    _sums: dict[int, Floats] = field(default_factory=dict)  # of each block that has been read, by its start

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, block: slice) -> Floats:
        # Whole blocks, so that one compiled program serves them all.
        rounds = np.arange(block.start, block.stop, dtype=np.int32)
        values, tripped = _for_many_rounds(self.function)(rounds)
        if (failed := np.flatnonzero(np.asarray(tripped)[: len(self) - block.start])).size:
            message = self.function.messages[int(np.asarray(tripped)[failed[0]]) - 1]
            raise InputError(f"in round {rounds[failed[0]]:,} (counted from 0) of the function, {message}")
        columns = self.at_zero + self.sign * np.asarray(values, np.float64)[:, : len(self) - block.start]
        self._sums[block.start] = columns.sum(axis=1)
        self.largest = np.maximum(self.largest, np.abs(columns).max(axis=1))
        return columns.T

    def totals(self, rounds: Indices) -> Floats:
        """The float64 sums of the first so many rows. Every block must have been read."""
        step = next(blocks(*self.shape)).stop
        before = np.cumsum(
            [np.zeros(self.shape[1]), *(self._sums[key] for key in sorted(self._sums))], axis=0
        )
        numbers, rest = np.divmod(rounds, step)
        totals = before[numbers]
        for number in np.unique(numbers[rest > 0]):
            here = (numbers == number) & (rest > 0)
            cuts, place = np.unique(rest[here], return_inverse=True)
            part = self[number * step : (number + 1) * step][: cuts[-1]]
            totals[here] += np.cumsum(np.add.reduceat(part, np.append(0, cuts[:-1])), axis=0)[place]
        return totals
