"""Losses of 0 or 1 with fixed means."""

from dataclasses import KW_ONLY

import numpy as np

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Floats, Vector, component
from jaxbandit.kit.given import losses_or_rewards
from jaxbandit.kit.scripts import ScriptedAdversary, TableScript
from jaxbandit.protocols import Game


@component
class Bernoulli(ScriptedAdversary):
    """Each arm's loss is 1 with a fixed probability and 0 otherwise, afresh in every round and run.

    Args:
        losses: (k,) each arm's mean loss.
        rewards: instead of losses, each arm's mean reward. The loss is 1 - reward.
    """

    _: KW_ONLY
    losses: Vector | None = None
    rewards: Vector | None = None

    def __post_init__(self) -> None:
        means = self._given()
        if (outside := np.flatnonzero((means < 0) | (means > 1))).size:
            raise InputError(
                f"Bernoulli means are probabilities and must lie in [0, 1], "
                f"but entry {outside[0] + 1} is {means[outside[0]]:g}"
            )

    def init(self, actions: ActionSet, horizon: int) -> Game:
        means = self._given()
        if not isinstance(actions, Arms):
            raise InputError(
                f"Bernoulli plays against Arms, not {type(actions).__name__}: "
                f"use Arms({len(means)}), or NoisyLinear"
            )
        if len(means) != actions.dimension:
            raise InputError(f"Bernoulli has {len(means)} means, but there are {actions.dimension} arms")
        losses = means if self.rewards is None else 1 - means
        return TableScript.game(actions, horizon, losses[None], coins=True)

    def _given(self) -> Floats:
        return losses_or_rewards("Bernoulli", self.losses, self.rewards)
