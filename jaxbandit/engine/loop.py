"""The loop over the rounds of one run, and what is left of the run at its end."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engine.faults import has_nan
from jaxbandit.engine.match import Match, State
from jaxbandit.kit.arrays import pick
from jaxbandit.kit.sums import CompensatedSum


class Progress(NamedTuple):
    """All that a run needs in order to go on."""

    records: Array  # the excess at each mark passed
    excess: CompensatedSum  # the mean loss so far, over that of the best action in hindsight
    state: State


class Outcome(NamedTuple):
    records: Any
    has_failed: Any
    diagnostics: Mapping[str, Any]
    recorded: Mapping[str, Any]  # what the recorders report, and the opponent's unscored totals


def start(match: Match, run: Array) -> Progress:
    return Progress(jnp.zeros(len(match.marks), jnp.float32), CompensatedSum.zeros(), match.start(run))


def play(match: Match, progress: Progress, first: Array, stop: Array) -> Progress:
    """Play from round `first` up to `stop`. One program serves every horizon and refresh interval."""
    Cursor = tuple[Progress, Array, Array]  # with the next round, and the next mark

    def between_refreshes(cursor: Cursor) -> Cursor:
        (records, excess, state), round, mark = cursor
        end = round + jnp.minimum(match.learner.interval, stop - round)

        def up_to_mark(cursor: Cursor) -> Cursor:
            (records, excess, state), round, mark = cursor

            def one_round(round: Array, carry: tuple[CompensatedSum, State]) -> tuple[CompensatedSum, State]:
                state, turn = match.turn(carry[1], round, mark)
                return carry[0].add(turn.response.excess), state

            pause = jnp.minimum(end, next_mark := pick(match.marks, mark))
            excess, state = lax.fori_loop(round, pause, one_round, (excess, state))
            records = lax.dynamic_update_index_in_dim(
                records, excess.value, mark, 0, allow_negative_indices=False
            )
            return Progress(records, excess, state), pause, mark + (pause == next_mark).astype(jnp.int32)

        refreshed = Progress(records, excess.settle(), match.refreshed(state, round))
        return lax.while_loop(lambda cursor: cursor[1] < end, up_to_mark, (refreshed, round, mark))

    cursor = progress, first, jnp.sum(match.marks <= first, dtype=jnp.int32)
    return lax.while_loop(lambda cursor: cursor[1] < stop, between_refreshes, cursor)[0]


def play_fixed(
    match: Match, progress: Progress, first: Array, stop: Array, rounds: int, interval: int, fused: int
) -> Progress:
    """Play `rounds` rounds from `first`, in loops of fixed length, with `fused` rounds in each pass.

    An accelerator runs these without waiting for the host. Any rounds from `stop` on repeat the last one,
    and leave the result as it was.
    """
    # With one refresh a pass, XLA splits the wider states over several kernels and many copies.
    length = min(interval, fused // 2) if fused > 1 else interval

    def one_round(state: State, timing: tuple[Array, Array, Array]) -> tuple[State, Array]:
        state, turn = match.turn(state, *timing)
        return state, turn.response.excess

    def between_refreshes(state: State, timings: tuple[Array, Array, Array]) -> tuple[State, Array]:
        return lax.scan(one_round, match.refreshed(state, timings[0][0]), timings, unroll=max(fused, 4))

    numbers = first + jnp.arange(rounds, dtype=jnp.int32).reshape(-1, length)
    marks = jnp.sum(match.marks[None, None] <= numbers[..., None], axis=-1, dtype=jnp.int32)
    timings = jnp.minimum(numbers, stop - 1), marks, numbers < stop
    state, excesses = lax.scan(between_refreshes, progress.state, timings, unroll=max(1, fused // length))
    if fused > 1:
        # Now nothing reads the loop's kept weights, and its kernel need not write them.
        state = match.refreshed(state, first + rounds)
    running, offsets = jnp.cumsum(excesses.ravel()), match.marks - 1 - first
    recorded = progress.excess.value + running[jnp.clip(offsets, 0, rounds - 1)]
    records = jnp.where((offsets >= 0) & (offsets < rounds), recorded, progress.records)
    return Progress(records, progress.excess.add(running[-1]).settle(), state)


def finish(match: Match, progress: Progress) -> Outcome:
    learner, state, recorded = match.learner, progress.state, dict[str, Any]()
    if (unscored := match.opponent.unscored(state.opponent)) is not None:
        recorded["unscored"] = unscored
    for recorder, own in zip(match.recorders, state.recorders, strict=True):
        recorded.update(recorder.report(own))
    is_finite = jnp.isfinite(pick(progress.records, match.last_mark))
    has_failed = (state.fault.kind != 0) | ~is_finite | has_nan((state.learner, state.opponent))
    return Outcome(
        progress.records, has_failed, learner.methods["diagnostics"](learner.whole(state.learner)), recorded
    )
