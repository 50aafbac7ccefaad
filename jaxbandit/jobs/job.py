"""An experiment cut into blocks for some hardware: its manifest, its tasks and its reviews."""

import json
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jaxbandit.actions.frame import loss_frame
from jaxbandit.engine.learner import tune
from jaxbandit.errors import InputError, SimulationError, TuningWarning
from jaxbandit.jobs import provenance
from jaxbandit.jobs.cells import Cell
from jaxbandit.jobs.digests import Digests
from jaxbandit.jobs.tasks import Group, Task, by_shape, footprint_of, table_bytes
from jaxbandit.jobs.tiling import Tiling, accelerator_tiling, choose_tiling, run_bytes, size_text
from jaxbandit.jobs.workers import Hardware
from jaxbandit.store.behaviour import Behaviour
from jaxbandit.store.ledger import Ledger, Verdict
from jaxbandit.store.manifest import RULES_REVISION, Manifest, Sheet, fingerprint

if TYPE_CHECKING:
    from jaxbandit.study.experiment import Experiment

Wanted = Mapping[int, Sequence[range]]  # blocks, by the numbers of their cells


class Job:
    def __init__(
        self, experiment: "Experiment", hardware: Hardware, shards: int, earlier: Sequence[Manifest] | None
    ) -> None:
        """`earlier` are the manifests of the job's folder, whose tilings it obeys; None without a folder."""
        self.experiment, self.hardware, self.shards = experiment, hardware, shards
        self.cells: list[Cell] = []
        self.groups: list[Group] = []  # of each cell
        self._earlier, self._is_stored = earlier or (), earlier is not None
        self._spec = {"runs": provenance.describe(experiment.runs), **experiment.description}
        self._kept_widths: list[tuple[Cell, int, int]] = []  # the folder's tiles, and a new folder's
        self._hindsight: dict[Any, Any] = {}
        self._digests = Digests(hardware.environment)
        self._has_code: dict[int, bool] = {}  # by the `id` of an action set or adversary
        self._rest_has_code = provenance.has_code({**self._spec, "policies": None})
        self._policies_with_code = {
            policy["name"]
            for policy in self._spec["policies"]
            if provenance.has_code([policy, self._spec.get("sweep")])
        }
        self.ledger = Ledger(self._manifest())

    def tasks(self, wanted: Wanted) -> Iterator[tuple[list[int], Task]]:
        """The tiles that play these blocks, each with the numbers of its cells."""
        numbers = {self.cells[number]: number for number in wanted}
        grouped: dict[Group, dict[Cell, Sequence[range]]] = defaultdict(dict)
        for number, blocks in wanted.items():
            grouped[self.groups[number]][self.cells[number]] = blocks
        for group, blocks_of in grouped.items():
            yield from (([numbers[cell] for cell in cells], task) for cells, task in group.tasks(blocks_of))

    def checkpoint_name(self, numbers: list[int], task: Task) -> str:
        """A tile's state fits only the very arrays that it was played with. Another CPU may choose others."""
        sheets = [self.ledger.tallies[number].sheet for number in numbers]
        arrays = [self._digests.digest(_halves(self.cells[number])) for number in numbers]
        blocks = [(block.start, block.stop) for block in task.blocks]
        tile = fingerprint(
            [
                [sheet.key for sheet in sheets],
                arrays,
                blocks,
                task.tiling,
                task.backend,
                provenance.versions(),
            ]
        )
        return f"{sheets[0].cell}-{task.blocks[0].start}-{tile[:32]}.bin"

    def warn_if_narrow(self) -> None:
        for cell, kept, best in self._kept_widths:
            if kept < 256 and 4 * kept <= best:
                warnings.warn(
                    f"{cell.label} keeps the folder's tiles of {kept} runs, where a new folder would have "
                    f"{best:,}. On a CPU that can be several times slower",
                    TuningWarning,
                    stacklevel=2,
                )

    def work(self, wanted: Wanted) -> int:
        cells = ((self.cells[number], sum(map(len, blocks))) for number, blocks in wanted.items())
        return sum(
            runs * cell.problem.rounds * footprint_of(cell, self.experiment.recording) for cell, runs in cells
        )

    def review(self, number: int) -> Verdict:
        """Ask a cell's policy whether its runs are sound, and make ready the finer tuning if there is one."""
        cell, tally = self.cells[number], self.ledger.tallies[number]
        assert cell.tuned.review
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                finer = cell.tuned.review(cell.tuned, tally.outcome.final, tally.outcome.diagnostics)
            except SimulationError as error:
                return Verdict(None, str(error), [])
        if finer:
            learner, _ = tune(cell.policy, cell.problem.actions, cell.problem.rounds, finer)
            self.cells[number] = cell = replace(
                cell, learner=learner, tuned=finer, refinements=cell.refinements + 1
            )
            self.groups[number] = self._group([cell], tally.sheet.block, 1, None)
        return Verdict(
            self._of_tuning(cell) if finer else None, None, [str(warning.message) for warning in caught or ()]
        )

    def _manifest(self) -> Manifest:
        experiment, grid, environment = self.experiment, self.experiment.grid, self.hardware.environment
        names, sheets, turn = self._names(), list[Sheet](), 0
        before = {sheet.cell: sheet for old in self._earlier[::-1] for sheet in old.sheets}
        request = json.dumps(self._spec), self.shards, environment
        same = (
            old for old in self._earlier if (json.dumps(old.spec), old.shards, old.environment) == request
        )
        tiles = {key: tile for old in same for key, tile in old.tiles.items()}
        for cells in by_shape(grid.distinct_cells):
            first, runs = cells[0], experiment.runs_of(cells[0])
            block, _, batch, _ = choose_tiling(
                len(cells), runs, first.problem.rounds, footprint_of(first, experiment.recording)
            )
            if old := before.get(names[first]):
                self._kept_widths.append((first, old.block * old.batch, block * batch))
                block, batch = old.block, old.batch
            keys = [f"{names[cell]}-{block}x{batch}" for cell in cells]
            group = self._group(cells, block, batch, tiles.get(keys[0]))
            tiles[keys[0]] = [group.tiling.blocks, group.tiling.cells]
            # The CPU's tiles are dealt out one by one. A precision may need only each cell's first.
            stride = 1 if experiment.target_se else math.ceil(runs / block)
            for position, (key, cell) in enumerate(zip(keys, cells, strict=True)):
                sheets.append(self._sheet(key, cell, block, batch, turn + position // batch * stride))
            turn += math.ceil(len(cells) / batch) * stride
            self.cells += cells
            self.groups += [group] * len(cells)
        numbers = {cell: number for number, cell in enumerate(self.cells)}
        versions = [part for old in self._earlier for part in old.versions.split("; ")]
        return Manifest(
            spec=self._spec,
            fingerprint=experiment.fingerprint,
            shards=self.shards,
            versions="; ".join(dict.fromkeys([*versions, provenance.versions()])),
            environment=environment,
            tiles=tiles,
            rounds=grid.rounds,
            paths=experiment.paths,
            axes={axis.name: list(axis.labels) for axis in grid.axes},
            sheets=sheets,
            cells={name: [numbers[cell] for cell in row.values()] for name, row in grid.cells.items()},
            defaults={name: list(map(dict, grid.defaults(name).values())) for name in grid.policies},
            uniform=[
                numbers[known] if isinstance(known, Cell) else grid.problems[point].game.scale * known
                for point, known in grid.uniform.items()
            ],
            rules=RULES_REVISION,
        )

    def _names(self) -> dict[Cell, str]:
        """A digest of each cell that stays the same when runs or policies are added, or policies renamed."""
        shared = fingerprint([RULES_REVISION, {**self.experiment.description, "policies": None}])
        rows: dict[str | None, Any] = {None: None}
        repeats = Counter[str]()
        for policy in self._spec["policies"]:
            repeats[digest := fingerprint({**policy, "name": None})] += 1
            rows[policy["name"]] = digest, repeats[digest]
        cells = self.experiment.grid.distinct_cells
        return {cell: fingerprint([shared, rows[cell.name], cell.point])[:24] for cell in cells}

    def _group(self, cells: list[Cell], block: int, batch: int, tile: list[int] | None) -> Group:
        platform, footprint, tables = (
            self.hardware.platform,
            footprint_of(cells[0], self.experiment.recording),
            table_bytes(cells),
        )
        if (least := tables + block * run_bytes(footprint, platform)) > self.hardware.memory:
            raise InputError(
                f"{cells[0].label} needs about {size_text(least)} for its arrays and one block of "
                f"{block:,} runs, and the device has {size_text(self.hardware.memory)}"
            )
        if platform == "cpu":
            tiling = Tiling(block, 1, batch, platform)
        elif tile:
            tiling = Tiling(block, tile[0], tile[1], platform)
        else:
            runs, parts = self.experiment.runs_of(cells[0]), self.shards * self.hardware.slots
            memory = self.hardware.memory - tables
            tiling = accelerator_tiling(block, len(cells), runs, footprint, platform, memory, parts)
        return self.experiment.group(cells, platform, tiling)

    def _sheet(self, key: str, cell: Cell, block: int, batch: int, turn: int) -> Sheet:
        experiment, problem = self.experiment, cell.problem
        if problem not in self._hindsight:
            self._hindsight[problem] = problem.comparator.hindsight_regret(experiment.grid.rounds_of(problem))
        return Sheet(
            key=key,
            name=cell.name,
            label=cell.label,
            runs=experiment.runs_of(cell),
            target_se=experiment.target_se if cell.name else None,
            block=block,
            batch=batch,
            turn=turn,
            scale=problem.game.scale,
            hindsight=self._hindsight[problem],
            switching_advantage=experiment.switching_advantages.get(problem, 0.0),
            behaviour=self._behaviour(cell) if self._is_stored else None,
            **self._of_tuning(cell),
        )

    def _behaviour(self, cell: Cell) -> Behaviour | None:
        def has_code(part: Any) -> bool:
            if self._rest_has_code and id(part) not in self._has_code:
                self._has_code[id(part)] = provenance.has_code(provenance.describe(part))
            return self._has_code.get(id(part), False)

        learner, opponent = _halves(cell)
        in_policy = cell.name in self._policies_with_code or has_code(cell.problem.actions)
        halves = [learner] * in_policy + [opponent] * has_code(cell.problem.adversary)
        return self._digests.behaviour(halves, loss_frame(cell.problem.actions)) if halves else None

    def _of_tuning(self, cell: Cell) -> dict[str, Any]:
        tuned, game, switches = cell.tuned, cell.problem.game, self.experiment.switches
        covered = tuned.bound and (game.iid or not tuned.bound_needs_iid) and cell.problem.admits_bounds
        proven = tuned.switching_bound if covered else None
        return {
            "parameters": dict(tuned.parameters),
            "bound": tuned.bound(self.experiment.grid.rounds_of(cell.problem))
            if tuned.bound and covered
            else None,
            "switching_bound": proven(switches) if proven and switches is not None else math.nan,
            "has_review": tuned.review is not None,
        }


def _halves(cell: Cell) -> tuple[Any, Any]:
    return cell.learner, cell.problem.opponent
