"""Cells of one shape form a group. A task plays one tile of a group, and gives a piece for each block."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.actions.frame import loss_span
from jaxbandit.backends.batches import Backend
from jaxbandit.backends.stack import Stack, shape_of, varying_leaves
from jaxbandit.engine.loop import Outcome
from jaxbandit.engine.match import Match, streams
from jaxbandit.engine.records import as_marks, curves
from jaxbandit.engine.tiles import explain, play_tile
from jaxbandit.geometry.rows import Indices
from jaxbandit.inputs.fields import Floats
from jaxbandit.jobs.cells import Cell
from jaxbandit.jobs.options import Recording
from jaxbandit.jobs.tiling import Tiling
from jaxbandit.store.tally import Piece
from jaxbandit.store.writing import Checkpoint


class Played(NamedTuple):
    pieces: list[list[Piece]]  # by match and block
    left_checkpoint: bool


@dataclass(frozen=True)
class Task:
    """All that a worker needs. It holds no policy and no adversary, only what they were traced to."""

    stack: Stack
    actions: Sequence[ActionSet]  # one for each match that is not padding
    labels: Sequence[str]
    blocks: Sequence[range]
    tiling: Tiling
    rounds: Indices
    paths: int
    backend: Backend
    checkpoint: Checkpoint | None = None
    # A thread or a worker does not inherit this setting, under which users' code was traced.
    is_x64: bool = field(default_factory=lambda: jax.enable_x64.value)

    @property
    def work(self) -> int:
        """About how many numbers each round works on."""
        return len(self.actions) * sum(map(len, self.blocks)) * self.stack.trees[0].footprint

    def play(self, device: Any, report: Callable[[int], None]) -> Played:
        """`report` hears of the work done."""
        with jax.enable_x64(self.is_x64):
            return self._play(device, report)

    def _play(self, device: Any, report: Callable[[int], None]) -> Played:
        tiling, checkpoint, work = self.tiling, self.checkpoint, self.work
        # A short block is padded with the runs that follow it.
        firsts = np.array([block.start for block in _padded(self.blocks, tiling.blocks)], np.uint32)
        runs = (firsts[:, None] + np.arange(tiling.block, dtype=np.uint32)).ravel()
        try:
            where = tiling.platform, device, self.backend
            outcomes, backend = play_tile(
                self.stack, runs, *where, lambda done: report(done * work), checkpoint
            )
        finally:
            if checkpoint:
                checkpoint.wait()
        is_real = (np.arange(tiling.block) < np.array([len(block) for block in self.blocks])[:, None]).ravel()
        for match, outcome, label in zip(self.stack.trees, outcomes, self.labels, strict=False):
            if (failed := np.flatnonzero(np.asarray(outcome.has_failed)[: len(is_real)] & is_real)).size:
                raise explain(match, label, runs[failed[0]], *where)
        pieces = [
            list(self._pieces(outcome, actions, device.device_kind, backend))
            for outcome, actions in zip(outcomes, self.actions, strict=False)
        ]
        return Played(pieces, bool(checkpoint and checkpoint.used))

    def _pieces(self, outcome: Outcome, actions: ActionSet, device: str, backend: str) -> Iterator[Piece]:
        marks, size, count = len(self.rounds), self.tiling.block, len(self.blocks)
        records = outcome.records[:marks, : count * size]
        means, squares = curves(records.reshape(marks, count, size), list(map(len, self.blocks)))
        finals, paths, diagnostics, recorded = jax.device_get(
            (records[-1], records[:, : self.paths], *outcome[2:])
        )
        for position, runs in enumerate(self.blocks):
            place, shown = (
                slice(position * size, position * size + len(runs)),
                min(len(runs), max(0, self.paths - runs.start)),
            )
            extras = {name: values[..., place] for name, values in recorded.items()}
            final, curve = (
                finals[place],
                (means[:, position], squares[:, position], paths[:, place][:, :shown]),
            )
            if "unscored" in extras:
                best = _lowest(actions, extras.pop("unscored"))
                final = final - best
                extras |= {"expected": extras["expected"] - best} if "expected" in extras else {}
                curve = tuple(np.full_like(each, np.nan) for each in curve)  # type: ignore[assignment]
            if "vectors" in extras:
                seen, vectors = (
                    extras.pop(name).sum(axis=0, dtype=np.float64) for name in ("seen", "vectors")
                )
                extras["realised"] = seen - _lowest(actions, vectors)
            counts = (
                _by_first_of_equals(actions, extras.pop("counts")[:marks]) if "counts" in extras else None
            )
            own = {name: values[place] for name, values in diagnostics.items()}
            yield jax.tree.map(_own, Piece(runs.start, device, final, *curve, own, extras, counts, backend))


class Group:
    """Cells of one policy that share a compiled program, and can share a tile."""

    def __init__(
        self,
        cells: Sequence[Cell],
        runs: int,
        tiling: Tiling,
        rounds: Indices,
        seed: int,
        recording: Recording,
        paths: int,
        backend: Backend = "auto",
    ) -> None:
        self.runs, self.tiling, self.rounds, self.paths = runs, tiling, rounds, paths
        self.backend, marks = backend, (as_marks(rounds), np.int32(len(rounds) - 1))
        self.matches = {
            cell: Match(
                cell.learner,
                cell.problem.opponent,
                recording.recorders(cell),
                streams(seed, cell.problem.instance),
                *marks,
            )
            for cell in cells
        }

    @functools.cached_property
    def _varying(self) -> tuple[bool, ...]:
        return varying_leaves(list(self.matches.values()))

    def tasks(self, wanted: Mapping[Cell, Sequence[range]]) -> Iterator[tuple[Sequence[Cell], Task]]:
        """Tiles that play the wanted blocks of each cell, in increasing order, and the cells in each."""
        wanting: dict[tuple[range, ...], list[Cell]] = defaultdict(list)
        for cell, blocks in wanted.items():
            for together in _batched(blocks, self.tiling.blocks):
                wanting[together].append(cell)
        stacks: dict[tuple[Cell, ...], Stack] = {}
        for together, members in wanting.items():
            for cells in _batched(members, self.tiling.cells):
                if cells not in stacks:
                    matches = [self.matches[cell] for cell in cells]
                    stacks[cells] = Stack(_padded(matches, self.tiling.cells), self._varying)
                played = [cell.problem.actions for cell in cells], [cell.label for cell in cells], together
                yield cells, Task(stacks[cells], *played, self.tiling, self.rounds, self.paths, self.backend)


def by_shape(cells: Iterable[Cell]) -> list[list[Cell]]:
    groups: dict[Hashable, list[Cell]] = defaultdict(list)
    for cell in cells:
        learner, problem = cell.learner, cell.problem
        shape = shape_of((learner, problem.opponent)), problem.actions.dimension
        groups[cell.name, problem.rounds, int(learner.interval), problem.game.iid, shape].append(cell)
    return list(groups.values())


def footprint_of(cell: Cell, recording: Recording) -> int:
    return Match(cell.learner, cell.problem.opponent, recording.recorders(cell), None, None, None).footprint


def table_bytes(cells: Iterable[Cell]) -> int:
    """The size of the cells' own arrays on a device, such as their losses and points."""
    leaves = jax.tree.leaves([(cell.learner, cell.problem.opponent) for cell in cells])
    return sum({id(leaf): leaf.nbytes for leaf in leaves}.values())


def first_of_equals(actions: ActionSet) -> Indices:
    """For each action, the number of the first that is equal to it."""
    if isinstance(actions, Arms):
        return np.arange(actions.k)
    _, firsts, kinds = np.unique(actions.vertices, axis=0, return_index=True, return_inverse=True)
    return firsts[kinds.ravel()]


def _by_first_of_equals(actions: ActionSet, counts: np.ndarray) -> np.ndarray:
    """(marks, actions) from (marks, actions, runs)."""
    merged = np.zeros(counts.shape[:2], np.uint32)
    np.add.at(merged.T, first_of_equals(actions), counts.sum(axis=2, dtype=np.uint32).T)
    return merged


def _lowest(actions: ActionSet, totals: Floats) -> Floats:
    """The best action's loss for each of the (r, runs) totals."""
    losses = totals.T.astype(np.float64)
    return actions.lowest(losses if isinstance(actions, Arms) else losses @ loss_span(actions).dual)


def _own(leaf: Any) -> Any:
    """A slice would keep its whole tile's arrays alive."""
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def _padded(items: Sequence[Any], size: int) -> list[Any]:
    return [*items, *[items[-1]] * (size - len(items))]


def _batched(items: Iterable[Any], size: int) -> Iterator[tuple[Any, ...]]:
    remaining = iter(items)
    return iter(lambda: tuple(itertools.islice(remaining, size)), ())
