"""Which rounds are recorded, and what is kept of a block of runs. Nothing grows as runs x horizon."""

from typing import Any

import numpy as np

from jaxbandit.geometry.rows import Indices

MARKS = 320
MAX_PATHS = 64
MAX_HORIZONS = 128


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


def curves(records: Any, counts: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the summed squared deviations by mark and block, from (marks, blocks, runs) records.

    Only the first `counts[i]` runs of block i are not padding. The work stays on the records' device.
    """
    sizes = np.array([counts], np.float32)
    is_real = np.float32(np.arange(records.shape[2]) < sizes[..., None])
    # Measured from the first run, so that float32 sums keep a spread that is small beside the mean.
    deviations = records - records[..., :1]
    if not is_real.all():
        deviations = records.__array_namespace__().where(is_real > 0, deviations, 0)
    shift = deviations.sum(axis=2) / sizes
    deviations -= shift[..., None]
    deviations *= deviations
    return np.asarray(records[..., 0] + shift), np.asarray(
        (deviations if is_real.all() else deviations * is_real).sum(axis=2)
    )
