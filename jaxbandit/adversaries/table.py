"""Adversaries whose mean losses are a table with one row a round."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array

from jaxbandit.actions.base import Indices
from jaxbandit.actions.frame import Frame
from jaxbandit.adversaries.opponents import MeanOpponent
from jaxbandit.adversaries.shared import SharedGame, Stretches
from jaxbandit.inputs.fields import Floats
from jaxbandit.numerics.pytree import pytree, single
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows
from jaxbandit.protocols import Means


@pytree
class TableOpponent(MeanOpponent):
    slopes: Array  # (rows, size)
    origins: Array  # (rows,)
    levels: Array  # (rows,)
    coins: tuple[Array, ...]  # the mean losses and their complements, where they are chances

    def means(self, state: Any, now: Round) -> Means:
        return Means(now.tile.shared(now.entry(self.slopes)), now.entry(self.origins), now.entry(self.levels))

    def chances(self, state: Any, now: Round) -> tuple[Rows, Rows]:
        means, complements = (now.tile.shared(now.entry(table)) for table in self.coins)
        return means, complements


@dataclass(frozen=True, kw_only=True, eq=False)
class TableGame(SharedGame):
    """Round t has row t of `means` as its mean loss vector, and the table starts again when it ends."""

    means: Floats

    def mean_opponent(self, frame: Frame | None) -> TableOpponent:
        coins = (single(self.means), single(1 - self.means)) if self.noisy and frame is None else ()
        return TableOpponent(*map(single, self.as_means(self.means, frame)), coins)  # type: ignore[call-arg]

    def totals(self, rounds: Indices) -> Floats:
        laps, rest = np.divmod(rounds, len(self.means))
        cuts, place = np.unique(np.append(rest, 0), return_inverse=True)
        pieces = np.add.reduceat(self.means, cuts)
        before = np.vstack([np.zeros_like(pieces[0]), np.cumsum(pieces, axis=0)])
        return laps[:, None] * before[-1] + before[place[:-1]]

    def stretches(self) -> Stretches:
        changes = np.flatnonzero((self.means != np.roll(self.means, -1, axis=0)).any(axis=1)) + 1
        return Stretches(changes, len(self.means), self.horizon)
