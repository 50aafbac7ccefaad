"""Follow the regularised leader on the unit ball (Lattimore and Szepesvári, chapter 28)."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import kit
from jaxbandit.actions import ActionSet, Body, UnitBall
from jaxbandit.errors import InputError, TuningWarning
from jaxbandit.inputs.fields import Probability, component
from jaxbandit.kit.tuning import ConstantRate
from jaxbandit.policies.fixed import only_action
from jaxbandit.protocols import Choice, Tuned


class State(NamedTuple):
    sums: kit.CompensatedSum  # L
    rate: Array  # eta
    exploration: Array  # gamma
    inverse: Array  # (m, d) takes a loss vector to the user's coordinates


class Memo(NamedTuple):
    axis: Array
    gain: Array  # the estimate along that axis, for a loss of 1
    x: Array  # the mean action


@component
class BallFTRL(ConstantRate):
    """FTRL on a ball or ellipsoid of dimension m, in the coordinates that make it the unit ball.

    Let x = -eta L / (1 + eta |L|), clipped to norm 1 - gamma. With probability |x| it plays x / |x|.
    Otherwise it plays a uniform signed basis vector A, and adds m A loss / (1 - |x|) to L. With the default
    tuning, expected regret is at most 2 sqrt((2 m + v) n log n), where v is m for a body centred on the
    origin and m^2 for any other.

    Args:
        learning_rate: eta. The default is sqrt(log n / ((2 m + v) n)).
        rate_scale: instead of `learning_rate`, a multiple of the default.
        exploration: gamma, the least chance of playing a basis vector. The default is min(1, 2 eta m).
    """

    _: KW_ONLY
    exploration: Probability | None = None

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        if isinstance(actions, Body) and actions.affine_dimension == 0:
            return only_action(actions)
        if not isinstance(actions, Body) or not isinstance(actions.chart.shape, UnitBall):
            raise InputError(
                f"BallFTRL plays a ball or an ellipsoid, and this {type(actions).__name__} is not given as "
                "one: use SCRiBLe, ContinuousWeights or LinearExp3"
            )
        chart, m = actions.chart, actions.affine_dimension
        # The loss of the centre does not bias the estimate, but adds to its variance.
        variance = m if chart.centred else m**2
        rate = self.rate(math.sqrt(math.log(max(horizon, 2)) / ((2 * m + variance) * horizon)))
        needed = min(1.0, 2 * rate * m)  # the least gamma for which the bound is proven
        gamma = needed if self.exploration is None else self.exploration
        if self.exploration is None and gamma > 0.5:
            warnings.warn(
                f"BallFTRL will explore in at least {gamma:.0%} of its {horizon:,} rounds (2 x learning rate "
                "x dimension), so it may do little better than uniform play. Use a longer horizon or a lower "
                "learning rate, or set `exploration`.",
                TuningWarning,
                stacklevel=2,
            )
        costs = np.array([gamma + rate * variance])
        return Tuned(
            State(
                kit.CompensatedSum.zeros(m), kit.single(rate), kit.single(gamma), kit.single(chart.inverse)
            ),
            frame=chart,
            parameters={"learning_rate": rate, "exploration": gamma},
            bound=kit.weights_bound(-math.log(gamma), np.array([rate]), costs) if gamma >= needed else None,
        )

    def act(self, state: State, key: Array, round: Array) -> Choice:
        coin_key, axis_key = jax.random.split(key)
        L = state.sums.value
        length = jnp.sqrt(kit.product(L, L))
        outward = L * (-1 / jnp.maximum(length, 1e-30))  # x / |x|
        chance = jnp.maximum(1 / (1 + state.rate * length), state.exploration)  # 1 - |x|
        explores = kit.coin(coin_key, chance)
        axis, sign = kit.signed_index(axis_key, len(L))
        action = jnp.where(explores, kit.add_at(jnp.zeros_like(L), axis, sign), outward)
        gain = jnp.where(explores, len(L) * sign / chance, 0)
        return Choice(action, Memo(axis, gain, (1 - chance) * outward))

    def update(self, state: State, action: Array, loss: Array, round: Array, *, memo: Memo) -> State:
        return state._replace(sums=state.sums.add_at(memo.axis, memo.gain * loss))

    def inspect(
        self, state: State, action: Array, loss: Array, round: Array, *, memo: Memo
    ) -> Mapping[str, Array]:
        return {
            "mean_action": memo.x,
            "estimate": memo.gain * loss * kit.pick(state.inverse, memo.axis),
            "theta": state.rate * kit.product(state.sums.value, state.inverse),
        }
