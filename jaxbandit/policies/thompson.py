"""Thompson sampling: play each arm with the posterior probability that it is best."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import kit
from jaxbandit.actions import ActionSet
from jaxbandit.inputs.fields import component
from jaxbandit.protocols import Choice, SingleRunPolicy


class Posterior(NamedTuple):
    """One more than each arm's losses of 1, and of 0. They are integers: float32 stops counting at 2^24."""

    alpha: Array
    beta: Array


@component
class ThompsonSampling(SingleRunPolicy):
    """Thompson sampling with a Beta(1, 1) prior on each arm's mean loss.

    It plays the arm whose draw from the posterior is least. A loss inside (0, 1) counts as 1 with that
    probability, and otherwise as 0 (Agrawal and Goyal, 2012). No bound is shown.
    """

    def init(self, actions: ActionSet, horizon: int) -> Posterior:
        return Posterior(*np.ones((2, kit.count_arms(self, actions)), np.int32))

    def act(self, state: Posterior, key: Array, round: Array) -> Choice:
        draw_key, tie_key = jax.random.split(key)
        # Log-odds are in the same order as the draws, and float32 tells them apart near 0 and 1.
        log_odds = kit.beta_log_odds(draw_key, state.alpha, state.beta)
        return Choice(kit.least_index(tie_key, log_odds), memo=log_odds)

    def update(self, state: Posterior, arm: Array, loss: Array, round: Array, *, key: Array) -> Posterior:
        lost = kit.coin(key, loss).astype(jnp.int32)
        return Posterior(kit.add_at(state.alpha, arm, lost), kit.add_at(state.beta, arm, 1 - lost))

    def inspect(
        self, state: Posterior, arm: Array, loss: Array, round: Array, *, memo: Array
    ) -> Mapping[str, Array]:
        return {**state._asdict(), "draw": jax.nn.sigmoid(memo)}
