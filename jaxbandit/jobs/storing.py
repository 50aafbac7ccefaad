"""What a job with an output folder adds: a writer, checkpoints, and a clean stop."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from jaxbandit.jobs.provenance import versions
from jaxbandit.jobs.tasks import Task
from jaxbandit.results.storage import Place
from jaxbandit.store.folder import Folder
from jaxbandit.store.manifest import fingerprint
from jaxbandit.store.writing import Checkpoint, Writer

# A cluster's tile with this much work may have been begun by a worker that has since died.
RETRIED_WORK = 2**32


@dataclass
class Storing:
    writer: Writer
    signals: list[int]
    begun: set[str]  # the checkpoints that were there at the start
    is_remote: bool

    def is_stopped(self) -> bool:
        return bool(self.signals) or self.writer.failed

    def checkpointed(self, keys: list[str], task: Task) -> tuple[tuple[list[str], Place], Task]:
        folder, blocks = self.writer.folder, [(block.start, block.stop) for block in task.blocks]
        name = f"{fingerprint([keys, blocks, task.tiling, versions()])[:32]}.bin"
        expected = name in self.begun or (self.is_remote and task.work * int(task.rounds[-1]) > RETRIED_WORK)
        place = folder.checkpoints / name
        return (keys, place), replace(
            task, checkpoint=Checkpoint(place, expected, folder.place / "manifests")
        )


@contextlib.contextmanager
def storing(folder: Folder, is_remote: bool) -> Iterator[Storing]:
    with _held_signals() as signals, Writer(folder) as writer:
        yield Storing(writer, signals, set(folder.checkpoints.names()), is_remote)


@contextlib.contextmanager
def _held_signals() -> Iterator[list[int]]:
    """Put off SIGTERM and Ctrl-C to the block's end. A second Ctrl-C does not wait. Users' handlers win."""
    usual: dict[int, Any] = {signal.SIGTERM: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}
    is_main, heard = threading.current_thread() is threading.main_thread(), list[int]()
    held = [number for number, handler in usual.items() if is_main and signal.getsignal(number) == handler]

    def hear(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in heard:
            raise KeyboardInterrupt
        heard.append(number)

    for number in held:
        signal.signal(number, hear)
    try:
        yield heard
    finally:
        for number in held:
            signal.signal(number, usual[number])
    if heard:
        raise SystemExit(128 + signal.SIGTERM) if signal.SIGTERM in heard else KeyboardInterrupt
