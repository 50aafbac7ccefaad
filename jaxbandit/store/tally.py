"""One cell's runs so far: merged in float64 and in order, whatever order they arrive in."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.inputs.arrays import Floats
from jaxbandit.results.control import controlled
from jaxbandit.results.statistics import runs_needed
from jaxbandit.store.manifest import Sheet

# Running to a precision starts with this many runs, so that the first standard error can be trusted.
PILOT_RUNS = 1024
# Each later stage aims a little past what seems needed, and grows by at most this factor.
OVERSHOOT = 1.05
MAX_GROWTH = 16


class Piece(NamedTuple):
    """What is kept of one block of one cell's runs, in the model's units."""

    start: int  # the number of its first run
    device: str
    final: Floats  # (runs,) regret at the horizon
    # The summed excess, which `Comparator.hindsight_regret` turns into regret.
    mean: Floats  # (rounds,)
    squares: Floats  # (rounds,)
    paths: Floats  # (rounds, paths), for those of the runs whose paths are kept
    diagnostics: Mapping[str, Floats]  # each (runs,)
    extras: Mapping[str, Floats]  # each (..., runs): "expected", "controls" and "realised"
    counts: np.ndarray | None  # (rounds, actions), since the recorded round before
    backend: str = ""  # the first release did not record it

    @property
    def runs(self) -> range:
        return range(self.start, self.start + len(self.final))


class Outcome(NamedTuple):
    """The pieces of a cell joined together, in the model's units."""

    runs: np.ndarray  # the numbers of the runs that were played
    final: Floats
    controlled: Floats  # the same, less the noise that control variates explain
    realised: Floats
    diagnostics: dict[str, Floats]


class Tally:
    def __init__(self, sheet: Sheet, paths: int) -> None:
        self.sheet = sheet
        self.goal = min(sheet.runs, PILOT_RUNS) if sheet.target_se else sheet.runs
        self.count = self.next_run = 0
        self.mean, self.squares = np.zeros((2, len(sheet.hindsight)))
        self.paths = np.full((paths, len(sheet.hindsight)), np.nan)
        self.counts: Any = 0
        self.devices: set[str] = set()
        self.backends: set[str] = set()
        self._waiting: dict[int, Piece] = {}
        self._short: dict[int, Piece] = {}  # the last blocks of requests for fewer runs
        self._values: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)

    @property
    def wanted(self) -> list[range]:
        """The blocks that the present goal still lacks."""
        starts = range(self.next_run, self.goal, self.sheet.block)
        return [self.sheet.block_at(start) for start in starts if start not in self._waiting]

    @property
    def planned(self) -> int:
        """The runs in the blocks of the present goal."""
        return self.sheet.block_at((self.goal - 1) // self.sheet.block * self.sheet.block).stop

    @property
    def has_runs(self) -> bool:
        return bool(self.count or self._waiting or self._short)

    def add(self, piece: Piece) -> None:
        """Repeats are ignored. The last block of a request for fewer runs serves only a partial result."""
        block = self.sheet.block_at(piece.start)
        if len(self._short.get(piece.start, piece).runs) <= len(piece.runs) < len(block):
            self._short[piece.start] = piece
        if piece.start < self.next_run or piece.runs != block:
            return
        self._waiting.setdefault(piece.start, piece)
        self._catch_up()

    def raise_goal(self) -> bool:
        """Once the goal is met: ask for more runs if the precision calls for them, and the cap allows."""
        if self.sheet.target_se is None or self.count >= self.sheet.runs:
            return False
        count = self.count
        needed = count * (self.standard_error / self.sheet.target_se) ** 2
        needed = max(needed, runs_needed(self.outcome.controlled))
        if needed > count:
            self.goal = min(self.sheet.runs, math.ceil(min(OVERSHOOT * needed, MAX_GROWTH * count)))
        else:
            self.goal = max(self.goal, self.sheet.least_runs)
        self._catch_up()
        return self.goal > count

    def skip_gaps(self) -> None:
        """Merge all that has come, for a partial result. Nothing can be added afterwards."""
        self.goal = max(self.goal, self.sheet.least_runs)
        for start, piece in sorted((self._short | self._waiting).items()):
            if self.next_run <= start < self.goal:
                self._merge(piece)

    @property
    def standard_error(self) -> float:
        """Of mean regret at the horizon, in the user's units."""
        spread = self.outcome.controlled.std(ddof=1) if self.count > 1 else math.nan
        return self.sheet.scale * spread / math.sqrt(self.count or 1)

    @cached_property
    def outcome(self) -> Outcome:
        if not self.count:
            return Outcome(np.zeros(0, np.int32), np.zeros(0), np.zeros(0), np.zeros(0), {})
        joined = {key: np.concatenate(parts, axis=-1) for key, parts in self._values.items()}
        self._values.update({key: [values] for key, values in joined.items()})
        final = joined["piece", "final"].astype(np.float64)
        diagnostics = {
            key: joined[kind, key].astype(np.float64) for kind, key in joined if kind == "diagnostics"
        }
        adjusted = final
        if ("extras", "controls") in joined:
            expected, controls = (
                joined["extras", key].astype(np.float64) for key in ("expected", "controls")
            )
            adjusted = controlled(expected, controls.T)
        return Outcome(
            joined["piece", "runs"], final, adjusted, joined.get(("extras", "realised"), final), diagnostics
        )

    def _catch_up(self) -> None:
        # Stopping at the goal keeps the stages of a precision the same, whatever else is stored.
        while self.next_run < self.goal and self.next_run in self._waiting:
            self._merge(self._waiting.pop(self.next_run))

    def _merge(self, piece: Piece) -> None:
        vars(self).pop("outcome", None)
        runs, before = piece.runs, self.count
        self.count, self.next_run = before + len(runs), runs.stop
        # Chan's formula for pooling means and squared deviations.
        difference = piece.mean - self.mean
        self.mean += difference * (len(runs) / self.count)
        self.squares += piece.squares + difference**2 * (before * len(runs) / self.count)
        self.paths[runs.start : runs.start + piece.paths.shape[1]] = piece.paths.T
        self.devices.add(piece.device)
        self.backends.add(piece.backend)
        if piece.counts is not None:
            self.counts = self.counts + piece.counts.astype(np.int64)
        own: Any = {"runs": np.arange(runs.start, runs.stop, dtype=np.int32), "final": piece.final}
        for kind, values in ("piece", own), ("diagnostics", piece.diagnostics), ("extras", piece.extras):
            for key, value in values.items():
                self._values[kind, key].append(value)
