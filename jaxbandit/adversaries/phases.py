"""Mean losses that are constant, or change at a constant rate, within each of a few phases."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions.base import Indices
from jaxbandit.actions.frame import Frame
from jaxbandit.adversaries.opponents import MeanOpponent
from jaxbandit.adversaries.shared import SharedGame, Stretches
from jaxbandit.inputs.fields import Floats
from jaxbandit.numerics.pytree import pytree, single, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows
from jaxbandit.protocols import Means

# Round numbers are 32-bit on the device, so no run reaches this one.
NEVER = 2**31 - 1
# Up to this many phases, comparing the round with every start is faster than bisection.
MAX_COMPARED = 256


@pytree
class PhasedOpponent(MeanOpponent):
    starts: Array  # (phases,) each one's first round
    lap: Array
    firsts: Array  # (phases, columns) in each one's first round: see `PhasedGame.mean_opponent`
    rates: Array | None  # what each further round adds to them
    size: int = static()

    def means(self, state: Any, now: Round) -> Means:
        row = self._row(now)
        return Means(now.tile.shared(row[: self.size]), row[self.size], row[self.size + 1])

    def chances(self, state: Any, now: Round) -> tuple[Rows, Rows]:
        means, complements = map(now.tile.shared, jnp.split(self._row(now)[self.size + 2 :], 2))
        return means, complements

    def _row(self, now: Round) -> Array:
        position = lax.rem(now.index, self.lap)
        method = "compare_all" if len(self.starts) <= MAX_COMPARED else "scan_unrolled"
        phase = now.tile.keep(jnp.searchsorted(self.starts, position, side="right", method=method) - 1)

        def entry(table: Array) -> Array:
            return lax.dynamic_index_in_dim(table, phase, keepdims=False, allow_negative_indices=False)

        row = entry(self.firsts)
        if self.rates is not None:
            # Subtracted as integers, since float32 cannot tell rounds apart past 2^24.
            row += entry(self.rates) * (position - entry(self.starts)).astype(jnp.float32)
        return now.tile.keep(row)


@dataclass(frozen=True, kw_only=True, eq=False)
class PhasedGame(SharedGame):
    """The phases start again when the last one ends. Some may have no rounds."""

    lengths: Indices
    firsts: Floats  # (phases, d) the mean loss vector in each one's first round
    rates: Floats | None = None  # (phases, d) its change in each further round

    def mean_opponent(self, frame: Frame | None) -> PhasedOpponent:
        def packed(losses: Floats, whole: float) -> Array:
            """The slopes, origin and level; then for coins, the mean losses and their complements."""
            slopes, origins, levels = self.as_means(losses, frame)
            coins = [losses, whole - losses] if self.noisy else []
            return single(np.column_stack([slopes, np.broadcast_to(origins, levels.shape), levels, *coins]))

        edges: Any = np.minimum(self._edges, NEVER).astype(np.int32)
        rates = None if self.rates is None else packed(self.rates, 0)
        size = self.actions.dimension if frame is None else frame.matrix.shape[1]
        return PhasedOpponent(edges[:-1], edges[-1], packed(self.firsts, 1), rates, size)

    def totals(self, rounds: Indices) -> Floats:
        edges = self._edges
        whole = self._within(np.arange(len(self.lengths)), self.lengths)
        before = np.vstack([np.zeros_like(whole[0]), np.cumsum(whole, axis=0)])
        laps, rest = np.divmod(rounds, edges[-1])
        phases = np.searchsorted(edges, rest, side="right") - 1
        return laps[:, None] * before[-1] + before[phases] + self._within(phases, rest - edges[phases])

    def stretches(self) -> Stretches:
        if self.rates is not None:
            return super().stretches()
        return Stretches(np.unique(self._edges)[1:], int(self._edges[-1]), self.horizon)

    @property
    def _edges(self) -> Indices:
        return np.append(0, np.cumsum(self.lengths))

    def _within(self, phases: Indices, rounds: Indices) -> Floats:
        """The summed mean loss vectors over the first rounds of these phases."""
        counts = rounds[:, None].astype(np.float64)
        summed = counts * self.firsts[phases]
        return summed if self.rates is None else summed + counts * (counts - 1) / 2 * self.rates[phases]
