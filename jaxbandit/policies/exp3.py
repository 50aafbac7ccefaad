"""Exp3 and the variants that estimate losses: exponential weights on importance-weighted losses."""

import math
from dataclasses import KW_ONLY
from typing import NamedTuple

import numpy as np
from jax import Array

from jaxbandit import kit
from jaxbandit.actions import ActionSet
from jaxbandit.inputs.fields import Floats, component
from jaxbandit.kit.tuning import ExponentialWeights, Rate
from jaxbandit.protocols import Choice, SingleRunPolicy, Tuned


class State(NamedTuple):
    sums: kit.ArmSums  # L
    exploration: Array | None = None  # gamma
    implicit_exploration: kit.Schedule | None = None  # beta


class Exp3Steps(SingleRunPolicy):
    """The round that all three variants play. They differ only in their tuning."""

    def act(self, state: State, key: Array, round: Array) -> Choice:
        P = state.sums.softmax(round).mix(state.exploration)
        if state.implicit_exploration:
            P = P.estimating(state.implicit_exploration.at(round))
        arm = P.draw(key)
        return Choice(arm, memo=P.importance_weight(arm), drawn_from=P)

    def update(self, state: State, arm: Array, loss: Array, round: Array, *, memo: Array) -> State:
        return state._replace(sums=state.sums.add_at(arm, loss * memo))


@component
class Exp3(ExponentialWeights, Exp3Steps):
    """Exp3 on `Arms`, with losses in [0, 1] (Lattimore and Szepesvári, chapter 11).

    It plays from P = (1 - gamma) softmax(-eta L) + gamma / k, and adds loss / P to the played arm's L.
    With the default tuning, expected regret is at most sqrt(2 n k log k).

    Args:
        learning_rate: eta, a number or an optax schedule. The default is sqrt(2 log k / (n k)).
        rate_scale: instead of `learning_rate`, a multiple of the default.
        exploration: gamma. The default is 0.
    """

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        arms = kit.count_arms(self, actions)
        rates = self.learning_rates(math.sqrt(2 * math.log(arms) / (horizon * arms)), horizon)
        return self._tuned(arms, rates)

    def _tuned(self, arms: int, rates: Floats, biases: Floats | None = None) -> Tuned:
        """`rates` are eta and `biases` are beta: one for each round, or one for all."""
        exploration, sums = self.exploration or 0.0, kit.ArmSums.of(arms, rates)
        if len(rates) == 1:
            # A round lowers the log of the total weight by at most eta / (1 - gamma).
            sums = kit.KeptWeights.changing_by(arms, rates[0], rates[0] / max(1 - exploration, 1e-30))
        state = State(
            sums,
            kit.single(exploration) if exploration else None,
            None if biases is None else kit.Schedule.of(biases),
        )
        parameters = {"learning_rate": rates[-1], "exploration": exploration}
        costs = rates * arms / 2 + exploration  # what each round adds to the bound
        if biases is not None:
            parameters["implicit_exploration"], costs = biases[-1], costs + biases * arms
        bound = kit.weights_bound((1 - exploration) * math.log(arms), rates, costs)
        return Tuned(state, parameters=parameters, bound=bound)


@component
class Exp3IX(Exp3):
    """Exp3 with implicit exploration (Lattimore and Szepesvári, chapter 12).

    It adds loss / (P + beta) to the played arm's L. The bias is on purpose: it keeps regret near its mean.
    After t rounds, expected regret is at most log k / eta + (eta / 2 + beta) k t.

    Args:
        learning_rate: eta, a number or an optax schedule. The default is sqrt(2 log(k + 1) / (n k)).
        rate_scale: instead of `learning_rate`, a multiple of the default.
        exploration: gamma, as in `Exp3`. The default is 0.
        implicit_exploration: beta. The default is eta / 2, round by round.
    """

    _: KW_ONLY
    implicit_exploration: Rate | None = None

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        arms = kit.count_arms(self, actions)
        rates = self.learning_rates(math.sqrt(2 * math.log(arms + 1) / (horizon * arms)), horizon)
        bias = self.implicit_exploration
        return self._tuned(arms, rates, rates / 2 if bias is None else np.array([bias]))


@component
class AnytimeExp3(Exp3Steps):
    """Exp3 with eta_t = sqrt(log k / (k t)) on the whole sum of estimates. It needs no horizon.

    After every round t, expected regret is at most (s + 1 / s) sqrt(t k log k).

    Args:
        rate_scale: s, a multiple of that rate.
    """

    _: KW_ONLY
    rate_scale: Rate = 1.0

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        arms, scale = kit.count_arms(self, actions), self.rate_scale
        first_rate = scale * math.sqrt(math.log(arms) / arms)
        return Tuned(
            State(kit.ArmSums.of(arms, kit.Schedule.anytime(first_rate))),
            parameters={"learning_rate": first_rate / math.sqrt(horizon)},
            bound=lambda rounds: (scale + 1 / scale) * np.sqrt(rounds * (arms * math.log(arms))),
        )
