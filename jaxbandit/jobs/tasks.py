"""Cells of one shape form a group. A task plays one tile of a group, and gives a piece for each block."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import jax
import numpy as np

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.actions.base import Indices
from jaxbandit.actions.frame import loss_span
from jaxbandit.engine.loop import Match
from jaxbandit.engine.programs import play_tile
from jaxbandit.engine.records import TileRecord, as_marks
from jaxbandit.engine.stack import Stack, shape_of, varying_leaves
from jaxbandit.inputs.fields import Floats
from jaxbandit.jobs.cells import Cell
from jaxbandit.jobs.options import Recording
from jaxbandit.jobs.tiling import Tiling
from jaxbandit.numerics.random import stream_keys
from jaxbandit.store.tally import Piece
from jaxbandit.store.writing import Checkpoint


class Played(NamedTuple):
    pieces: list[list[Piece]]  # by match and block
    left_checkpoint: bool


@dataclass(frozen=True)
class Task:
    """All that a worker needs. It holds no plan and no problem, only their device halves."""

    stack: Stack
    actions: Sequence[ActionSet]  # one for each match that is not padding
    labels: Sequence[str]
    blocks: Sequence[range]
    tiling: Tiling
    rounds: Indices
    interval: int
    paths: int
    checkpoint: Checkpoint | None = None
    # A thread or a worker does not inherit this setting, under which users' code was traced.
    is_x64: bool = field(default_factory=lambda: jax.enable_x64.value)

    @property
    def work(self) -> int:
        """About how many numbers each round works on."""
        return len(self.actions) * sum(map(len, self.blocks)) * self.stack.footprint

    def play(self, device: Any, report: Callable[[int], None]) -> Played:
        """`report` hears of the work done."""
        with jax.enable_x64(self.is_x64):
            return self._play(device, report)

    def _play(self, device: Any, report: Callable[[int], None]) -> Played:
        stack, blocks = _placed(self.stack, device), _padded(self.blocks, self.tiling.blocks)
        checkpoint, work = self.checkpoint, self.work
        try:
            records = play_tile(
                stack, blocks, self.rounds, self.interval, lambda done: report(done * work), checkpoint
            )
        finally:
            if checkpoint:
                checkpoint.wait()
        for record, label in zip(records, self.labels, strict=False):
            for position, runs in enumerate(self.blocks):
                record.health.check(label, runs, position * self.tiling.block)
        pieces = [
            [
                self._piece(record, actions, position, device.device_kind)
                for position in range(len(self.blocks))
            ]
            for record, actions in zip(records, self.actions, strict=False)
        ]
        return Played(pieces, bool(checkpoint and checkpoint.used))

    def _piece(self, record: TileRecord, actions: ActionSet, position: int, device: str) -> Piece:
        runs, first, marks = self.blocks[position], position * self.tiling.block, len(self.rounds)
        place, shown = slice(first, first + len(runs)), min(len(runs), max(0, self.paths - runs.start))
        extras = {name: values[..., place] for name, values in record.recorded.items() if name != "counts"}
        final, paths = record.final[place], record.paths[:marks, first : first + shown]
        mean, squares = record.mean[:marks, position], record.squares[:marks, position]
        if "unscored" in extras:
            best = _lowest(actions, extras.pop("unscored"))
            final = final - best
            extras |= {"expected": extras["expected"] - best} if "expected" in extras else {}
            mean, squares, paths = (np.full_like(curve, np.nan) for curve in (mean, squares, paths))
        if "vectors" in extras:
            seen, vectors = (extras.pop(name).sum(axis=0, dtype=np.float64) for name in ("seen", "vectors"))
            extras["realised"] = seen - _lowest(actions, vectors)
        counts = record.recorded["counts"][:marks, :, position] if "counts" in record.recorded else None
        diagnostics = {name: values[place] for name, values in record.diagnostics.items()}
        return jax.tree.map(
            _own, Piece(runs.start, device, final, mean, squares, paths, diagnostics, extras, counts)
        )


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
    ) -> None:
        self.runs, self.tiling, self.rounds, self.paths = runs, tiling, rounds, paths
        marks = as_marks(rounds)
        self.matches = {
            cell: Match(
                cell.plan.player,
                cell.problem.opponent(cell.plan.frame),
                recording.recorders(cell, runs, tiling.block),
                stream_keys(seed, cell.problem.instance),
                marks,
                tiling.tile,
            )
            for cell in cells
        }
        self._varying = varying_leaves(list(self.matches.values()))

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
                    matches = _padded([self.matches[cell] for cell in cells], self.tiling.cells)
                    stacks[cells] = Stack.of(matches, self._varying)
                actions, interval = [cell.problem.actions for cell in cells], cells[0].plan.refresh_interval
                played = actions, [cell.label for cell in cells], together
                yield cells, Task(stacks[cells], *played, self.tiling, self.rounds, interval, self.paths)


def by_shape(cells: Iterable[Cell]) -> list[list[Cell]]:
    groups: dict[Hashable, list[Cell]] = defaultdict(list)
    for cell in cells:
        plan, problem = cell.plan, cell.problem
        shape = shape_of((plan.player, problem.opponent(plan.frame))), problem.actions.dimension
        groups[
            cell.name, problem.rounds, plan.refresh_interval, problem.game.noisy, problem.game.iid, shape
        ].append(cell)
    return list(groups.values())


def footprint_of(cell: Cell) -> int:
    return cell.plan.player.footprint + cell.problem.opponent(cell.plan.frame).footprint


def table_bytes(cells: Iterable[Cell]) -> int:
    """The size of the cells' own arrays on a device, such as their losses and points."""
    halves = [(cell.plan.player, cell.problem.opponent(cell.plan.frame)) for cell in cells]
    return sum({id(leaf): getattr(leaf, "nbytes", 4) for leaf in jax.tree.leaves(halves)}.values())


def _lowest(actions: ActionSet, totals: Floats) -> Floats:
    """The best action's loss for each of the (r, runs) totals."""
    losses = totals.T.astype(np.float64)
    return actions.lowest(losses if isinstance(actions, Arms) else losses @ loss_span(actions).dual)


def _own(leaf: Any) -> Any:
    """A slice would keep its whole tile's arrays alive."""
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


_copies: WeakKeyDictionary[Stack, dict[Any, Stack]] = WeakKeyDictionary()


def _placed(stack: Stack, device: Any) -> Stack:
    """Many tiles share a stack, whose tables should reach each device once."""
    copies = _copies.setdefault(stack, {})
    if device not in copies:
        copies[device] = jax.device_put(stack, device)
    return copies[device]


def _padded(items: Sequence[Any], size: int) -> list[Any]:
    return [*items, *[items[-1]] * (size - len(items))]


def _batched(items: Iterable[Any], size: int) -> Iterator[tuple[Any, ...]]:
    remaining = iter(items)
    return iter(lambda: tuple(itertools.islice(remaining, size)), ())
