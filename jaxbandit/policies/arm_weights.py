"""The players that draw an arm in proportion to weights, and estimate its loss by importance weighting."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.numerics.categorical import Urn, uniform_index
from jaxbandit.numerics.pytree import pytree, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import MAX_SPLIT, Rows, Tile
from jaxbandit.numerics.sums import CompensatedSum
from jaxbandit.policies.tuning import power_of_two_below
from jaxbandit.protocols import Means, Player

# When the total weight has changed by a factor of e^30, float32 still has room to spare.
MAX_CHANGE = 30.0


class State(NamedTuple):
    sums: CompensatedSum  # L, less a constant: the truth, since a weight that underflows never returns
    urn: Urn  # this round's weights


@pytree
class Exp3Player(Player):
    """P = (1 - gamma) softmax(-eta L) + gamma / k, and the played arm's L grows by loss / (P + beta).

    With a constant eta only one weight changes in a round, so the others are kept between refreshes.
    """

    has_control_variate: ClassVar[bool] = True

    arms: int = static()
    rates: Array
    exploration: Array | None = None
    biases: Array | None = None  # beta, round by round
    # Whether it estimates loss - 1, which is minus the reward.
    on_rewards: bool = static(default=False)

    @property
    def footprint(self) -> int:
        return 3 * self.arms

    @property
    def fusable_rounds(self) -> int:
        return 8 if self.arms <= MAX_SPLIT else 1

    def init(self, tile: Tile, now: Round) -> State:
        zeros = tile.zeros(self.arms)
        return State(CompensatedSum.starting_at(zeros), Urn.fill(zeros + 1))

    def refresh(self, state: State, now: Round) -> State:
        sums = state.sums.add(-state.sums.value.min()).settle()
        return State(sums, self._weigh(sums.settled, now))

    def act(self, state: State, now: Round) -> tuple[Array, Array]:
        arm = state.urn.draw(now)
        if self.exploration is not None:
            explores = now.policy_stream.coin(1, self.exploration)
            arm = now.tile.keep(jnp.where(explores, uniform_index(now.policy_stream, 0, self.arms), arm))
        return arm, arm

    def update(self, state: State, arm: Array, loss: Array, now: Round) -> State:
        estimate = self._estimate(state, arm, loss, now)
        factor = now.tile.keep(jnp.exp(-self._rate(now) * estimate))
        return State(state.sums.add_at(arm, estimate), state.urn.scale(arm, factor))

    def control_variate(
        self, state: State, arm: Array, loss: Array, means: Means, usual: Means, now: Round
    ) -> tuple[Array, Array]:
        tile, weights, slopes, guide = now.tile, self._weights(state), means.slopes, usual.slopes
        total = tile.keep(state.urn.total)
        average = tile.keep(weights.dot(slopes) / total)
        middle = average if usual is means else tile.keep(weights.dot(guide) / total)
        # The gradient in L_j is -eta (1 - gamma) w_j (guide_j - middle) / total. It sums to zero, so what
        # all the estimates' means have in common drops out, unless beta shrinks each by a factor of its own.
        if self.biases is None:
            centre = weights.sum_of(
                lambda weight, lean, slope: weight * lean * slope, guide - middle, slopes - average
            )
        else:

            def term(weight: Array, lean: Array, slope: Array, total: Array, level: Array) -> Array:
                chance = self._mix(weight, total)
                return weight * lean * (slope + level) * chance / (chance + bias * total)

            bias = now.entry(self.biases)
            centre = weights.sum_of(term, guide - middle, slopes, total, means.level - float(self.on_rewards))
        played = state.urn.weight(arm) * (guide.pick(arm) - middle) * self._estimate(state, arm, loss, now)
        variate = self._rate(now) * (centre - played) / total
        if self.exploration is None:
            return average, variate
        kept = 1 - self.exploration
        return kept * average + self.exploration * slopes.sum() / self.arms, kept * variate

    def inspect(self, state: State, arm: Array, loss: Array, now: Round) -> Mapping[str, Array]:
        total, estimate = state.urn.total, self._estimate(state, arm, loss, now)
        return {
            "probabilities": (self._weights(state).map(self._mix, total) * (1 / total)).array,
            "estimate": now.tile.zeros(self.arms).change_at(arm, jnp.add, estimate).array,
            "theta": self._theta(state.sums.value, now).array,
        }

    def _rate(self, now: Round) -> Array:
        return now.entry(self.rates)

    def _theta(self, sums: Rows, now: Round) -> Rows:
        """eta L, less its least entry."""
        return (sums - sums.min()) * self._rate(now)

    def _weigh(self, sums: Rows, now: Round) -> Urn:
        return Urn.fill(self._theta(sums, now).map(lambda theta: jnp.exp(-theta)).keep())

    def _weights(self, state: State) -> Rows:
        padded = state.urn.levels[0]
        return padded if len(padded) == self.arms else padded.tile.rows(padded.array[: self.arms])

    def _mix(self, weight: Array, total: Array) -> Array:
        """An arm's probability, times the total weight."""
        if self.exploration is None:
            return weight
        return (1 - self.exploration) * weight + self.exploration * total / self.arms

    def _estimate(self, state: State, arm: Array, loss: Array, now: Round) -> Array:
        total = state.urn.total
        chance = self._mix(state.urn.weight(arm), total)
        if self.biases is not None:
            chance = chance + now.entry(self.biases) * total
        return now.tile.keep((loss - 1 if self.on_rewards else loss) * total / chance)


@pytree
class ScheduledPlayer(Exp3Player):
    """For a rate that changes, and so changes every weight in every round."""

    def update(self, state: State, arm: Array, loss: Array, now: Round) -> State:
        sums = state.sums.add_at(arm, self._estimate(state, arm, loss, now))
        following = Round(now.tile, now.keys, now.runs, now.index + 1)
        return State(sums, self._weigh(sums.value, following))


@pytree
class AnytimePlayer(ScheduledPlayer):
    """eta_t = eta_1 / sqrt(t)."""

    def _rate(self, now: Round) -> Array:
        return now.tile.keep(self.rates[0] * lax.rsqrt(now.number))


def refresh_interval(arms: int, change: float) -> int:
    """How long weights can be kept, if a round changes the log of their total by at most `change`."""
    longest = min(max(64, arms), 4096)  # a refresh costs O(k)
    return power_of_two_below(min(longest, MAX_CHANGE / max(change, 1e-30)))
