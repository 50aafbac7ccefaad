"""Mean losses that are known in advance, and are the same in every run: a table, or a few phases."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions.base import ActionSet
from jaxbandit.actions.frame import loss_frame
from jaxbandit.geometry.rows import Indices, blocks
from jaxbandit.inputs.fields import Floats
from jaxbandit.kit.arrays import pick
from jaxbandit.kit.losses import Coins, Means
from jaxbandit.protocols import Game, SingleRunAdversary
from jaxbandit.pytrees import pytree, single
from jaxbandit.regret.comparators import KnownTotals, Stretches

# Round numbers are 32-bit on the device, so no run reaches this one.
NEVER = 2**31 - 1
# Up to this many phases, comparing the round with every start is faster than bisection.
MAX_COMPARED = 8


class Script(ABC):
    @abstractmethod
    def means(self, round: Array) -> Means: ...


class ScriptedAdversary(SingleRunAdversary):
    """An adversary whose state is a `Script`. It tosses coins if the script has their chances."""

    def mean(self, state: Script, round: Array) -> Means:
        return state.means(round)

    def draw(self, state: Script, mean: Means, key: Array, round: Array) -> Any:
        return mean if mean.chances is None else Coins(key, *mean.chances)


def as_means(losses: Floats, comparator: KnownTotals, coins: bool = False, whole: float = 1.0) -> Means:
    """(q, d) mean loss vectors, as `Means` with a row for each. They are linear in the losses and `whole`."""
    frame, best = loss_frame(comparator.actions), comparator.best_action
    levels = losses @ best
    if frame is None:
        slopes, origins = losses - levels[:, None], np.zeros(len(losses))
    else:
        slopes, origins = losses @ frame.matrix, losses @ (frame.offset - best)
    chances = (single(losses), single(whole - losses)) if coins else None
    return Means(single(slopes), single(origins), single(levels), chances)


@pytree
class TableScript(Script):
    """Round t has row t, and the table starts again when it ends."""

    rows: Means

    @classmethod
    def game(
        cls, actions: ActionSet, horizon: int, losses: Floats, scale: float = 1.0, coins: bool = False
    ) -> Game:
        def totals(rounds: Indices) -> Floats:
            laps, rest = np.divmod(rounds, len(losses))
            cuts, place = np.unique(np.append(rest, 0), return_inverse=True)
            before = _running_sums(np.add.reduceat(losses, cuts))
            return laps[:, None] * before[-1] + before[place[:-1]]

        def stretches() -> Stretches:
            changes = np.flatnonzero((losses != np.roll(losses, -1, axis=0)).any(axis=1)) + 1
            return Stretches(changes, len(losses), horizon)

        comparator = KnownTotals(actions, horizon, totals, stretches, iid := _is_constant(losses))
        return Game(cls(as_means(losses, comparator, coins)), scale=scale, iid=iid, comparator=comparator)

    def means(self, round: Array) -> Means:
        count = len(self.rows.level)
        return jax.tree.map(
            partial(pick, index=lax.rem(round, np.int32(count)) if count > 1 else 0), self.rows
        )


@pytree
class PhasedScript(Script):
    """Within each phase the means are constant, or change at a constant rate. The phases then start again."""

    starts: Array  # (phases,) each one's first round; some may have no rounds
    lap: Array
    firsts: Means  # in each one's first round
    rates: Means | None  # what each further round adds

    @classmethod
    def game(
        cls,
        actions: ActionSet,
        horizon: int,
        lengths: Indices,
        firsts: Floats,
        rates: Floats | None = None,
        scale: float = 1.0,
        coins: bool = False,
    ) -> Game:
        edges = np.append(0, np.cumsum(lengths))

        def within(phases: Indices, rounds: Indices) -> Floats:
            counts = rounds[:, None].astype(np.float64)
            return counts * firsts[phases] + (
                0 if rates is None else counts * (counts - 1) / 2 * rates[phases]
            )

        def totals(rounds: Indices) -> Floats:
            before, (laps, rest) = (
                _running_sums(within(np.arange(len(lengths)), lengths)),
                np.divmod(rounds, edges[-1]),
            )
            phases = np.searchsorted(edges, rest, side="right") - 1
            return laps[:, None] * before[-1] + before[phases] + within(phases, rest - edges[phases])

        stretches = (
            partial(Stretches, np.unique(edges)[1:], int(edges[-1]), horizon) if rates is None else None
        )
        comparator = KnownTotals(actions, horizon, totals, stretches, iid := _is_constant(firsts))
        rounds: Any = np.minimum(edges, NEVER).astype(np.int32)
        changes = None if rates is None else as_means(rates, comparator, coins, whole=0)
        script = cls(rounds[:-1], rounds[-1], as_means(firsts, comparator, coins), changes)
        return Game(script, scale=scale, iid=iid, comparator=comparator)

    def means(self, round: Array) -> Means:
        position = lax.rem(round, self.lap)
        method = "compare_all" if len(self.starts) <= MAX_COMPARED else "scan_unrolled"
        entry = partial(pick, index=jnp.searchsorted(self.starts, position, side="right", method=method) - 1)
        if self.rates is None:
            return jax.tree.map(entry, self.firsts)
        # Subtracted as integers, since float32 cannot tell rounds apart past 2^24.
        since = (position - entry(self.starts)).astype(jnp.float32)
        return jax.tree.map(lambda first, rate: entry(first) + entry(rate) * since, self.firsts, self.rates)


def _running_sums(rows: Floats) -> Floats:
    return np.vstack([np.zeros_like(rows[0]), np.cumsum(rows, axis=0)])


def _is_constant(losses: Floats) -> bool:
    return all((losses[block] == losses[0]).all() for block in blocks(*losses.shape))
