"""Games whose mean losses are known on the host, and are the same in every run."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxbandit.actions.base import ActionSet, Indices, blocks
from jaxbandit.actions.frame import Frame
from jaxbandit.adversaries.comparator import least_switching_loss
from jaxbandit.adversaries.opponents import on_arms
from jaxbandit.inputs.fields import Floats
from jaxbandit.protocols import Game, Opponent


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


@dataclass(frozen=True, kw_only=True, eq=False)
class SharedGame(Game):
    """All that follows from the summed mean loss vectors."""

    actions: ActionSet
    horizon: int
    scale: float = 1.0
    iid: bool = False
    # Whether the loss seen is random. Unless `opponent` is overridden, it is then a coin on arms.
    noisy: bool = False

    @abstractmethod
    def totals(self, rounds: Indices) -> Floats:
        """The summed mean loss vectors after each of these numbers of rounds."""

    @abstractmethod
    def mean_opponent(self, frame: Frame | None) -> Opponent:
        """The device half, without noise."""

    def stretches(self) -> Stretches:
        """Where the mean losses may change: unless more is known, after every round."""
        return Stretches(np.array([1]), 1, self.horizon)

    def opponent(self, frame: Frame | None) -> Opponent:
        if not self.noisy:
            return self.mean_opponent(frame)
        return on_arms(self.mean_opponent(None), frame, tosses_coins=True)

    def hindsight_regret(self, rounds: Indices) -> Floats:
        return np.where(rounds == self.horizon, 0.0, self.fixed_regret(self.best_action, rounds))

    def fixed_regret(self, point: Floats, rounds: Indices) -> Floats:
        if self.iid:
            regret = self._total @ (point - self.best_action) * (rounds / self.horizon)
        else:
            # Large blocks, since each call of `totals` may read a whole table.
            parts = (self.totals(rounds[part]) for part in blocks(len(rounds), len(point), entries=2**22))
            regret = np.concatenate([totals @ point - self.actions.lowest(totals) for totals in parts])
        return np.maximum(regret, 0.0)  # rounding aside, it is never negative

    def switching_advantage(self, switches: int) -> float:
        if switches == 0:
            return 0.0
        stretches = self.stretches()
        least = least_switching_loss(
            self.actions, lambda numbers: self.totals(stretches.ends(numbers)), stretches.count, switches
        )
        return max(float(self._total @ self.best_action - least), 0.0)

    @cached_property
    def best_action(self) -> Floats:
        return self.actions.minimise(self._total[None])[0]

    def as_means(self, losses: Floats, frame: Frame | None) -> tuple[Floats, Floats, Floats]:
        """The slopes, origins and levels of (q, d) mean loss vectors. All three are linear in them.

        Each excess is then formed from small numbers. As a difference of two losses it would be mostly
        rounding.
        """
        levels = losses @ self.best_action
        if frame is None:
            return losses - levels[:, None], np.zeros(1), levels
        return losses @ frame.matrix, losses @ (frame.offset - self.best_action), levels

    @cached_property
    def _total(self) -> Floats:
        return self.totals(np.array([self.horizon]))[0]
