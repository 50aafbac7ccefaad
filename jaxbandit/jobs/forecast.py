"""A dry run: what a job would take, from its tiling and from timing the start of each kind of tile."""

import contextlib
import datetime
import time
from collections import Counter
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

from jaxbandit.engine.recorders import CONTROLS
from jaxbandit.jobs.options import action_count
from jaxbandit.jobs.stages import open_job
from jaxbandit.jobs.tasks import Group, Task, footprint_of, table_bytes
from jaxbandit.jobs.tiling import run_bytes, size_text
from jaxbandit.jobs.workers import Report, Workers
from jaxbandit.results.layout import printable
from jaxbandit.results.tables import align
from jaxbandit.store.folder import Folder
from jaxbandit.store.manifest import Shard

if TYPE_CHECKING:
    from jaxbandit.jobs.job import Job
    from jaxbandit.study.experiment import Experiment

TRIAL_SECONDS = 0.3


def forecast(experiment: "Experiment", workers: Workers, out: Any, shard: Any) -> str:
    folder, share = Folder(out), Shard.of(shard)
    job, _ = open_job(experiment, workers, folder, share)
    folder.read_into(job.ledger)
    job.ledger.settle(lambda number, _: job.review(number))
    job.ledger.raise_failure()
    tiles, trials = Counter[Group](), dict[Group, Task]()
    for (number, *_), task in job.tasks(job.ledger.wanted(share)):
        tiles[job.groups[number]] += 1
        trials.setdefault(job.groups[number], task)
    slots, rows, total, longest = workers.hardware.slots, [], 0.0, 0.0
    for group, task in trials.items():
        ((_, seconds),) = workers.map(tile_seconds, [(None, task)], lambda _: None, lambda: False)
        total, longest, cells = total + tiles[group] * seconds, max(longest, seconds), list(group.matches)
        width = task.tiling.width * task.tiling.cells
        memory = table_bytes(cells) + width * run_bytes(
            footprint_of(cells[0], experiment.recording), task.tiling.platform
        )
        numbers = (f"{number:,}" for number in (task.rounds[-1], tiles[group], width))
        rows.append(
            (printable(cells[0].name or "uniform play"), *numbers, size_text(memory), _duration(seconds))
        )
    headings = "policy", "rounds", "tiles to play", "runs a tile", "memory a tile", "time a tile"
    result, stored = _output_bytes(job)
    lines = [
        align([headings, *rows]) if rows else "No tile is left to play.",
        f"Output: about {size_text(result)} for the result, and {size_text(stored)} for the tiles.",
        f"Time: about {_duration(max(total / slots, longest))}, at {slots} at a time, after compiling.",
    ]
    if experiment.target_se:
        lines.append("Sizes are for max_runs, and tiles and time for the precision's next stage alone.")
    return "\n".join(lines)


def tile_seconds(task: Task, device: Any, _: Report) -> float:
    """How long a whole tile takes, from the stretches that follow its first, which compiles."""
    marks, done = list[tuple[float, int]](), 0

    def note(work: int) -> None:
        nonlocal done
        done += work
        marks.append((time.perf_counter(), done))
        if marks[-1][0] - marks[0][0] > TRIAL_SECONDS:
            raise CancelledError

    with contextlib.suppress(CancelledError):
        task.play(device, note)
        start = time.perf_counter()
        task.play(device, lambda _: None)  # it is short, so time the whole of it
        return time.perf_counter() - start
    return (marks[-1][0] - marks[0][0]) * task.work * int(task.rounds[-1]) / (done - marks[0][1])


def _output_bytes(job: "Job") -> tuple[int, int]:
    experiment, manifest = job.experiment, job.ledger.manifest
    realised, controlled = "realised_regret" in experiment.record, experiment.control_variates
    counted = "action_shares" in experiment.record
    actions = max(map(action_count, experiment.grid.problems.values())) if counted else 0
    by_run = experiment.most_runs * (1 + realised + controlled + (experiment.switches is not None))
    by_round = len(manifest.rounds) * (3 + min(manifest.paths, experiment.most_runs) + actions)
    stored = 0
    for sheet in manifest.sheets:
        per_run = 1 + 2 * realised + (1 + CONTROLS) * controlled + 3 * sheet.has_review
        curves = -(-sheet.runs // sheet.block) * (2 + actions) + min(manifest.paths, sheet.runs)
        stored += 4 * (sheet.runs * per_run + curves * len(sheet.hindsight))
    return 8 * len(experiment.policies) * len(experiment.grid.points) * (by_run + by_round), stored


def _duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(datetime.timedelta(seconds=round(seconds)))
