"""The stochastically constrained adversary of Zimmert and Seldin (2021)."""

import math
from typing import Annotated

import numpy as np
import pydantic

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Positive, Probability, component
from jaxbandit.inputs.limits import check_numbers
from jaxbandit.kit.scripts import NEVER, PhasedScript, ScriptedAdversary
from jaxbandit.protocols import Game

# The slowest growth gives about two thousand phases.
Growth = Annotated[Positive, pydantic.Field(ge=1.01, le=1000)]


@component
class StochasticallyConstrained(ScriptedAdversary):
    """On `Arms`, losses of 0 or 1 whose means jump together while one arm stays better by a fixed gap.

    The means of the best arm and of the others are (1 - gap, 1) in even phases and (0, gap) in odd ones.
    Phase i, from 0, lasts floor(growth^i) rounds.

    Args:
        gap: how much less the best arm loses in every round.
        growth: how many times longer each phase is than the one before.
        best: the number of the best arm, from 0.
    """

    gap: Probability
    growth: Growth = 1.6
    best: pydantic.NonNegativeInt = 0

    def init(self, actions: ActionSet, horizon: int) -> Game:
        if not isinstance(actions, Arms):
            raise InputError(
                f"StochasticallyConstrained plays against Arms, not {type(actions).__name__}: use Switching"
            )
        if self.best >= actions.k:
            raise InputError(f"best is {self.best}, but the arms are numbered from 0 to {actions.k - 1}")
        # Enough phases for any horizon, so that all horizons share a compiled program.
        phases = np.arange(math.ceil(math.log(NEVER, self.growth)) + 1)
        check_numbers(8 * len(phases) * actions.k, f"setting up {len(phases):,} phases on {actions.k:,} arms")
        levels = np.where(phases % 2, 0.0, 1 - self.gap)
        means = levels[:, None] + self.gap * (np.arange(actions.k) != self.best)
        return PhasedScript.game(actions, horizon, (self.growth**phases).astype(np.intp), means, coins=True)
