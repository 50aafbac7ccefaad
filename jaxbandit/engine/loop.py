"""Play a stretch of rounds for one tile of runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.numerics.pytree import pytree, static
from jaxbandit.numerics.random import Key, Round
from jaxbandit.numerics.rows import Tile
from jaxbandit.numerics.sums import CompensatedSum
from jaxbandit.protocols import Opponent, Player


class States(NamedTuple):
    player: Any
    opponent: Any
    recorders: tuple[Any, ...]


class Turn(NamedTuple):
    """What happened in one round."""

    before: States
    action: Any
    memo: Any
    loss: Array
    excess: Array


class Recorder(ABC):
    """Keeps something besides regret, on request. It never changes the play."""

    @abstractmethod
    def init(self, match: "Match", opponent: Any, now: Round) -> Any:
        """The state before the first round, given the opponent's."""

    @abstractmethod
    def observe(self, state: Any, match: "Match", turn: Turn, now: Round) -> Any: ...

    def settle(self, state: Any, now: Round) -> Any:
        """Upkeep, whenever the player has its own."""
        return state

    @abstractmethod
    def report(self, state: Any) -> Mapping[str, Array]: ...


class Progress(NamedTuple):
    """All that a tile needs in order to go on."""

    state: States
    excess: CompensatedSum  # the mean loss so far, over that of the best action in hindsight
    records: Array  # (marks, runs): the excess at each mark passed


class Cursor(NamedTuple):
    progress: Progress
    round: Array  # the next round
    mark: Array  # the next mark


@pytree
class Match:
    """One policy against one adversary, on tiles of one width. `runs` are always the runs' numbers."""

    player: Player
    opponent: Opponent
    recorders: tuple[Recorder, ...]
    keys: tuple[Key, ...]
    marks: Any  # the increasing numbers of rounds after which to record
    tile: Tile = static()

    @property
    def footprint(self) -> int:
        return self.player.footprint + self.opponent.footprint

    def start(self, runs: Array) -> Progress:
        zeros = jnp.zeros(self.tile.width, jnp.float32)
        now = self.round(runs, jnp.int32(0))
        opponent = self.opponent.init(self.tile, now)
        recorded = tuple(recorder.init(self, opponent, now) for recorder in self.recorders)
        state = States(self.player.init(self.tile, now), opponent, recorded)
        records = jnp.zeros((len(self.marks), self.tile.width), jnp.float32)
        return Progress(state, CompensatedSum.starting_at(zeros), records)

    def play_until(
        self, progress: Progress, runs: Array, start: Array, stop: Array, interval: Array
    ) -> Progress:
        """Play from round `start` up to `stop`, in loops of traced length.

        These cost a CPU nothing, and let one compiled program serve every horizon and refresh interval.
        """
        # Cheap rounds gain a tenth from sharing their passes over the state. It doubles the compilation.
        unroll = 4 if self.player.fusable_rounds >= 8 and self.tile.width >= 512 else 1

        def step(index: Array, carry: tuple[Any, CompensatedSum]) -> tuple[Any, CompensatedSum]:
            state, excess = self._step(carry[0], runs, index)
            return state, carry[1].add(excess)

        def block(cursor: Cursor) -> Cursor:
            end = cursor.round + jnp.minimum(interval, stop - cursor.round)

            def up_to_mark(cursor: Cursor) -> Cursor:
                (state, excess, records), index, mark = cursor
                pause = jnp.minimum(end, self.marks[mark])
                state, excess = _loop(index, pause, step, (state, excess), unroll)
                records = lax.dynamic_update_index_in_dim(records, excess.value, mark, 0)
                passed = (pause == self.marks[mark]).astype(jnp.int32)
                return Cursor(Progress(state, excess, records), pause, mark + passed)

            state, excess, records = cursor.progress
            state = self.refresh(state, self.round(runs, cursor.round))
            cursor = cursor._replace(progress=Progress(state, excess.settle(), records))
            return lax.while_loop(lambda cursor: cursor.round < end, up_to_mark, cursor)

        cursor = Cursor(progress, start, jnp.sum(self.marks <= start, dtype=jnp.int32))
        return lax.while_loop(lambda cursor: cursor.round < stop, block, cursor).progress

    def play_fixed(
        self, progress: Progress, runs: Array, start: Array, stop: Array, rounds: int, interval: int
    ) -> Progress:
        """Play `rounds` rounds from `start`, in loops of fixed length.

        An accelerator runs these without waiting for the host. Any rounds from `stop` on repeat the last one
        with a loss of zero, so they teach the player nothing and leave its diagnostics as they were.
        """
        fused = self.player.fusable_rounds
        # With one refresh a kernel, XLA splits the wider states over several kernels and many copies.
        length = min(interval, fused // 2) if fused > 1 else interval

        def step(state: Any, timing: tuple[Array, Array]) -> tuple[Any, Array]:
            return self._step(state, runs, *timing)

        def block(state: Any, timings: tuple[Array, Array]) -> tuple[Any, Array]:
            state = self.refresh(state, self.round(runs, timings[0][0]))
            return lax.scan(step, state, timings, unroll=max(fused, 4))

        indices = start + jnp.arange(rounds, dtype=jnp.int32).reshape(-1, length)
        # The barrier keeps this arithmetic out of the loop, where it would be a kernel of its own.
        timings = lax.optimization_barrier((jnp.minimum(indices, stop - 1), jnp.float32(indices < stop)))
        state, excesses = lax.scan(block, progress.state, timings, unroll=max(1, fused // length))
        if fused > 1:
            # Now nothing reads the loop's cached values, and its kernel need not write them.
            state = self.refresh(state, self.round(runs, start + rounds))
        running = jnp.cumsum(excesses.reshape(rounds, -1), axis=0)
        offsets = self.marks - 1 - start
        reached = (offsets >= 0) & (offsets < rounds)
        recorded = progress.excess.value[None] + running[jnp.clip(offsets, 0, rounds - 1)]
        records = jnp.where(reached[:, None], recorded, progress.records)
        return Progress(state, progress.excess.add(running[-1]).settle(), records)

    def refresh(self, state: States, now: Round) -> States:
        recorded = tuple(recorder.settle(own, now) for recorder, own in self._recording(state))
        return States(self.player.refresh(state.player, now), self.opponent.refresh(state.opponent), recorded)

    def turn(self, state: States, now: Round) -> tuple[States, Turn]:
        action, memo = self.player.act(state.player, now)
        opponent, loss, excess = self.opponent.respond(state.opponent, action, now)
        opponent = jax.tree.map(lambda new, old: jnp.where(now.live > 0, new, old), opponent, state.opponent)
        turn = Turn(state, action, memo, loss, excess)
        recorded = tuple(recorder.observe(own, self, turn, now) for recorder, own in self._recording(state))
        return States(self.player.update(state.player, memo, loss * now.live, now), opponent, recorded), turn

    def round(self, runs: Array, index: Array, live: Any = 1.0) -> Round:
        return Round(self.tile, self.keys, runs, index, live)

    def _step(self, state: States, runs: Array, index: Array, live: Any = 1.0) -> tuple[States, Array]:
        state, turn = self.turn(state, self.round(runs, index, live))
        return state, turn.excess

    def _recording(self, state: States) -> Iterator[tuple[Recorder, Any]]:
        return zip(self.recorders, state.recorders, strict=True)


def _loop(start: Array, stop: Array, step: Callable[[Array, Any], Any], carry: Any, unroll: int) -> Any:
    """`lax.fori_loop`, which itself unrolls only between static bounds."""

    def several(number: Array, carry: Any) -> Any:
        first = start + number * unroll
        return lax.fori_loop(
            np.int32(0),
            np.int32(unroll),
            lambda offset, carry: step(first + offset, carry),
            carry,
            unroll=True,
        )

    if unroll == 1:
        return lax.fori_loop(start, stop, step, carry)
    count = (stop - start) // unroll
    return lax.fori_loop(
        start + count * unroll, stop, step, lax.fori_loop(jnp.int32(0), count, several, carry)
    )
