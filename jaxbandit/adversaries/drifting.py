"""Mean losses that move steadily from one vector to the next."""

from dataclasses import KW_ONLY

import numpy as np

from jaxbandit.actions import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Count, Floats, Matrix, component
from jaxbandit.kit.given import check_coins, in_model, losses_or_rewards
from jaxbandit.kit.scripts import NEVER, PhasedScript, ScriptedAdversary
from jaxbandit.protocols import Game


@component
class Drifting(ScriptedAdversary):
    """The mean loss vector moves in straight lines through the rows of `losses`.

    By default it starts on the first row and reaches the last in the last round.

    Args:
        losses: (q, d), with q >= 2. Each loss must lie in [0, 1] on `Arms`, and in [-1, 1] elsewhere.
        rewards: instead of losses. The loss is 1 - reward on `Arms`, and -reward elsewhere.
        period: the number of rounds from one row to the next. The first row then follows the last.
        bernoulli: on `Arms`, show a loss of 0 or 1 with that mean.
        rescale: bring the losses into range first. Regret is still reported in their own units.

    Example:
        >>> crossing = Drifting([[0.2, 0.8], [0.9, 0.1]], bernoulli=True)
    """

    losses: Matrix | None = None
    _: KW_ONLY
    rewards: Matrix | None = None
    period: Count | None = None
    bernoulli: bool = False
    rescale: bool = False

    def __post_init__(self) -> None:
        if len(self._given()) < 2:
            raise InputError("Drifting needs at least two loss vectors, one a row, to drift between")
        if self.period is not None and self.period > NEVER:
            raise InputError(f"the period is {self.period:,} rounds, and the limit is {NEVER:,}")

    def init(self, actions: ActionSet, horizon: int) -> Game:
        check_coins(actions, self.bernoulli)
        # The model is convex, so it holds between the rows too.
        means, scale = in_model(actions, self._given(), self.rewards is not None, self.rescale, "vector")
        if self.period is None:
            arrivals = np.rint(np.linspace(0, horizon - 1, len(means))).astype(np.intp)
            lengths = np.diff(arrivals, append=horizon)
        else:
            lengths = np.full(len(means), self.period)
        rates = (np.roll(means, -1, axis=0) - means) / np.maximum(lengths, 1)[:, None]
        return PhasedScript.game(actions, horizon, lengths, means, rates, scale, self.bernoulli)

    def _given(self) -> Floats:
        return losses_or_rewards("Drifting", self.losses, self.rewards)
