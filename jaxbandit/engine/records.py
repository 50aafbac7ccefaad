"""Which rounds are recorded, and what is kept of a tile. Nothing grows as runs x horizon."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions.base import Indices
from jaxbandit.engine.health import Health
from jaxbandit.engine.loop import Match, Progress

MARKS = 320
MAX_PATHS = 64
MAX_HORIZONS = 128


class TileRecord(NamedTuple):
    """The excess over the comparator for one tile, whose runs lie in blocks of equal size."""

    final: Any  # (runs,) at the horizon
    mean: Any  # (marks, blocks)
    squares: Any  # (marks, blocks) summed squared deviations from the mean
    paths: Any  # (marks, at most MAX_PATHS)
    diagnostics: Mapping[str, Any]  # each (runs,)
    recorded: Mapping[str, Any]  # what the recorders report, and the opponent's unscored totals
    health: Health


def recorded_rounds(*horizons: int) -> Indices:
    """At most `MARKS` rounds, the horizons among them, dense enough for a linear axis and a log axis."""
    longest, room = max(horizons), MARKS + 1 - len(set(horizons))
    if longest <= MARKS:
        return np.arange(1, longest + 1)
    steps = 200 if len(set(horizons)) == 1 else 100  # short horizons need more of the geometric ones
    even, geometric = np.linspace(0, longest, steps + 1)[1:], np.geomspace(1, longest, room - steps)
    return np.unique(np.rint(np.concatenate([even, geometric, horizons])).astype(np.intp))


def as_marks(rounds: Indices) -> np.ndarray:
    """The rounds, padded to one length with marks that are never reached, so that shapes never change."""
    return np.pad(rounds, (0, MARKS - len(rounds)), constant_values=2**31 - 1).astype(np.int32)


def summarise(match: Match, progress: Progress, last_mark: Array, counts: Array) -> TileRecord:
    """Reduce a finished tile on its device. Only the first `counts[i]` runs of block i are not padding."""
    state = progress.state
    records = progress.records.reshape(MARKS, len(counts), -1)
    real = (jnp.arange(records.shape[2], dtype=jnp.int32)[None] < counts[:, None])[None]
    # Measured from the first run, so that float32 sums keep a spread that is small beside the mean.
    deviations = jnp.where(real, records - records[..., :1], 0.0)
    shift = deviations.sum(axis=2) / counts[None].astype(jnp.float32)
    squares = jnp.where(real, (deviations - shift[..., None]) ** 2, 0.0).sum(axis=2)
    final = progress.records[last_mark]
    recorded = {}
    if (unscored := match.opponent.unscored(state.opponent)) is not None:
        recorded["unscored"] = unscored
    for recorder, own in zip(match.recorders, state.recorders, strict=True):
        recorded.update(recorder.report(own))
    paths, diagnostics = progress.records[:, :MAX_PATHS], match.player.diagnostics(state.player)
    health = Health.of(match, state, progress.records, match.marks, last_mark)
    return TileRecord(final, records[..., 0] + shift, squares, paths, diagnostics, recorded, health)
