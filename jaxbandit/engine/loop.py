"""The loop over the rounds of one run, and what is left of the run at its end."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engine.faults import has_nan
from jaxbandit.engine.match import Match, State
from jaxbandit.kit.arrays import pick
from jaxbandit.kit.sums import CompensatedSum

# Each pass of an accelerator's loop launches two kernels, to count and to record. So a pass plays several
# rounds, and more of them if they are light.
UNROLLED_ROUNDS, LIGHT_ROUNDS = 4, 8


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
    match: Match, progress: Progress, first: Array, stop: Array, rounds: int, interval: int, light: int
) -> Progress:
    """Play `rounds` rounds from `first`, in loops of fixed length.

    An accelerator runs these without waiting for the host. Any rounds from `stop` on repeat the last one,
    and leave the result as it was. A light policy is refreshed every `light` rounds; for others it is 0.
    """
    unrolled = min(interval, light or UNROLLED_ROUNDS)
    # A light policy is refreshed in every pass, which then need not read or write its kept weights.
    interval, in_pass = (unrolled, LIGHT_ROUNDS // unrolled) if light else (interval, 1)

    def one_round(state: State, timing: tuple[Array, Array]) -> tuple[State, Array]:
        number, mark = timing
        state, turn = match.turn(state, jnp.minimum(number, stop - 1), mark, number < stop)
        return state, turn.response.excess

    def between_refreshes(state: State, timings: tuple[Array, Array]) -> tuple[State, Array]:
        state = match.refreshed(state, jnp.minimum(timings[0][0, 0], stop - 1))
        return lax.scan(_unrolled(one_round), state, timings)

    shape = -1, in_pass, interval // unrolled, unrolled
    numbers = first + jnp.arange(rounds, dtype=jnp.int32)
    marks = jnp.sum(match.marks[None] <= numbers[:, None], axis=1, dtype=jnp.int32)
    timings = numbers.reshape(shape), marks.reshape(shape)
    state, excesses = lax.scan(_unrolled(between_refreshes), progress.state, timings)
    if light:
        state = match.refreshed(state, first + rounds)
    running, offsets = jnp.cumsum(excesses.ravel()), match.marks - 1 - first
    recorded = progress.excess.value + running[jnp.clip(offsets, 0, rounds - 1)]
    records = jnp.where((offsets >= 0) & (offsets < rounds), recorded, progress.records)
    return Progress(records, progress.excess.add(running[-1]).settle(), state)


def _unrolled(step: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(lax.scan, step, unroll=True)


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
