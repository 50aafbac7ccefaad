"""A cell is one tuned policy on one problem, and all its runs."""

import functools
import warnings
from dataclasses import dataclass

import pydantic

from jaxbandit.actions import ActionSet
from jaxbandit.engine.centring import draws_have_their_mean
from jaxbandit.engine.learner import Learner
from jaxbandit.engine.opponent import Opponent, face
from jaxbandit.errors import InputError, TuningWarning
from jaxbandit.inputs.columns import check_order
from jaxbandit.inputs.fields import Count, component
from jaxbandit.protocols import Game, SingleRunAdversary, SingleRunPolicy, Tuned
from jaxbandit.regret.comparators import Comparator

# Round numbers are 32-bit on the device.
MAX_HORIZON = 2 * 10**9

Point = tuple[int, ...]  # a position on each axis


@component
class Problem:
    """An action set, an adversary that has been checked against it, and a horizon."""

    actions: ActionSet
    adversary: SingleRunAdversary
    horizon: Count | None = None
    instance: pydantic.NonNegativeInt = 0

    @functools.cached_property
    def rounds(self) -> int:
        """The horizon, whether given or taken from the adversary."""
        if (horizon := self.horizon or self.adversary.natural_horizon) is None:
            raise InputError(f"give a horizon: this {type(self.adversary).__name__} has no length of its own")
        if horizon > MAX_HORIZON:
            raise InputError(f"the horizon is {horizon:,}, and the limit is {MAX_HORIZON:,} rounds")
        return horizon

    @functools.cached_property
    def _faced(self) -> tuple[Opponent, Game]:
        check_order(self.actions, self.adversary)
        return face(self.adversary, self.actions, self.rounds)

    @property
    def opponent(self) -> Opponent:
        return self._faced[0]

    @property
    def game(self) -> Game:
        return self._faced[1]

    @property
    def comparator(self) -> Comparator:
        return self.game.comparator or Comparator()

    @functools.cached_property
    def admits_bounds(self) -> bool:
        """Bounds need losses that ignore the actions played, and have the means that they claim."""
        if self.opponent.is_oblivious and not draws_have_their_mean(self.opponent, self.rounds):
            warnings.warn(
                f"the draws of {type(self.adversary).__name__} do not average to its `mean`. Regret is "
                "measured with `mean`, so no bound applies, and none is shown",
                TuningWarning,
                stacklevel=2,
            )
            return False
        return self.opponent.is_oblivious


@dataclass(frozen=True, eq=False)
class Cell:
    name: str | None  # the policy's; None for uniform play, where its regret has to be simulated
    point: Point  # the first at which it is needed; it serves all that differ only on other policies' axes
    label: str
    problem: Problem
    learner: Learner
    tuned: Tuned
    policy: SingleRunPolicy  # with the values of its sweep
    refinements: int = 0  # how many times the policy's review has asked for a finer tuning
