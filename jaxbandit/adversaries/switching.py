"""Mean losses that jump from one vector to the next."""

from dataclasses import KW_ONLY

import numpy as np

from jaxbandit.actions.base import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import Indices
from jaxbandit.inputs.fields import Count, Floats, Matrix, Vector, component
from jaxbandit.kit.given import check_coins, in_model, losses_or_rewards
from jaxbandit.kit.scripts import NEVER, PhasedScript, ScriptedAdversary
from jaxbandit.protocols import Game


@component
class Switching(ScriptedAdversary):
    """Each row of `losses` is the mean loss vector for one phase. By default they share the horizon equally.

    Args:
        losses: (phases, d). Each loss must lie in [0, 1] on `Arms`, and in [-1, 1] elsewhere.
        rewards: instead of losses. The loss is 1 - reward on `Arms`, and -reward elsewhere.
        shares: each phase's share of the horizon, in any units.
        lengths: instead, each phase's number of rounds. The horizon defaults to their sum.
        period: instead, the number of rounds between switches. The first row follows the last.
        repeat: with `lengths`, start again when the phases run out.
        bernoulli: on `Arms`, show a loss of 0 or 1 with that mean.
        rescale: bring the losses into range first. Regret is still reported in their own units.

    Example:
        >>> reversal = Switching([[0.0, 0.3], [1.0, 0.0]], shares=[1, 2])
    """

    losses: Matrix | None = None
    _: KW_ONLY
    rewards: Matrix | None = None
    shares: Vector | None = None
    lengths: Vector | None = None
    period: Count | None = None
    repeat: bool = False
    bernoulli: bool = False
    rescale: bool = False

    def __post_init__(self) -> None:
        phases = len(self._given())
        if sum(timing is not None for timing in (self.shares, self.lengths, self.period)) > 1:
            raise InputError("Switching takes at most one of shares, lengths and period")
        if self.repeat and self.lengths is None and self.period is None:
            raise InputError("repeat=True needs lengths: shares of the horizon leave no rounds to repeat in")
        for name, sizes in ("shares", self.shares), ("lengths", self.lengths):
            if sizes is not None and len(sizes) != phases:
                raise InputError(f"Switching has {phases} loss vectors, but {len(sizes)} {name}")
            if sizes is not None and (sizes.min() < 0 or sizes.max() == 0):
                raise InputError(f"the {name} must not be negative, nor all zero")
        if self.lengths is not None and ((self.lengths % 1).any() or self.lengths.max() > NEVER):
            raise InputError("lengths are whole numbers of rounds, below 2^31. For fractions, use shares")

    @property
    def natural_horizon(self) -> int | None:
        return None if self.lengths is None or self.repeat else int(self.lengths.sum())

    def init(self, actions: ActionSet, horizon: int) -> Game:
        check_coins(actions, self.bernoulli)
        means, scale = in_model(actions, self._given(), self.rewards is not None, self.rescale, "phase")
        lengths = self._lengths(len(means), horizon)
        return PhasedScript.game(actions, horizon, lengths, means, scale=scale, coins=self.bernoulli)

    def _lengths(self, phases: int, horizon: int) -> Indices:
        if self.period is not None:
            return np.full(phases, min(self.period, NEVER))
        if self.lengths is None:
            ends = np.cumsum(np.ones(phases) if self.shares is None else self.shares / self.shares.max())
            return np.diff(np.rint(horizon * ends / ends[-1]).astype(np.intp), prepend=0)
        if self.lengths.sum() < horizon and not self.repeat:
            raise InputError(
                f"the phases last {self.natural_horizon:,} rounds, fewer than the horizon of {horizon:,}: "
                "pass repeat=True to play them again, or give shares instead of lengths"
            )
        return self.lengths.astype(np.intp)

    def _given(self) -> Floats:
        return losses_or_rewards("Switching", self.losses, self.rewards)
