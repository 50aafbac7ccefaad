"""What turns a run's summed excess into regret, where the best action is known before the run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxbandit.actions.base import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import Indices, blocks
from jaxbandit.inputs.fields import Floats
from jaxbandit.regret.switching import least_switching_loss


class Comparator:
    """This one knows nothing: each run's excess is already its regret."""

    def hindsight_regret(self, rounds: Indices) -> Floats:
        """What turns the summed excess into regret, after each of these rounds. It is 0 at the horizon."""
        return np.zeros(len(rounds))

    def fixed_regret(self, point: Floats, rounds: Indices) -> Floats | None:
        """The expected regret of play whose mean is always this (d,) point; None if it must be simulated."""
        return None

    def switching_advantage(self, switches: int) -> float:
        """How much less than the best fixed action the best sequence with so many switches loses."""
        raise InputError("this adversary has no switching comparator")


@dataclass(frozen=True)
class Stationary(Comparator):
    """Each run keeps one mean loss vector, so one action is best in every round."""

    uniform_excess: float  # what uniform play loses to it in a round

    def fixed_regret(self, point: Floats, rounds: Indices) -> Floats:
        return self.uniform_excess * rounds.astype(np.float64)

    def switching_advantage(self, switches: int) -> float:
        return 0.0


@dataclass(frozen=True, eq=False)
class Stretches:
    """The horizon, cut wherever the mean losses change."""

    changes: Indices  # after these increasing numbers of rounds, from 1 to `lap`
    lap: int  # the changes come again after this many rounds
    horizon: int

    @property
    def count(self) -> int:
        laps, rest = divmod(self.horizon - 1, self.lap)
        return laps * len(self.changes) + int(np.searchsorted(self.changes, rest, side="right")) + 1

    def ends(self, numbers: Indices) -> Indices:
        """How many rounds have passed at the end of each of these stretches, counted from 0."""
        if not len(self.changes):
            return np.full_like(numbers, self.horizon)
        laps, place = np.divmod(numbers, len(self.changes))
        return np.minimum(laps * self.lap + self.changes[place], self.horizon)


@dataclass(frozen=True, eq=False)
class KnownTotals(Comparator):
    """For mean losses that are the same in every run."""

    actions: ActionSet
    horizon: int
    totals: Callable[[Indices], Floats]  # the summed mean loss vectors after each of these numbers of rounds
    stretches: Callable[[], Stretches] | None = None  # by default, the means may change after every round
    is_constant: bool = False

    @cached_property
    def best_action(self) -> Floats:
        return self.actions.minimise(self._total[None])[0]

    def hindsight_regret(self, rounds: Indices) -> Floats:
        return np.where(rounds == self.horizon, 0.0, self.fixed_regret(self.best_action, rounds))

    def fixed_regret(self, point: Floats, rounds: Indices) -> Floats:
        if self.is_constant:
            regret = self._total @ (point - self.best_action) * (rounds / self.horizon)
        else:
            # Large blocks, since each call of `totals` may read a whole table.
            parts = (self.totals(rounds[part]) for part in blocks(len(rounds), len(point), entries=2**22))
            regret = np.concatenate([totals @ point - self.actions.lowest(totals) for totals in parts])
        return np.maximum(regret, 0.0)  # rounding aside, it is never negative

    def switching_advantage(self, switches: int) -> float:
        if switches == 0:
            return 0.0
        stretches = self.stretches() if self.stretches else Stretches(np.array([1]), 1, self.horizon)
        least = least_switching_loss(
            self.actions, lambda numbers: self.totals(stretches.ends(numbers)), stretches.count, switches
        )
        return max(float(self._total @ self.best_action - least), 0.0)

    @cached_property
    def _total(self) -> Floats:
        return self.totals(np.array([self.horizon]))[0]
