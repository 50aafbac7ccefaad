"""The host's loop, which drives a tile of runs to the horizon."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any, Protocol

import jax
import numpy as np
from jax import Array, lax

from jaxbandit.backends.batches import Backend, Batch, Stages, batch_for
from jaxbandit.backends.stack import Stack
from jaxbandit.engine import loop
from jaxbandit.engine.faults import Explained
from jaxbandit.engine.match import Match, State
from jaxbandit.errors import SimulationError

# An accelerator plays this many rounds a call, or one refresh interval if that is longer.
FIXED_ROUNDS = 256
# Up to these footprints and operations a round is light, and is refreshed every so many rounds. With one
# refresh a pass, the lightest fit in one kernel, but the others would be split, with many copies.
LIGHT = {8: (64, 400), 4: (128, 600)}
# The host reports progress, and can be interrupted, after about this many numbers have been worked on.
STRETCH_WORK = 2**28


class Checkpoint(Protocol):
    """Keeps the next round and the arrays of a tile's state."""

    def load(self) -> tuple[int, list[np.ndarray]] | None: ...

    def is_due(self) -> bool: ...

    def save(self, round: int, leaves: list[np.ndarray]) -> None: ...


def stages_for(match: Match, platform: str) -> Stages:
    if platform == "cpu":
        return Stages(loop.start, loop.play, loop.finish)
    interval = int(match.learner.interval)
    light = next(
        (
            rounds
            for rounds, (footprint, operations) in LIGHT.items()
            if match.footprint <= footprint and match.learner.methods.operations <= operations
        ),
        0,
    )
    return Stages(loop.start, loop.play_fixed, loop.finish, (max(interval, FIXED_ROUNDS), interval, light))


def compiled(stack: Stack, runs: int, platform: str, backend: Backend = "auto") -> Batch:
    # More lanes take longer to compile, so they need enough runs, and runs that leave few of them empty.
    fitting = (n for n in (128, 64) if len(stack.trees) * runs >= 7 * n and -runs % n <= runs // 8)
    most_lanes = next(fitting, 32 if runs > 16 else 16)
    return batch_for(stages_for(stack.trees[0], platform), stack, platform, backend, most_lanes)


def play_tile(
    stack: Stack,
    runs: np.ndarray,
    platform: str,
    device: Any = None,
    backend: Backend = "auto",
    report: Callable[[int], None] = lambda _: None,
    checkpoint: Checkpoint | None = None,
) -> tuple[list[loop.Outcome], str]:
    """Play these runs of each match, and give their outcomes and the back end's name.

    After each stretch of rounds, `report` gets its length, and may raise `CancelledError` to stop the tile.
    """
    match, batch = stack.trees[0], compiled(stack, len(runs), platform, backend)
    horizon, unit = int(match.marks[match.last_mark]), int(match.learner.interval)
    unit = unit if platform == "cpu" else max(unit, FIXED_ROUNDS)
    work = STRETCH_WORK * (1 if platform == "cpu" else 64)
    stretch = unit * max(1, work // (unit * len(stack.trees) * len(runs) * match.footprint))
    state, played = batch.start(stack, runs, device), 0
    if checkpoint and (stored := checkpoint.load()):
        played, state = stored[0], batch.restored(state, stored[1])
        report(played)
    for start in range(played, horizon, stretch):
        stop = min(start + stretch, horizon)
        for first in range(start, stop, stretch if platform == "cpu" else unit):
            state = batch.step(stack, state, first, stop)
        jax.block_until_ready(state)
        try:
            report(stop - start)
        except CancelledError:
            if checkpoint:
                checkpoint.save(stop, batch.saved(state))
            raise
        if checkpoint and stop < horizon and checkpoint.is_due():
            checkpoint.save(stop, batch.saved(state))
    return batch.finish(stack, state), batch.name


def explain(
    match: Match, label: str, run: int, platform: str, device: Any, backend: Backend = "auto"
) -> SimulationError:
    """Play a failed run again, to say what went wrong."""
    stack = Stack.of(replace(match, explains=True))
    batch = batch_for(Stages(_first_fault), stack, platform, backend, most_lanes=1)
    (explained,) = jax.device_get(batch.finish(stack, batch.start(stack, np.array([run], np.uint32), device)))
    (kind, round, values), start = explained.fault, f"{label} gives no result: in run {run}"
    if not kind[0]:
        return SimulationError(
            f"{start}, a sum overflowed, or a fault arose that depends on how the device rounds"
        )
    message = explained.messages[kind[0] - 1].format(*values[:, 0])
    return SimulationError(f"{start}, round {round[0]:,} (counted from 0), {message}")


def _first_fault(match: Match, run: Array) -> Explained:
    messages: list[str] = []
    horizon = match.marks[match.last_mark]

    def between_refreshes(carry: tuple[State, Array]) -> tuple[State, Array]:
        state, first = carry
        end = first + jax.numpy.minimum(match.learner.interval, horizon - first)
        state = match.refreshed(state, first, messages)
        return lax.fori_loop(
            first, end, lambda round, state: match.turn(state, round, 0 * round, True, messages)[0], state
        ), end

    start = match.start(run, messages), jax.numpy.int32(0)
    state, _ = lax.while_loop(
        lambda carry: (carry[1] < horizon) & (carry[0].fault.kind == 0), between_refreshes, start
    )
    return Explained(state.fault, tuple(messages))
