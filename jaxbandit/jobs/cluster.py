"""Tiles on the workers of a dask.distributed cluster, which also replays those of a lost worker."""

import contextlib
import itertools
import pickle
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from jaxbandit.backends.devices import available_devices
from jaxbandit.errors import InputError
from jaxbandit.jobs.provenance import versions
from jaxbandit.jobs.tasks import Task
from jaxbandit.jobs.workers import Hardware, Job, Report, T, Threads, Workers, as_finished, host

# Dask spends milliseconds on each of its tasks, so short tiles travel together, up to this much work.
BATCH_WORK = 2**30
MOST_IN_BATCH = 16
MOST_BATCHES = 2048
# Larger arrays are sent once, and not with every batch.
INLINE_BYTES = 2**18
WAIT_SECONDS = 600  # for the first worker
_turns = itertools.count()


def workers_for(device: str | None, client: Any) -> Workers:
    return Threads(available_devices(device)) if client is None else Cluster(client, device)


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: install jaxbandit[dask]") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the scheduler at {address}: {error}") from None
    with contextlib.closing(client):
        yield client


class Cluster:
    is_remote = True

    def __init__(self, client: Any, device: str | None) -> None:
        if not hasattr(client, "wait_for_workers"):
            raise InputError(f"client must be a dask.distributed.Client, not {client!r}")
        client.wait_for_workers(1, WAIT_SECONDS)
        found: list[Hardware] = list(client.run(_hardware, device, versions()).values())
        if len(platforms := {each.platform for each in found}) > 1:
            kinds = " and ".join(sorted(platforms))
            raise InputError(
                f"the workers have devices of different kinds, {kinds}: choose one as the device"
            )
        self.client = client
        self.hardware = Hardware(
            found[0].platform,
            tuple(kind for each in found for kind in each.kinds),
            sum(each.slots for each in found),
            min(each.memory for each in found),
            host(),
            f" on {len(found)} Dask worker{'s' * (len(found) > 1)}",
        )

    def map(
        self, job: Job[T], tasks: Iterable[tuple[Any, Task]], advance: Report, stopped: Callable[[], bool]
    ) -> Generator[tuple[Any, T]]:
        from distributed import KilledWorker

        from jaxbandit.jobs.shipping import shipped

        parcels: dict[Any, Any] = {}
        running: dict[Any, list[tuple[Any, Task]]] = {}

        def submit(batch: list[tuple[Any, Task]]) -> Any:
            first = batch[0][1]
            if first.stack not in parcels:
                parcel = shipped((first.stack, first.actions))
                parcels[first.stack] = (
                    parcel if len(parcel) <= INLINE_BYTES else self.client.submit(bytes, parcel)
                )
            bare = pickle.dumps([replace(task, stack=None, actions=()) for _, task in batch])  # type: ignore[arg-type]
            future = self.client.submit(_work, job, parcels[first.stack], bare, versions(), pure=False)
            running[future] = batch
            return future

        try:
            for future in as_finished(map(submit, _batches(tasks)), MOST_BATCHES):
                if future is not None:
                    for (tag, task), result in zip(running.pop(future), future.result(), strict=True):
                        advance(task.work * int(task.rounds[-1]))
                        yield tag, result
                    future.release()
                if stopped():
                    return
        except (KilledWorker, CancelledError) as error:
            raise OSError(f"the cluster gave up on a tile: {error}") from None
        finally:
            if running and self.client.status == "running":
                self.client.cancel(list(running))


def _batches(tasks: Iterable[tuple[Any, Task]]) -> Iterator[list[tuple[Any, Task]]]:
    """Tasks that share their arrays. The first few go alone, so that a small job reaches every worker."""
    sent = 0
    for _, alike in itertools.groupby(tasks, lambda pair: pair[1].stack):
        for pair in alike:
            size = min(
                MOST_IN_BATCH, 1 + sent // 64, max(1, BATCH_WORK // (pair[1].work * int(pair[1].rounds[-1])))
            )
            sent += 1
            yield [pair, *itertools.islice(alike, size - 1)]  # noqa: B031


def _hardware(device: str | None, expected: str, dask_worker: Any) -> Hardware:
    _check_versions(expected)
    hardware, threads = Threads(available_devices(device)).hardware, dask_worker.state.nthreads
    if hardware.platform == "cpu":
        return hardware._replace(slots=threads)
    # Threads beyond one for each card share its memory.
    cards = min(threads, hardware.slots)
    return hardware._replace(
        kinds=hardware.kinds[:cards], slots=cards, memory=hardware.memory // -(-threads // cards)
    )


def _work(job: Job[T], parcel: bytes, bare: bytes, expected: str) -> list[T]:
    from distributed import Reschedule, get_worker

    _check_versions(expected)
    worker, (stack, actions) = get_worker(), _opened(parcel)
    key, tasks = worker.get_current_task(), pickle.loads(bare)

    def report(_: int) -> None:
        state = getattr(worker.state.tasks.get(key), "state", "cancelled")
        if state == "cancelled" or worker.status.name not in ("running", "paused", "closing_gracefully"):
            raise CancelledError

    try:
        device = _own_device(tasks[0].tiling.platform, threading.get_ident())
        return [job(replace(task, stack=stack, actions=actions), device, report) for task in tasks]
    except CancelledError:
        raise Reschedule from None


@cache
def _own_device(platform: str, thread: int) -> Any:
    devices = available_devices(platform)
    return devices[next(_turns) % len(devices)]


@lru_cache(8)
def _opened(parcel: bytes) -> Any:
    from jaxbandit.jobs.shipping import unshipped

    return unshipped(parcel)


def _check_versions(expected: str) -> None:
    if versions() != expected:
        raise InputError(f"a worker has {versions()}, and the job has {expected}: install the same on both")
