"""Mean losses given by a function of the round."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions.base import ActionSet, Indices, blocks
from jaxbandit.actions.frame import Frame
from jaxbandit.adversaries.given import check_coins, fitted, loss_of_reward, losses_or_rewards
from jaxbandit.adversaries.opponents import MeanOpponent
from jaxbandit.adversaries.precision import check_cancellation, check_precision
from jaxbandit.adversaries.shared import SharedGame
from jaxbandit.inputs.code import Function
from jaxbandit.inputs.fields import Floats, component
from jaxbandit.numerics.compiling import compile_for
from jaxbandit.numerics.pytree import pytree, single, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, product
from jaxbandit.numerics.user_code import UserFunction
from jaxbandit.protocols import Adversary, Means

# Float32 follows any reasonable function of the round this far, and its square fits in an int32.
SAFE_HORIZON = 2**15


@component
class LossFunction(Adversary):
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

    def prepare(self, actions: ActionSet, horizon: int) -> "FunctionGame":
        check_coins(actions, self.bernoulli)
        given, are_rewards = losses_or_rewards("LossFunction", self.losses, self.rewards), self.losses is None
        traced = UserFunction.of_vector("the function", given, actions.dimension, np.int32(0))
        # In float64, since 1 - reward in float32 would lose a rare reward.
        at_zero, sign = (loss_of_reward(actions, 0.0), -1.0) if are_rewards else (0.0, 1.0)
        sequence = Computed(traced, (horizon, actions.dimension), at_zero, sign)
        if horizon > SAFE_HORIZON:
            check_precision(given, horizon)
        shift, scale = fitted(actions, cast(Floats, sequence), are_rewards, self.rescale)
        check_cancellation(actions, sequence.largest / scale)
        return FunctionGame(
            actions=actions,
            horizon=horizon,
            scale=scale,
            noisy=self.bernoulli,
            sequence=sequence,
            shift=np.broadcast_to(shift, actions.dimension),
        )


def _evaluate(function: UserFunction, rounds: Array) -> Array:
    return jax.vmap(function, out_axes=1)(rounds)


@dataclass
class Computed:
    """Stands for the (n, d) array of a function's values, for readers that take it in `blocks`."""

    function: UserFunction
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
        values = compile_for(jax.default_backend(), _evaluate, (0,))(self.function, rounds)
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


@pytree
class FunctionOpponent(MeanOpponent):
    ends: Array  # (2, d) the function's values that stand for losses of 0 and of 1
    scale: Array
    readings: Array  # (size + 2, d) give the slopes, origin and level; on arms, (1, k) give the level
    function: UserFunction = static()

    def means(self, state: Any, now: Round) -> Means:
        losses = now.tile.keep((self.function(now.index) - self.ends[0]) / self.scale)
        read = now.tile.keep(product(self.readings, losses))
        if len(read) == 1:
            return Means(now.tile.shared(losses - read[0]), jnp.float32(0), read[0])
        return Means(now.tile.shared(read[:-2]), read[-2], read[-1])

    def chances(self, state: Any, now: Round) -> tuple[Rows, Rows]:
        values = self.function(now.index)
        means, complements = (values - self.ends[0]) / self.scale, (self.ends[1] - values) / self.scale
        return now.tile.shared(now.tile.keep(means)), now.tile.shared(now.tile.keep(complements))


@dataclass(frozen=True, kw_only=True, eq=False)
class FunctionGame(SharedGame):
    sequence: Computed
    shift: Floats

    def mean_opponent(self, frame: Frame | None) -> FunctionOpponent:
        if frame is None:
            readings = self.best_action[None]
        else:
            readings = np.column_stack(self.as_means(np.eye(self.actions.dimension), frame)).T
        sequence = self.sequence
        ends = (np.array([self.shift, self.shift + self.scale]) - sequence.at_zero) * sequence.sign
        return FunctionOpponent(
            single(ends), single(self.scale * sequence.sign), single(readings), sequence.function
        )

    def totals(self, rounds: Indices) -> Floats:
        return (self.sequence.totals(rounds) - rounds[:, None] * self.shift) / self.scale
