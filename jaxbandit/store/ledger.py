"""Where a job stands: each cell's tally, and whether it wants more runs, a review or nothing."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.errors import SimulationError, TuningWarning
from jaxbandit.store.behaviour import Behaviour, alike
from jaxbandit.store.manifest import Manifest, Shard
from jaxbandit.store.tally import Piece, Tally


class Verdict(NamedTuple):
    """What a plan's review said of a cell's runs. It is stored, so that gathering needs no policy."""

    finer: dict[str, Any] | None  # the fields of `Sheet` for a plan to play instead
    error: str | None
    warnings: list[str]


class Ledger:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.tallies = [Tally(sheet, manifest.paths) for sheet in manifest.sheets]
        self.verdicts: dict[str, Verdict] = {}
        self.unfinished = list(range(len(self.tallies)))
        self.failure: str | None = None  # why the job cannot finish
        self._by_key = {tally.sheet.key: tally for tally in self.tallies}
        self._early: dict[str, list[Piece]] = defaultdict(list)  # of finer plans that are not yet due

    @property
    def is_finished(self) -> bool:
        return not self.unfinished

    @property
    def finished_policies(self) -> set[str]:
        return self.manifest.cells.keys() - {self.tallies[cell].sheet.name for cell in self.unfinished}

    def raise_failure(self) -> None:
        if self.failure:
            raise SimulationError(self.failure)

    def unlike(self, behaviours: Mapping[str, Behaviour | None]) -> set[str]:
        """The names of those cells whose code does something else in this job."""
        own = self.manifest.behaviours
        return {cell for cell, behaviour in behaviours.items() if not alike(behaviour, own.get(cell))}

    def add(self, key: str, piece: Piece) -> None:
        if key not in self._by_key:
            self._early[key].append(piece)
        elif (failed := np.flatnonzero(~np.isfinite(piece.final))).size:
            self._fail(self._by_key[key], f"run {piece.runs[failed[0]]} has no finite regret")
        else:
            self._by_key[key].add(piece)

    def wanted(self, shard: Shard) -> dict[int, list[range]]:
        """The blocks that a shard can play now, by the numbers of their cells."""
        wanted = {}
        for cell in self.unfinished:
            tally = self.tallies[cell]
            if own := [b for b in tally.wanted if tally.sheet.owner(b, shard.total) == shard.number]:
                wanted[cell] = own
        return wanted

    def settle(self, review: Callable[[int, str], Verdict] | None = None) -> None:
        """Move each cell on as far as its runs allow. Without `review`, only stored verdicts count."""
        self.unfinished = [cell for cell in self.unfinished if not self._settle(cell, review)]

    def _settle(self, cell: int, review: Callable[[int, str], Verdict] | None) -> bool:
        while (tally := self.tallies[cell]).next_run >= tally.goal:
            if tally.raise_goal():
                continue
            if tally.sheet.has_review:
                key = f"{tally.sheet.key}-{tally.count}"
                if (verdict := review(cell, key) if review else self.verdicts.get(key)) is None:
                    return False
                for message in verdict.warnings:
                    warnings.warn(f"{tally.sheet.label}: {message}", TuningWarning, stacklevel=2)
                if verdict.error:
                    self._fail(tally, verdict.error)
                    self._start_again(
                        cell, Tally(tally.sheet, self.manifest.paths)
                    )  # to show none of its runs
                    return False
                if verdict.finer:
                    self._start_again(cell, Tally(tally.sheet.refined(verdict.finer), self.manifest.paths))
                    continue
            _warn_if_imprecise(tally)
            return True
        return False

    def _fail(self, tally: Tally, reason: str) -> None:
        self.failure = self.failure or f"{tally.sheet.label} gives no result: {reason}"

    def _start_again(self, cell: int, tally: Tally) -> None:
        del self._by_key[self.tallies[cell].sheet.key]
        self.tallies[cell] = self._by_key[tally.sheet.key] = tally
        for piece in self._early.pop(tally.sheet.key, ()):
            self.add(tally.sheet.key, piece)


def _warn_if_imprecise(tally: Tally) -> None:
    if (target := tally.sheet.target_se) and tally.count > 1 and (se := tally.standard_error) > target:
        warnings.warn(
            f"{tally.sheet.label} stopped at max_runs with a standard error of {se:.2g}; about "
            f"{tally.count * (se / target) ** 2:,.0f} runs would reach {target:g}",
            TuningWarning,
            stacklevel=2,
        )
