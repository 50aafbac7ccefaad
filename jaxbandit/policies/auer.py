"""Exp3 and Exp3.S as Auer, Cesa-Bianchi, Freund and Schapire (2002) give them: on rewards, with mixing."""

import math
from dataclasses import KW_ONLY
from functools import partial
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from jaxbandit import kit
from jaxbandit.actions import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Natural, Positive, component
from jaxbandit.protocols import Choice, SingleRunPolicy, Tuned

# Positive, since gamma is also the learning rate, and alpha is all that keeps a weight from underflowing.
Share = Annotated[Positive, pydantic.Field(ge=1e-20, le=1)]


class State(NamedTuple):
    sums: kit.ArmSums  # minus the summed estimates of the rewards
    exploration: Array  # gamma


@component
class AuerExp3(SingleRunPolicy):
    """Exp3 as most libraries have it. The reward is 1 - loss.

    It plays from P = (1 - gamma) w / sum(w) + gamma / k, and multiplies the played w by
    exp(gamma reward / (k P)). With the default tuning, expected regret is at most 2.63 sqrt(n k log k).

    Args:
        exploration: gamma. The default is min(1, sqrt(k log k / ((e - 1) n))).
    """

    exploration: Share | None = None

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        arms = kit.count_arms(self, actions)
        gamma = self.exploration or min(1.0, math.sqrt(arms * math.log(arms) / ((math.e - 1) * horizon)))
        rate = gamma / arms
        return Tuned(
            State(kit.KeptWeights.changing_by(arms, rate, _growth(arms, gamma)), kit.single(gamma)),
            parameters={"learning_rate": rate, "exploration": gamma},
            bound=kit.weights_bound(math.log(arms), np.array([rate]), np.array([(math.e - 1) * gamma])),
        )

    def act(self, state: State, key: Array, round: Array) -> Choice:
        P = state.sums.softmax(round).mix(state.exploration).estimating(baseline=1)
        arm = P.draw(key)
        return Choice(arm, memo=P.importance_weight(arm), drawn_from=P)

    def update(self, state: State, arm: Array, loss: Array, round: Array, *, memo: Array) -> State:
        return state._replace(sums=state.sums.add_at(arm, (loss - 1) * memo))


class Sharing(NamedTuple):
    weights: kit.CompensatedSum  # w; a plain float32 sum would lose a share as small as 1 / n
    exploration: Array  # gamma
    rate: Array  # gamma / k
    share: Array  # e alpha / k


@component
class Exp3S(SingleRunPolicy):
    """Exp3.S, which competes with sequences of arms.

    It is `AuerExp3`, and each round also adds (e alpha / k) sum(w) to every weight, with the sum taken before
    the update. After t rounds, expected regret against any sequence with S switches is at most
    k ((S + 1) log(k / alpha) + e alpha t) / gamma + (e - 1) gamma t.

    Args:
        exploration: gamma. The default is min(1, sqrt(k log(k n) / n)).
        sharing: alpha. The default is 1 / n.
        switches: instead of `exploration`, the S for which gamma should minimise the bound.
    """

    exploration: Share | None = None
    sharing: Share | None = None
    _: KW_ONLY
    switches: Natural | None = None

    def __post_init__(self) -> None:
        if self.exploration and self.switches is not None:
            raise InputError("Exp3S takes exploration, or switches to tune it for, but not both")

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        arms, alpha = kit.count_arms(self, actions), self.sharing or 1 / horizon

        def complexity(switches: int, rounds: Any) -> Any:
            return arms * ((switches + 1) * math.log(arms / alpha) + math.e * alpha * rounds)

        def bound(switches: int, rounds: Any) -> Any:
            return complexity(switches, rounds) / gamma + (math.e - 1) * gamma * rounds

        if self.switches is not None:
            tuned = complexity(self.switches, horizon) / (math.e - 1)
        else:
            tuned = arms * math.log(max(arms * horizon, 2))
        gamma = self.exploration or min(1.0, math.sqrt(tuned / horizon))
        rate, share = gamma / arms, math.e * alpha
        ones = kit.CompensatedSum(kit.single(np.ones(arms)), kit.single(np.zeros(arms)))
        return Tuned(
            Sharing(ones, kit.single(gamma), kit.single(rate), kit.single(share / arms)),
            refresh_interval=kit.weights_interval(arms, _growth(arms, gamma) + share),
            parameters={"learning_rate": rate, "exploration": gamma, "sharing": alpha},
            bound=partial(bound, 0),
            switching_bound=partial(bound, rounds=horizon),
        )

    def act(self, state: Sharing, key: Array, round: Array) -> Choice:
        w = state.weights.value
        P = kit.ArmDistribution(kit.Urn.fill(w), theta=jnp.log(w.max() / w), rate=state.rate)
        P = P.mix(state.exploration).estimating(baseline=1)
        arm = P.draw(key)
        return Choice(arm, memo=P.importance_weight(arm), drawn_from=P)

    def update(self, state: Sharing, arm: Array, loss: Array, round: Array, *, memo: Array) -> Sharing:
        w = state.weights.value
        gain = kit.pick(w, arm) * jnp.expm1(state.rate * (1 - loss) * memo)
        return state._replace(weights=state.weights.add_at(arm, gain).add(state.share * w.sum()))

    def refresh(self, state: Sharing, key: Array, round: Array) -> Sharing:
        """Scale the weights to sum to 1, so that they never overflow. That changes no probability."""
        weights, scale = state.weights, 1 / state.weights.value.sum()
        return state._replace(weights=kit.CompensatedSum(weights.settled * scale, weights.pending * scale))


def _growth(arms: int, gamma: float) -> float:
    """The most that a reward raises the log of the total weight."""
    return min(1.0, (math.e - 1) * gamma / (arms * max(1 - gamma, 1e-30)))
