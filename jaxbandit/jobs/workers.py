"""Threads that keep every core, or every accelerator, busy with a tile of its own."""

import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import psutil
import scipy.linalg  # noqa: F401 (its BLAS is loaded, so that `host` always sees it)
import threadpoolctl

from jaxbandit.jobs.provenance import versions
from jaxbandit.jobs.tasks import Task
from jaxbandit.store.manifest import fingerprint

T = TypeVar("T")
Report = Callable[[int], None]
Job = Callable[[Task, Any, Report], T]  # such as `Task.play`
POLL_SECONDS = 0.1


class Hardware(NamedTuple):
    platform: str
    kinds: tuple[str, ...]  # one for each device
    slots: int  # the tiles that it plays at a time
    memory: int  # the bytes that a tile may take
    host: str  # what the rounding of set-up depends on
    where: str = ""

    @property
    def environment(self) -> str:
        return fingerprint([sorted(set(self.kinds)), self.host])[:12]

    def __str__(self) -> str:
        devices = ", ".join(f"{self.kinds.count(kind)} x {kind}" for kind in dict.fromkeys(self.kinds))
        threads = f"{self.slots} thread{'s' * (self.slots > 1)}"
        size = threads if self.platform == "cpu" else f"{self.memory / 1e9:.0f} GB each"
        return f"{devices}{self.where} ({size})"


class Workers(Protocol):
    hardware: Hardware
    is_remote: bool

    def map(
        self, job: Job[T], tasks: Iterable[tuple[Any, Task]], advance: Report, stopped: Callable[[], bool]
    ) -> Generator[tuple[Any, T]]:
        """Yield each task's tag and result as it finishes, until `stopped()`. Closing it stops the rest."""


class Threads:
    is_remote = False

    def __init__(self, devices: list[Any]) -> None:
        self.devices, kind = devices, devices[0].platform
        if kind == "cpu":
            slots, memory = max(_usable_cores(), len(devices)), psutil.virtual_memory().total
        else:
            slots, memory = len(devices), min(_memory_of(device) for device in devices)
        self.hardware = Hardware(kind, tuple(device.device_kind for device in devices), slots, memory, host())

    def map(
        self, job: Job[T], tasks: Iterable[tuple[Any, Task]], advance: Report, stopped: Callable[[], bool]
    ) -> Generator[tuple[Any, T]]:
        own, turns, closing = threading.local(), itertools.cycle(self.devices), threading.Event()

        def report(amount: int) -> None:
            if closing.is_set() or stopped():
                raise CancelledError
            advance(amount)

        def take_device() -> None:
            own.device = next(turns)

        def play(tag: Any, task: Task) -> list[tuple[Any, T]]:
            try:
                return [] if closing.is_set() or stopped() else [(tag, job(task, own.device, report))]
            except CancelledError:
                return []

        pool = ThreadPoolExecutor(self.hardware.slots, "jaxbandit", take_device)
        futures = (pool.submit(play, *pair) for pair in itertools.takewhile(lambda _: not stopped(), tasks))
        try:
            for future in as_finished(futures, 32 * self.hardware.slots):
                yield from future.result() if future else ()
        finally:
            closing.set()
            pool.shutdown(cancel_futures=True)


def as_finished(futures: Iterator[Any], most: int) -> Iterator[Any]:
    """Futures as they finish, with no more than `most` begun; and None now and then, while none does."""
    finished, running = queue.SimpleQueue[Any](), 0
    while True:
        for future in itertools.islice(futures, most - running):
            future.add_done_callback(finished.put)
            running += 1
        if not running:
            return
        try:
            future, running = finished.get(timeout=POLL_SECONDS), running - 1
        except queue.Empty:
            future = None
        yield future


@cache
def host() -> str:
    """The libraries, and the instructions from which their kernels are chosen."""
    features = np.show_config("dicts").get("SIMD Extensions")
    kernels = sorted({pool.get("architecture") or "" for pool in threadpoolctl.threadpool_info()} - {""})
    libraries = versions(("jaxbandit", "jax", "jaxlib", "numpy", "scipy"))
    return fingerprint([libraries, sys.platform, sys.version_info[:2], features, kernels])


def _memory_of(device: Any) -> int:
    """JAX's allocator for cards states its limit; others leave the host's memory as the only bound."""
    return (device.memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().total


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
