"""Follow the regularised leader on the unit ball (Lattimore and Szepesvári, chapter 28)."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet, Body, UnitBall
from jaxbandit.errors import InputError, TuningWarning
from jaxbandit.inputs.fields import Probability, component
from jaxbandit.numerics.categorical import signed_index
from jaxbandit.numerics.pytree import pytree, single
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows
from jaxbandit.numerics.sums import CompensatedSum
from jaxbandit.policies.fixed import fixed_plan
from jaxbandit.policies.leader import LeaderPlayer, to_user_coordinates
from jaxbandit.policies.tuning import ConstantRate, weights_bound
from jaxbandit.protocols import Plan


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

    def prepare(self, actions: ActionSet, horizon: int) -> Plan:
        if isinstance(actions, Body) and actions.affine_dimension == 0:
            return fixed_plan(actions, is_best=True)
        if not isinstance(actions, Body) or not isinstance(actions.chart.shape, UnitBall):
            raise InputError(
                f"BallFTRL plays a ball or an ellipsoid, and this {type(actions).__name__} is not given as "
                "one: use SCRiBLe, ContinuousWeights or LinearExp3"
            )
        chart, m = actions.chart, actions.affine_dimension
        # The loss of the centre does not bias the estimate, but adds to its variance.
        variance = m if chart.centred else m**2
        rate = self.rate(math.sqrt(math.log(max(horizon, 2)) / ((2 * m + variance) * horizon)))
        needed = min(1.0, 2 * rate * m)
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
        return Plan(
            BallPlayer(single(rate), m, single(gamma)),
            frame=chart,
            parameters={"learning_rate": rate, "exploration": gamma},
            bound=weights_bound(-math.log(gamma), np.array([rate]), costs) if gamma >= needed else None,
            translate=partial(to_user_coordinates, chart),
        )


class Choice(NamedTuple):
    axis: Array
    gain: Array  # the estimate along that axis, for a loss of 1
    shrink: Array  # x / L


@pytree
class BallPlayer(LeaderPlayer):
    exploration: Array

    def act(self, state: CompensatedSum, now: Round) -> tuple[Rows, Choice]:
        tile, sums = now.tile, state.value
        length = tile.keep(jnp.sqrt(sums.dot(sums)))
        chance = jnp.maximum(1 / (1 + self.rate * length), self.exploration)
        explores = now.policy_stream.coin(0, chance)
        axis, sign = map(tile.keep, signed_index(now.choice_stream.words(0)[0], self.dimension))
        inverse = -1 / jnp.maximum(length, 1e-30)
        outward, sign = (
            tile.keep(jnp.where(explores, 0.0, inverse)),
            tile.keep(jnp.where(explores, sign, 0.0)),
        )
        action = (sums * outward).change_at(axis, jnp.add, sign).keep()
        return action, Choice(axis, self.dimension * sign / chance, (1 - chance) * inverse)

    def update(self, state: CompensatedSum, choice: Choice, loss: Array, now: Round) -> CompensatedSum:
        return state.add_at(choice.axis, now.tile.keep(choice.gain * loss))

    def inspect(self, state: CompensatedSum, choice: Choice, loss: Array, now: Round) -> Mapping[str, Array]:
        estimate = now.tile.zeros(self.dimension).change_at(choice.axis, jnp.add, choice.gain * loss)
        return self._shown(state, state.value * choice.shrink, estimate)
