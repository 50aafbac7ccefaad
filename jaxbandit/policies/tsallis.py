"""Tsallis-INF: follow the regularised leader with the 1/2-Tsallis entropy."""

import math
from dataclasses import KW_ONLY
from typing import ClassVar

import jax.numpy as jnp
import numpy as np

from jaxbandit.actions import ActionSet
from jaxbandit.inputs.fields import component
from jaxbandit.numerics.categorical import Urn
from jaxbandit.numerics.pytree import pytree, single
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows
from jaxbandit.policies.arm_weights import AnytimePlayer
from jaxbandit.policies.tuning import Rate, count_arms
from jaxbandit.protocols import Plan, Policy


@component
class TsallisINF(Policy):
    """Tsallis-INF with importance-weighted estimates (Zimmert and Seldin, 2021).

    It plays from P = 4 / (eta_t (L - x))^2, where eta_t = 2 / sqrt(t) and x < min L makes P sum to 1, and
    adds loss / P to the played arm's L. After every round t, expected regret is at most
    2 (s + 1 / s) sqrt(k t).

    Args:
        rate_scale: s, a multiple of that rate.
    """

    _: KW_ONLY
    rate_scale: Rate = 1.0

    def prepare(self, actions: ActionSet, horizon: int) -> Plan:
        arms, scale = count_arms(self, actions), self.rate_scale
        return Plan(
            TsallisPlayer(arms, single([2 * scale])),
            parameters={"learning_rate": 2 * scale / math.sqrt(horizon)},
            bound=lambda rounds: 2 * (scale + 1 / scale) * np.sqrt(rounds * float(arms)),
        )


def tsallis_weights(theta: Rows) -> Rows:
    """1 / (theta / 2 + y)^2 for the y at which these sum to 1, to within 1e-5. The least theta must be 0.

    The sum to the power -1/2 is concave and nearly linear in y, so Newton's method rises to its root from
    y = 1 without overshooting.
    """
    tile, gaps = theta.tile, (theta * 0.5).keep()
    shift = jnp.ones(tile.width, jnp.float32)
    for _ in range(math.ceil(1.4 + math.log(len(theta)) / 2)):
        roots = (gaps + shift).map(jnp.reciprocal).keep()
        total = roots.dot(roots)
        shift = tile.keep(shift + (jnp.sqrt(total) - 1) * total / roots.sum_of(lambda root: root**3))
    return (gaps + shift).map(lambda distance: 1 / distance**2).keep()


@pytree
class TsallisPlayer(AnytimePlayer):
    has_control_variate: ClassVar[bool] = False

    def _weigh(self, sums: Rows, now: Round) -> Urn:
        return Urn.fill(tsallis_weights(self._theta(sums, now)))
