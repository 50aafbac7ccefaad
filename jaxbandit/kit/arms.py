"""Distributions on arms, and the exponential weights and regularised leaders that give them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kit.arrays import add_at, pick
from jaxbandit.kit.chances import MAX_CHOICES, coin, uniform_index
from jaxbandit.kit.losses import Means
from jaxbandit.kit.schedule import Schedule
from jaxbandit.kit.special import decay
from jaxbandit.kit.sums import CompensatedSum
from jaxbandit.kit.tuning import power_of_two_below
from jaxbandit.kit.urn import Urn
from jaxbandit.protocols import Part
from jaxbandit.pytrees import pytree, static

# When the total weight has changed by a factor of e^30, float32 still has room to spare.
MAX_CHANGE = 30.0


@pytree
class ArmDistribution:
    """P = (1 - gamma) w / sum(w) + gamma / k, with the estimate (loss - baseline) / (P + beta)."""

    urn: Urn
    theta: Array  # (k,) eta L, less its least entry
    rate: Array | None = None  # eta, where w = exp(-theta); otherwise there is no control variate
    exploration: Array | None = None  # gamma
    implicit_exploration: Array | None = None  # beta
    baseline: float = static(default=0.0)

    def mix(self, exploration: Array | None) -> Self:
        """With this chance, an arm is drawn uniformly instead."""
        return replace(self, exploration=exploration)

    def estimating(self, implicit_exploration: Array | None = None, baseline: float = 0.0) -> Self:
        """With another `estimate`. A baseline of 1 estimates minus the reward."""
        return replace(self, implicit_exploration=implicit_exploration, baseline=baseline)

    @property
    def probabilities(self) -> Array:
        return self._mixed(self._weights) / self.urn.total

    def probability(self, arm: Array) -> Array:
        return self._mixed(self.urn.weight(arm)) / self.urn.total

    def draw(self, key: Array) -> Array:
        if self.exploration is None:
            return self.urn.draw(key)
        if len(self.theta) <= MAX_CHOICES:
            return Urn.fill(self._mixed(self._weights)).draw(key)
        # Mixing the weights would cost O(k).
        first, second, third = jax.random.split(key, 3)
        explores = coin(first, self.exploration)
        return jnp.where(explores, uniform_index(second, len(self.theta)), self.urn.draw(third))

    def importance_weight(self, arm: Array) -> Array:
        """1 / (P + beta)."""
        total, mixed = self.urn.total, self._mixed(self.urn.weight(arm))
        return total / (
            mixed if self.implicit_exploration is None else mixed + self.implicit_exploration * total
        )

    def estimate(self, arm: Array, loss: Array) -> Array:
        """The played arm's entry of the loss estimate. The others are 0."""
        return (loss - self.baseline) * self.importance_weight(arm)

    def shown(self, arm: Array, loss: Array) -> dict[str, Array]:
        estimate = add_at(jnp.zeros_like(self.theta), arm, self.estimate(arm, loss))
        return {"probabilities": self.probabilities, "estimate": estimate, "theta": self.theta}

    @property
    def has_control_variate(self) -> bool:
        return self.rate is not None

    def control_variate(self, arm: Array, loss: Array, means: Means, usual: Means) -> tuple[Array, Array]:
        """The round's expected excess given the past, and a term whose mean given the past is zero.

        The term is <c, estimate - its conditional mean>. c is the gradient, in L, of the expected excess
        under the `usual` mean losses, which are a forecast of those to come.
        """
        weights, total = self._weights, self.urn.total
        average, lean = (
            (weights * means.slopes).sum() / total,
            usual.slopes - (weights * usual.slopes).sum() / total,
        )
        # c is proportional to weights * lean, which sums to zero. So what all the estimates' means have in
        # common drops out, unless beta shrinks each by a factor of its own.
        expected = means.slopes - average
        if self.implicit_exploration is not None:
            chances = self.probabilities
            expected = (
                (means.slopes + means.level - self.baseline) * chances / (chances + self.implicit_exploration)
            )
        played = self.urn.weight(arm) * pick(lean, arm) * self.estimate(arm, loss)
        assert self.rate is not None
        variate = self.rate * ((weights * lean * expected).sum() - played) / total
        if self.exploration is None:
            return average, variate
        kept = 1 - self.exploration
        return kept * average + self.exploration * means.slopes.mean(), kept * variate

    @property
    def _weights(self) -> Array:
        return self.urn.levels[0][: len(self.theta)]

    def _mixed(self, weight: Array) -> Array:
        """An arm's probability, times the total weight."""
        if self.exploration is None:
            return weight
        return (1 - self.exploration) * weight + self.exploration * self.urn.total / len(self.theta)


@pytree
class ArmSums(Part):
    """L, each arm's summed loss estimate, and the learning rate eta that multiplies it."""

    sums: CompensatedSum
    rate: Schedule

    @classmethod
    def of(cls, arms: int, learning_rate: Any) -> Self:
        """The rate is a number, one for each round, or a `Schedule`."""
        return cls(CompensatedSum.zeros(arms), Schedule.of(learning_rate))

    def add_at(self, arm: Array, estimate: Array) -> Self:
        chex.assert_rank([arm, estimate], 0)
        return replace(self, sums=self.sums.add_at(arm, estimate))

    def add(self, estimates: Array) -> Self:
        chex.assert_equal_shape([estimates, self.sums.settled])
        return replace(self, sums=self.sums.add(estimates))

    def theta(self, round: Array) -> Array:
        """eta L, less its least entry."""
        sums = self.sums.value
        return (sums - sums.min()) * self.rate.at(round)

    def softmax(self, round: Array) -> ArmDistribution:
        """Exponential weights: P is proportional to exp(-eta L)."""
        theta = self.theta(round)
        return ArmDistribution(Urn.fill(decay(theta)), theta, self.rate.at(round))

    def leader(
        self,
        round: Array,
        slope: Callable[[Array], Array],
        inverse: Callable[[Array], Array],
        steps: int | None = None,
    ) -> ArmDistribution:
        """The P that minimises eta <L, P> + sum(F(P)), for a convex F that is infinitely steep at 0.

        Args:
            slope: -F'(p). It is 1 / p for the log barrier, and 1 / sqrt(p) for the 1/2-Tsallis entropy.
            inverse: the p at which `slope` is x.
            steps: of Newton's method. The default leaves the sum of P within 1e-5 of 1 for these two. P is
                then divided by its sum, so estimates are unbiased whatever the steps.
        """
        theta = self.theta(round)
        least = slope(jnp.float32(1))

        def newton_step(_: Array, shift: Array) -> Array:
            # P = inverse(theta + shift). Seen through `slope`, its sum is nearly linear in the shift.
            value, derivative = jax.jvp(lambda y: slope(inverse(theta + y).sum()), [shift], [jnp.float32(1)])
            return shift + (least - value) / derivative

        # With the log barrier the shift may only double in each step, until it reaches sqrt(k).
        steps = steps or math.ceil(2 + math.log2(len(theta)) / 2)
        return ArmDistribution(
            Urn.fill(inverse(theta + lax.fori_loop(0, steps, newton_step, least, unroll=True))), theta
        )

    def refreshed(self, key: Array, round: Array) -> Self:
        # A constant changes no distribution, and without it the sums that matter stay small.
        return replace(self, sums=self.sums.add(-self.sums.value.min()).settle())


@pytree
class KeptWeights(ArmSums):
    """Exponential weights at a constant rate. A round changes one of them, so the others are kept.

    Each refresh works them out again from L, since a weight that has underflowed could never return.
    """

    urn: Urn  # once a run has started
    interval: Array

    @classmethod
    def changing_by(cls, arms: int, learning_rate: float, change: float) -> Self:
        """`change` is the most that one round's `add_at` can change the log of the total weight."""
        sums, interval = ArmSums.of(arms, learning_rate), np.int32(weights_interval(arms, change))
        return cls(sums.sums, sums.rate, None, interval)  # type: ignore[arg-type]

    @property
    def refresh_interval(self) -> int:
        return int(self.interval)

    def started(self, key: Array) -> Self:
        return self._reweighed()

    def add_at(self, arm: Array, estimate: Array) -> Self:
        urn = self.urn.multiply_at(arm, jnp.exp(-self.rate.values[0] * estimate))
        return replace(super().add_at(arm, estimate), urn=urn)

    def add(self, estimates: Array) -> Self:
        return super().add(estimates)._reweighed()

    def softmax(self, round: Array) -> ArmDistribution:
        return ArmDistribution(self.urn, self.theta(round), self.rate.at(round))

    def refreshed(self, key: Array, round: Array) -> Self:
        return super().refreshed(key, round)._reweighed()

    def _reweighed(self) -> Self:
        return replace(self, urn=Urn.fill(decay(self.theta(jnp.int32(0)))))


def weights_interval(arms: int, change: float) -> int:
    """How long weights can be kept, if a round changes the log of their total by at most `change`."""
    longest = min(max(64, arms), 4096)  # a refresh costs O(k)
    return power_of_two_below(min(longest, MAX_CHANGE / max(change, 1e-30)))
