"""Play a job in stages, until no cell wants more runs or a finer plan."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jaxbandit.errors import InputError, SimulationError
from jaxbandit.jobs import progress as reporting
from jaxbandit.jobs.job import Job, Wanted
from jaxbandit.jobs.storing import Storing, storing
from jaxbandit.jobs.tasks import Task
from jaxbandit.jobs.workers import Workers
from jaxbandit.results.result import Result
from jaxbandit.store.admission import Admission, Claim, admit
from jaxbandit.store.folder import Folder
from jaxbandit.store.gather import as_dataset
from jaxbandit.store.ledger import Ledger, Verdict
from jaxbandit.store.manifest import Shard
from jaxbandit.store.reports import finish
from jaxbandit.store.status import what_is_left

if TYPE_CHECKING:
    from jaxbandit.study.experiment import Experiment


def open_job(
    experiment: "Experiment", workers: Workers, folder: Folder, share: Shard
) -> tuple[Job, Admission]:
    """The job, checked against its folder. Nothing is written."""
    earlier = list(folder.manifests.values())
    job = Job(experiment, workers.hardware, share.total, earlier)
    admission = admit(folder, job.ledger.manifest)
    if not admission.unplayed.isdisjoint(job.ledger.manifest.behaviours):
        # Blocks that were chosen for a mistaken request, and never played, are chosen afresh.
        earlier = [
            replace(old, sheets=[sheet for sheet in old.sheets if sheet.cell not in admission.unplayed])
            if name in admission.withdrawn
            else old
            for name, old in folder.manifests.items()
        ]
        job = Job(experiment, workers.hardware, share.total, earlier)
        admission = admit(folder, job.ledger.manifest)
    job.ledger = Ledger(admission.manifest)
    job.warn_if_narrow()
    return job, admission


def run_job(
    experiment: "Experiment",
    workers: Workers,
    out: Any,
    shard: Any,
    progress: bool,
    note: Callable[[str], None] = lambda _: None,
    reports: tuple[str, ...] = (),
) -> Result:
    """`reports` name the files to write beside the result, once the job is finished."""
    share = Shard.of(shard)
    if out is None:
        if shard is not None:
            raise InputError("a shard needs `out`, the folder that all the shards store their runs in")
        play_share(job := Job(experiment, workers.hardware, 1, None), workers, share, None, progress)
        return Result(as_dataset(job.ledger))
    job, admission = open_job(experiment, workers, folder := Folder(out), share)
    claim = Claim(folder, admission)
    folder.read_into(job.ledger)
    try:
        with storing(claim, workers.is_remote) as store:
            played = play_share(job, workers, share, store, progress)
    except SimulationError as error:
        claim.fail(str(error))
        raise
    except (KeyboardInterrupt, SystemExit):
        note(f"Stopped. Running again goes on from what {out} holds.")
        raise
    note(
        f"Played {played:,} runs." if played else f"Nothing was simulated: {out} has every run that was due."
    )
    if shard is not None:
        note(f"Shard {share.number} of {share.total} has done its share. {what_is_left(job.ledger, False)}")
    if not job.ledger.is_finished or claim.is_overtaken():
        return Result(as_dataset(job.ledger))
    result, names = finish(folder, job.ledger, reports)
    note(f"In {out}: {', '.join(names)}")
    return result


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
        job.ledger.raise_failure()
        if not (wanted := job.ledger.wanted(share)):
            break
        _play_stage(job, wanted, workers, store, progress)
        played += sum(len(block) for blocks in wanted.values() for block in blocks)
        if store and share.total > 1 and not store.is_stopped():
            # Every shard writes before it reads, so the last to finish sees all the runs, and reviews them.
            store.writer.flush()
            store.writer.claim.folder.read_into(job.ledger)
    return played


def _play_stage(job: Job, wanted: Wanted, workers: Workers, store: Storing | None, progress: bool) -> None:
    def tasks() -> Iterator[tuple[Any, Task]]:
        for numbers, task in job.tasks(wanted):
            keys, checkpoint = [job.ledger.tallies[number].sheet.key for number in numbers], None
            if store:
                task, checkpoint = store.checkpointed(task, job.checkpoint_name(numbers, task))
            yield (keys, checkpoint), task

    stopped = store.is_stopped if store else lambda: False
    with (
        reporting.progress(job.work(wanted), _title(job, wanted), progress) as advance,
        contextlib.closing(workers.map(Task.play, tasks(), advance, stopped)) as results,
    ):
        for (keys, checkpoint), (rows, left_checkpoint) in results:
            pieces = [(key, piece) for key, row in zip(keys, rows, strict=True) for piece in row]
            if store:
                store.writer.add(pieces, checkpoint if left_checkpoint else None)
            for key, piece in pieces:
                job.ledger.add(key, piece)
            job.ledger.raise_failure()


def _title(job: Job, wanted: Wanted) -> str:
    cells = [job.cells[number] for number in wanted]
    names = list(dict.fromkeys(cell.name or "uniform play" for cell in cells))
    again = ", again with a finer sampler" * all(cell.refinements for cell in cells)
    return (names[0] if len(names) == 1 else f"{len(names)} policies") + again
