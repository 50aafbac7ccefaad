"""An output folder's files. Any that the package did not write are neither read nor touched."""

import contextlib
import json
import os
import re
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import xarray as xr

from jaxbandit.errors import InputError
from jaxbandit.results.result import RESULT_FILE
from jaxbandit.results.storage import Place, read_dataset
from jaxbandit.store.gather import as_dataset
from jaxbandit.store.ledger import Ledger, Verdict
from jaxbandit.store.manifest import Manifest, cell_name, fingerprint
from jaxbandit.store.packing import DamagedError, pack, read_if_sound, unpack
from jaxbandit.store.tally import Piece

READERS = 16
_MANIFEST = re.compile(r"\d{6}-[0-9a-f]{12}-[0-9a-f]{12}\.bin")  # number, request and environment
_TILES = re.compile(r"[0-9a-f]{32}\.bin")
_CHECKPOINT = re.compile(r"([0-9a-f]{24})-(\d+)-[0-9a-f]{32}\.bin")  # first cell, first run and tile


class Folder:
    """Jobs that share one need no lock, because none depends on a file that another changes."""

    def __init__(self, location: str | os.PathLike[str] | Place) -> None:
        self.place = place = Place.of(location)
        self.result, self.requests = place / RESULT_FILE, place / "manifests"
        self.tiles, self.checkpoints = place / "tiles", place / "checkpoints"
        self.known: set[str] = set()  # the files of tiles that have been read or written

    @cached_property
    def manifests(self) -> dict[str, Manifest]:
        """One for each request and environment, oldest first."""
        try:
            return {
                name: Manifest.from_data(unpack(content, self.requests / name))
                for name, content in _contents(self.requests, self.manifest_names())
            }
        except DamagedError as error:
            raise InputError(
                f"{error}; delete it and run the same spec again, which keeps the tiles"
            ) from None

    def manifest_names(self) -> list[str]:
        return list(filter(_MANIFEST.fullmatch, self.requests.names()))

    def failure_file(self, manifest: Manifest) -> Place:
        """It says why a spec failed, in whichever shard or environment."""
        return self.requests / f"{fingerprint(manifest.spec)}.failed"

    def begun(self) -> dict[str, tuple[str, int]]:
        """The checkpoints, each with the name of its first cell and the number of its first run."""
        found = filter(None, map(_CHECKPOINT.fullmatch, self.checkpoints.names()))
        return {match[0]: (match[1], int(match[2])) for match in found}

    def read_into(self, ledger: Ledger) -> None:
        """Add whatever has been stored since the last call."""
        names = [name for name in self.tiles.names() if _TILES.fullmatch(name) and name not in self.known]
        for name, content in _contents(self.tiles, names):
            self.known.add(name)
            if stored := read_if_sound(self.tiles / name, content):
                # A withdrawn request leaves its runs, and a corrected data file does not change their keys.
                others = ledger.unlike(stored.get("behaviours", {}))
                for key, fields in stored["verdicts"].items():
                    if cell_name(key) not in others:
                        ledger.verdicts[key] = Verdict(**fields)
                for key, fields in stored["pieces"]:
                    if cell_name(key) not in others:
                        ledger.add(key, Piece(**fields))

    def write_tiles(
        self, manifest: Manifest, pieces: list[tuple[str, Piece]], verdicts: dict[str, Verdict]
    ) -> None:
        self.known.add(name := f"{uuid.uuid4().hex}.bin")
        cells = map(cell_name, [*dict(pieces), *verdicts])
        stored: dict[str, Any] = {
            "pieces": [(key, piece._asdict()) for key, piece in pieces],
            "verdicts": {key: verdict._asdict() for key, verdict in verdicts.items()},
            "behaviours": {cell: manifest.behaviours[cell] for cell in cells},
        }
        (self.tiles / name).write(pack(stored))

    def ledger_of(self, manifest_name: str) -> Ledger:
        """Where one request stands, from the files alone."""
        ledger = Ledger(self.manifests[manifest_name])
        Folder(self.place).read_into(ledger)
        ledger.settle()
        if not ledger.is_finished and (reason := self.failure_file(ledger.manifest).read()):
            ledger.failure = reason.decode()
        return ledger

    def ledger(self) -> Ledger:
        """The latest request, or the last finished one if the latest failed and added no policy to it."""
        if not self.manifests:
            raise InputError(f"{self.place} holds no job: it is not the output folder of `jaxbandit run`")
        *earlier, last = self.manifests
        if not (latest := self.ledger_of(last)).failure:
            return latest
        finished = next((old for old in map(self.ledger_of, earlier[::-1]) if old.is_finished), None)
        if not finished or len(latest.finished_policies) > len(finished.finished_policies):
            return latest
        warnings.warn(
            f"this is the last finished request in {self.place}. A later one failed: {latest.failure}",
            stacklevel=2,
        )
        return finished

    def result_of(self, manifest: Manifest) -> xr.Dataset | None:
        """What the result file holds, if that is the whole result of this request."""
        with contextlib.suppress(InputError):
            data = read_dataset(self.result)
            is_whole = "fingerprint" in data.attrs and "partial" not in data.attrs
            request = data.attrs.get("spec"), data.attrs.get("rules", 0)
            if is_whole and request == (json.dumps(manifest.spec), manifest.rules):
                return data
        return None

    def dataset(self) -> xr.Dataset:
        """The finished result if it is the latest request's, and otherwise what the tiles hold."""
        if not self.manifests:
            return read_dataset(self.result if self.place.names() else self.place)
        if (data := self.result_of(list(self.manifests.values())[-1])) is not None:
            return data
        if (ledger := self.ledger()).failure:
            warnings.warn(f"the job in {self.place} failed: {ledger.failure}", stacklevel=2)
        return as_dataset(ledger)


def _contents(folder: Place, names: list[str]) -> Iterator[tuple[str, bytes]]:
    """Those that still exist. They are fetched a few at a time, because an object store answers slowly."""
    with ThreadPoolExecutor(READERS) as pool:
        for first in range(0, len(names), READERS):
            some = names[first : first + READERS]
            contents = zip(some, pool.map(lambda name: (folder / name).read(), some), strict=True)
            yield from ((name, content) for name, content in contents if content is not None)
