"""An output folder. Jobs that share one need no lock, because none depends on a file that another changes."""

import contextlib
import json
import os
import uuid
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import xarray as xr

from jaxbandit.errors import InputError
from jaxbandit.results.result import RESULT_FILE, Result
from jaxbandit.results.storage import Place, read_dataset, write_dataset
from jaxbandit.store.gather import as_dataset
from jaxbandit.store.ledger import Ledger, Verdict
from jaxbandit.store.manifest import Manifest, fingerprint
from jaxbandit.store.packing import DamagedError, pack, read_if_sound, unpack
from jaxbandit.store.tally import Piece

READERS = 16
_ADVICE = "choose another folder, or delete this one"


class Folder:
    def __init__(self, location: str | os.PathLike[str] | Place) -> None:
        self.place = place = Place.of(location)
        self.result = place / RESULT_FILE
        self.tiles, self.checkpoints = place / "tiles", place / "checkpoints"
        self.known: set[str] = set()  # the files of tiles that have been read or written

    @cached_property
    def manifests(self) -> dict[str, Manifest]:
        """One for each request and environment, oldest first."""
        place = self.place / "manifests"
        try:
            return {
                name: Manifest.from_data(unpack(content or b"", place / name))
                for name, content in _contents(place, place.names())
            }
        except DamagedError as error:
            raise InputError(
                f"{error}; delete it and run the same spec again, which keeps the tiles"
            ) from None

    def check(self, new: Manifest) -> None:
        """Refuse a job that is not the folder's own, or that with more runs or more policies."""
        for old in self.manifests.values():
            self._check_spec(old.spec, new.spec)
            if old.environment == new.environment:
                before = {sheet.key: sheet.behaviour for sheet in old.sheets}
                for sheet in new.sheets:
                    if before.get(sheet.key, sheet.behaviour) != sheet.behaviour:
                        raise self._foreign(
                            f"the code of {sheet.label} or its problem computes something else"
                        )
        if self.manifests:
            if not isinstance(held := self._latest.spec["runs"], int):  # a precision
                with warnings.catch_warnings(action="ignore"):
                    held = max(tally.planned for tally in self.ledger().tallies)
        elif self.result.is_file():
            attributes = read_dataset(self.result).attrs
            if "fingerprint" not in attributes:
                raise self._foreign(f"its {RESULT_FILE} is a selection")
            self._check_spec(json.loads(attributes["spec"]), new.spec)
            held = attributes["runs"]
        else:
            return
        if held > (runs := max(sheet.runs for sheet in new.sheets)):
            raise InputError(
                f"{self.place} already holds {held:,} runs of this experiment, played or planned, and only "
                f"{runs:,} are asked for; choose another folder"
            )

    def claim(self, manifest: Manifest) -> None:
        """Record a job that has passed `check`. This also tries the folder before any work is done."""
        request, number = fingerprint([manifest.spec, manifest.shards])[:12], 1
        if self.manifests:
            last_number, last_request, _ = list(self.manifests)[-1].split("-")
            number = int(last_number) + (last_request != request)
        name = f"{number:06}-{request}-{manifest.environment}.bin"
        place, before = self.place / "manifests" / name, set(self.manifests)
        try:
            place.write(pack(manifest.as_data()))
        except OSError as error:
            raise InputError(
                f"cannot write to the folder {self.place}: {str(error).rpartition(': ')[2]}"
            ) from None
        if set((self.place / "manifests").names()) - before - {name}:  # another job started just now
            del self.manifests
            try:
                self.check(manifest)
            except InputError:
                place.remove()
                raise

    def read_into(self, ledger: Ledger, discard_damaged: bool = False) -> None:
        """Add whatever has been stored since the last call."""
        for name, content in _contents(self.tiles, [n for n in self.tiles.names() if n not in self.known]):
            self.known.add(name)
            if stored := read_if_sound(self.tiles / name, content, discard_damaged):
                ledger.verdicts.update({key: Verdict(**fields) for key, fields in stored["verdicts"].items()})
                for key, fields in stored["pieces"]:
                    ledger.add(key, Piece(**fields))

    def write_tiles(self, pieces: list[tuple[str, Piece]], verdicts: dict[str, Verdict]) -> None:
        self.known.add(name := f"{uuid.uuid4().hex}.bin")
        stored: dict[str, Any] = {
            "pieces": [(key, piece._asdict()) for key, piece in pieces],
            "verdicts": {key: verdict._asdict() for key, verdict in verdicts.items()},
        }
        (self.tiles / name).write(pack(stored))

    def ledger(self) -> Ledger:
        """Where the latest request stands, from the files alone."""
        if not self.manifests:
            raise InputError(f"{self.place} holds no job: it is not the output folder of `jaxbandit run`")
        ledger = Ledger(self._latest)
        Folder(self.place).read_into(ledger)
        ledger.settle()
        return ledger

    def finish(self, ledger: Ledger) -> Result:
        """Write the result of a finished job, and drop the checkpoints that no tile needs any more."""
        result = Result(as_dataset(ledger))
        write_dataset(result.data, self.result)
        for name in self.checkpoints.names():
            (self.checkpoints / name).remove()
        return result

    def dataset(self) -> xr.Dataset:
        """The finished result if it is the latest request's, and otherwise what the tiles hold."""
        if not self.manifests:
            return read_dataset(self.result if self.place.names() else self.place)
        with contextlib.suppress(InputError):
            data = read_dataset(self.result)
            is_whole = "fingerprint" in data.attrs and "partial" not in data.attrs
            if is_whole and data.attrs["spec"] == json.dumps(self._latest.spec):
                return data
        return as_dataset(self.ledger())

    @property
    def _latest(self) -> Manifest:
        return list(self.manifests.values())[-1]

    def _check_spec(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        for key in {**old, **new}:
            if key not in ("runs", "policies") and json.dumps(old.get(key)) != json.dumps(new.get(key)):
                raise self._foreign(f"`{key.removesuffix('s_sha256')}` differs in its settings, data or code")
        kept = [json.dumps({**policy, "name": None}) for policy in new["policies"]]
        for policy in old["policies"]:
            if json.dumps({**policy, "name": None}) not in kept:
                named = any(other["name"] == policy["name"] for other in new["policies"])
                change = "differs in its settings, data or code" if named else "is no longer in the spec"
                raise self._foreign(f"policy {policy['name']!r} {change}")

    def _foreign(self, reason: str) -> InputError:
        return InputError(f"{self.place} holds another experiment: {reason}; {_ADVICE}")


def _contents(folder: Place, names: list[str]) -> Iterator[tuple[str, bytes | None]]:
    """Files are fetched a few at a time, because an object store answers slowly."""
    with ThreadPoolExecutor(READERS) as pool:
        for first in range(0, len(names), READERS):
            some = names[first : first + READERS]
            yield from zip(some, pool.map(lambda name: (folder / name).read(), some), strict=True)
