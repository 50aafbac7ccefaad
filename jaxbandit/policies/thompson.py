"""Thompson sampling: play each arm with the posterior probability that it is best."""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.actions import ActionSet
from jaxbandit.inputs.fields import component
from jaxbandit.numerics.beta import beta_log_odds
from jaxbandit.numerics.categorical import least_index
from jaxbandit.numerics.pytree import pytree, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.policies.tuning import count_arms
from jaxbandit.protocols import Plan, Player, Policy

COIN_SLOT = 0


@component
class ThompsonSampling(Policy):
    """Thompson sampling with a Beta(1, 1) prior on each arm's mean loss.

    It plays the arm whose draw from the posterior is least. A loss inside (0, 1) counts as 1 with that
    probability, and otherwise as 0 (Agrawal and Goyal, 2012). No bound is shown.
    """

    def prepare(self, actions: ActionSet, horizon: int) -> Plan:
        return Plan(ThompsonPlayer(count_arms(self, actions)))


class Posterior(NamedTuple):
    """One more than each arm's losses of 1, and of 0. They are integers: float32 stops counting at 2^24."""

    alpha: Rows
    beta: Rows


@pytree
class ThompsonPlayer(Player):
    arms: int = static()

    @property
    def footprint(self) -> int:
        return 10 * self.arms

    def init(self, tile: Tile, now: Round) -> Posterior:
        ones = tile.zeros(self.arms).map(jnp.int32) + 1
        return Posterior(ones, ones)

    def act(self, state: Posterior, now: Round) -> tuple[Array, Array]:
        arm = least_index(self._log_odds(state, now), now)
        return arm, arm

    def update(self, state: Posterior, arm: Array, loss: Array, now: Round) -> Posterior:
        lost = now.tile.keep(now.policy_stream.coin(COIN_SLOT, loss).astype(jnp.int32))
        return Posterior(
            state.alpha.change_at(arm, jnp.add, lost), state.beta.change_at(arm, jnp.add, 1 - lost)
        )

    def inspect(self, state: Posterior, arm: Array, loss: Array, now: Round) -> Mapping[str, Array]:
        draw = 1 / (1 + jnp.exp(-self._log_odds(state, now).array))
        return {"alpha": state.alpha.array, "beta": state.beta.array, "draw": draw}

    def _log_odds(self, state: Posterior, now: Round) -> Rows:
        alpha, beta = (counts.map(jnp.float32) for counts in state)
        normals = now.policy_stream.normals((2, self.arms), COIN_SLOT + 1)
        return alpha.map(beta_log_odds, beta, *map(now.tile.rows, normals))
