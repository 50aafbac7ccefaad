"""Tsallis-INF: follow the regularised leader with the 1/2-Tsallis entropy."""

import math
from dataclasses import KW_ONLY

import numpy as np
from jax import Array, lax

from jaxbandit import kit
from jaxbandit.actions import ActionSet
from jaxbandit.inputs.fields import component
from jaxbandit.kit.tuning import Rate
from jaxbandit.protocols import Choice, SingleRunPolicy, Tuned


@component
class TsallisINF(SingleRunPolicy):
    """Tsallis-INF with importance-weighted estimates (Zimmert and Seldin, 2021).

    It plays from P = 4 / (eta_t (L - x))^2, where eta_t = 2 / sqrt(t) and x < min L makes P sum to 1, and
    adds loss / P to the played arm's L. After every round t, expected regret is at most
    2 (s + 1 / s) sqrt(k t).

    Args:
        rate_scale: s, a multiple of that rate.
    """

    _: KW_ONLY
    rate_scale: Rate = 1.0

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        arms, scale = kit.count_arms(self, actions), self.rate_scale
        return Tuned(
            kit.ArmSums.of(arms, kit.Schedule.anytime(2 * scale)),
            parameters={"learning_rate": 2 * scale / math.sqrt(horizon)},
            bound=lambda rounds: 2 * (scale + 1 / scale) * np.sqrt(rounds * float(arms)),
        )

    def act(self, sums: kit.ArmSums, key: Array, round: Array) -> Choice:
        # This regulariser needs one Newton step fewer than the kit's default.
        steps = math.ceil(1.4 + math.log(len(sums.theta(round))) / 2)
        P = sums.leader(round, slope=lambda p: 2 * lax.rsqrt(p), inverse=lambda x: (2 / x) ** 2, steps=steps)
        arm = P.draw(key)
        return Choice(arm, memo=P.importance_weight(arm), drawn_from=P)

    def update(self, sums: kit.ArmSums, arm: Array, loss: Array, round: Array, *, memo: Array) -> kit.ArmSums:
        return sums.add_at(arm, loss * memo)
