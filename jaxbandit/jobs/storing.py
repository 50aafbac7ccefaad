"""What a job with an output folder adds: a writer, checkpoints, and a clean stop."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from jaxbandit.jobs.tasks import Task
from jaxbandit.results.storage import Place
from jaxbandit.store.admission import Claim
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

    def checkpointed(self, task: Task, name: str) -> tuple[Task, Place]:
        folder = self.writer.claim.folder
        expected = name in self.begun or (self.is_remote and task.work * int(task.rounds[-1]) > RETRIED_WORK)
        place = folder.checkpoints / name
        return replace(task, checkpoint=Checkpoint(place, expected, folder.requests)), place


@contextlib.contextmanager
def storing(claim: Claim, is_remote: bool) -> Iterator[Storing]:
    with _held_signals() as signals, Writer(claim) as writer:
        yield Storing(writer, signals, set(claim.folder.begun()), is_remote)


@contextlib.contextmanager
def _held_signals() -> Iterator[list[int]]:
    """Put off SIGTERM and Ctrl-C to the block's end. A second Ctrl-C does not wait. Users' handlers win."""
    is_main, heard = threading.current_thread() is threading.main_thread(), list[int]()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT) if is_main}
    usual = signal.SIG_DFL, signal.default_int_handler
    held = {number: handler for number, handler in handlers.items() if handler in usual}

    def hear(number: Any, _: Any) -> None:
        heard.append(number)
        if number == signal.SIGINT:
            signal.signal(number, held[number])

    for number in held:
        signal.signal(number, hear)
    try:
        yield heard
    finally:
        for number, handler in held.items():
            signal.signal(number, handler)
    if heard:
        raise SystemExit(128 + signal.SIGTERM) if signal.SIGTERM in heard else KeyboardInterrupt
