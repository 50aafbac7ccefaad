"""Store tiles and checkpoints in the background, so that devices never wait for a disk or a network."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from jaxbandit.results.storage import Place
from jaxbandit.store.admission import Claim
from jaxbandit.store.ledger import Verdict
from jaxbandit.store.packing import pack, read_if_sound
from jaxbandit.store.tally import Piece

# Tiles that finish close together share a file. The wait grows with the job's age, to keep the files few.
LEAST_WAIT = 0.5
MOST_WAIT = 30.0
WAIT_SHARE = 0.05
MOST_PIECES = 4096
CHECKPOINT_SECONDS = 30.0


@dataclass
class Checkpoint:
    """One tile's state part way. It travels with the tile's task."""

    place: Place
    expected: bool  # whether it is worth looking for
    manifests: Place
    used: bool = False
    _last: float = 0.0
    _upload: "Future[None] | None" = field(default=None, repr=False)

    def load(self) -> tuple[int, list[np.ndarray]] | None:
        stored = read_if_sound(self.place, self.place.read()) if self.expected else None
        self._last, self.used = time.monotonic(), stored is not None
        return stored and (stored["round"], stored["leaves"])

    def is_due(self) -> bool:
        return time.monotonic() - self._last >= CHECKPOINT_SECONDS

    def save(self, round: int, leaves: list[np.ndarray]) -> None:
        self.wait()
        self._last, self.used, pool = time.monotonic(), True, ThreadPoolExecutor(1)
        self._upload = pool.submit(self._write, round, leaves)
        pool.shutdown(wait=False)

    def wait(self) -> None:
        if self._upload:
            self._upload.result()

    def _write(self, round: int, leaves: list[np.ndarray]) -> None:
        # A cluster's worker may not have the disk that the folder is on.
        if not self.place.is_local or self.manifests.names():
            self.place.write(pack({"round": round, "leaves": leaves}))


class Writer:
    """Leaving its `with` block stores all that it was given."""

    def __init__(self, claim: Claim) -> None:
        self.claim, self.failed = claim, False
        self._pieces: list[tuple[str, Piece]] = []
        self._verdicts: dict[str, Verdict] = {}
        self._spent: list[Place] = []
        self._adding, self._writing, self._closing = threading.Lock(), threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        pool = ThreadPoolExecutor(1, "jaxbandit-writer")
        self._loop = pool.submit(self._keep_writing)
        pool.shutdown(wait=False)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        try:
            self._loop.result()
            self.flush()
        except OSError as error:
            raise OSError(
                f"{error}. What was stored is kept, and running again goes on from there"
            ) from error

    def add(self, pieces: list[tuple[str, Piece]], checkpoint: Place | None) -> None:
        with self._adding:
            self._pieces += pieces
            self._spent += [checkpoint] if checkpoint else []

    def add_verdict(self, key: str, verdict: Verdict) -> None:
        with self._adding:
            self._verdicts[key] = verdict

    def flush(self) -> None:
        with self._writing:
            with self._adding:
                pieces, verdicts, spent = self._pieces, self._verdicts, self._spent
                self._pieces, self._verdicts, self._spent = [], {}, []
            for first in range(0, max(len(pieces), bool(verdicts)), MOST_PIECES):
                some = pieces[first : first + MOST_PIECES]
                self.claim.folder.write_tiles(self.claim.manifest, some, {} if first else verdicts)
            for checkpoint in spent:
                checkpoint.remove()
            self.claim.renew()

    def _keep_writing(self) -> None:
        start = last = time.monotonic()
        try:
            while not self._closing.wait(LEAST_WAIT):
                now = time.monotonic()
                if now - last >= min(MOST_WAIT, WAIT_SHARE * (now - start)):
                    self.flush()
                    last = now
        except BaseException:
            self.failed = True
            raise
