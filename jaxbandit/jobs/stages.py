"""Play a job in stages, until no cell wants more runs or a finer plan."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jaxbandit.errors import InputError
from jaxbandit.jobs import progress as reporting
from jaxbandit.jobs.job import Job, Wanted
from jaxbandit.jobs.storing import Storing, storing
from jaxbandit.jobs.tasks import Task
from jaxbandit.jobs.workers import Workers
from jaxbandit.results.result import Result
from jaxbandit.store.folder import Folder
from jaxbandit.store.gather import as_dataset
from jaxbandit.store.ledger import Verdict
from jaxbandit.store.manifest import Shard
from jaxbandit.store.status import what_is_left

if TYPE_CHECKING:
    from jaxbandit.jobs.experiment import Experiment


def open_job(experiment: "Experiment", workers: Workers, folder: Folder | None, share: Shard) -> Job:
    """The job, checked against its folder. Nothing is written."""
    job = Job(experiment, workers.hardware, share.total, list(folder.manifests.values()) if folder else None)
    if folder:
        folder.check(job.ledger.manifest)
    return job


def run_job(
    experiment: "Experiment",
    workers: Workers,
    out: Any,
    shard: Any,
    progress: bool,
    note: Callable[[str], None] = lambda _: None,
) -> Result:
    if shard is not None and out is None:
        raise InputError("a shard needs `out`, the folder that all the shards store their runs in")
    folder, share = None if out is None else Folder(out), Shard.of(shard)
    job = open_job(experiment, workers, folder, share)
    if folder is None:
        play_share(job, workers, share, None, progress)
        return Result(as_dataset(job.ledger))
    folder.claim(job.ledger.manifest)
    folder.read_into(job.ledger, discard_damaged=True)
    try:
        with storing(folder, workers.is_remote) as store:
            played = play_share(job, workers, share, store, progress)
    except (KeyboardInterrupt, SystemExit):
        note(f"Stopped. Running again goes on from what {out} holds.")
        raise
    note(
        f"Played {played:,} runs." if played else f"Nothing was simulated: {out} has every run that was due."
    )
    if shard is None:
        return folder.finish(job.ledger)
    note(f"Shard {share.number} of {share.total} has done its share. {what_is_left(job.ledger, False)}")
    return Result(as_dataset(job.ledger))


def play_share(job: Job, workers: Workers, share: Shard, store: Storing | None, progress: bool) -> int:
    """Play what the share owns, as far as the other shares' runs allow. Gives the number of runs played."""

    def review(number: int, key: str) -> Verdict:
        verdict = job.review(number)
        if store and key not in job.ledger.verdicts:
            store.writer.add_verdict(key, verdict)
        return verdict

    played = 0
    while not (store and store.is_stopped()):
        job.ledger.settle(review)
        if not (wanted := job.ledger.wanted(share)):
            break
        _play_stage(job, wanted, workers, store, progress)
        played += sum(len(block) for blocks in wanted.values() for block in blocks)
        if store and share.total > 1 and not store.is_stopped():
            # Every shard writes before it reads, so the last to finish sees all the runs, and reviews them.
            store.writer.flush()
            store.writer.folder.read_into(job.ledger)
    return played


def _play_stage(job: Job, wanted: Wanted, workers: Workers, store: Storing | None, progress: bool) -> None:
    tasks = (store.checkpointed(*pair) if store else ((pair[0], None), pair[1]) for pair in job.tasks(wanted))
    stopped = store.is_stopped if store else lambda: False
    with (
        reporting.progress(job.work(wanted), _title(job, wanted), progress) as advance,
        contextlib.closing(workers.map(Task.play, tasks, advance, stopped)) as results,
    ):
        for (keys, checkpoint), (rows, left_checkpoint) in results:
            pieces = [(key, piece) for key, row in zip(keys, rows, strict=True) for piece in row]
            if store:
                store.writer.add(pieces, checkpoint if left_checkpoint else None)
            for key, piece in pieces:
                job.ledger.add(key, piece)


def _title(job: Job, wanted: Wanted) -> str:
    cells = [job.cells[number] for number in wanted]
    names = list(dict.fromkeys(cell.name or "uniform play" for cell in cells))
    again = ", again with a finer sampler" * all(cell.refinements for cell in cells)
    return (names[0] if len(names) == 1 else f"{len(names)} policies") + again
