"""Which requests a folder takes. Stored work binds it; a request that failed or stored nothing does not."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from jaxbandit.errors import InputError
from jaxbandit.results.result import RESULT_FILE
from jaxbandit.store.behaviour import alike
from jaxbandit.store.folder import Folder
from jaxbandit.store.ledger import Ledger
from jaxbandit.store.manifest import RULES_REVISION, Manifest, fingerprint
from jaxbandit.store.packing import pack
from jaxbandit.store.reports import is_ours


class Admission(NamedTuple):
    manifest: Manifest  # the request, which asks for no fewer runs than are finished
    withdrawn: list[str]  # the manifests of the unfinished requests that it takes the place of
    unplayed: set[str]  # their cells that have nothing stored


class _Change(NamedTuple):
    policy: str  # whose runs the new request would not use
    reason: str
    is_left_out: bool = False


def admit(folder: Folder, new: Manifest) -> Admission:
    """Refuse a request that would hide or contradict the folder's work. Nothing is written."""
    _check_rules(folder, new)
    finished: dict[str, int] = {}  # runs, by the names of their cells
    withdrawn, unplayed = [], set[str]()
    is_recorded = any(map(new.has_spec_of, folder.manifests.values()))
    for name, old in folder.manifests.items():
        for sheet in old.sheets:
            finished[sheet.cell] = max(finished.get(sheet.cell, 0), sheet.least_runs)
        changes = list(_changes(old, new))
        if not changes and (old.spec["runs"] == new.spec["runs"] or (is_recorded and extends(new, old))):
            continue
        with warnings.catch_warnings(action="ignore"):  # the job gives them when it reads the same runs
            ledger = folder.ledger_of(name)
        runs, begun = _finished_runs(folder, ledger), _begun_cells(folder, ledger)
        _check_changes(folder, changes, ledger, runs, begun)
        finished |= {cell: max(finished[cell], count) for cell, count in runs.items()}
        if len(runs) < len(old.sheets) and (not begun or ledger.failure or not extends(new, old)):
            withdrawn.append(name)
            unplayed |= old.behaviours.keys() - begun
    for sheet in new.sheets:
        if sheet.name and (held := finished.get(sheet.cell, 0)) > sheet.runs:
            raise InputError(
                f"{folder.place} already holds {held:,} runs of this experiment, and only {sheet.runs:,} are "
                "asked for; choose another folder"
            )
    sheets = [replace(s, least_runs=finished.get(s.cell, 0)) if s.name else s for s in new.sheets]
    return Admission(replace(new, sheets=sheets), withdrawn, unplayed)


def extends(new: Manifest, old: Manifest) -> bool:
    """Whether `new` asks for all that `old` does, as far as that can be told without their runs."""
    cells = {sheet.cell: sheet for sheet in new.sheets}
    return not any(_changes(old, new)) and all(
        cells[sheet.cell].runs >= sheet.runs and (cells[sheet.cell].target_se or 0) <= (sheet.target_se or 0)
        for sheet in old.sheets
        if sheet.name
    )


class Claim:
    """A request's place in its folder. Making one tries the folder before any work is done."""

    def __init__(self, folder: Folder, admission: Admission) -> None:
        self.folder, self.manifest = folder, admission.manifest
        self._record(folder, admission.withdrawn)

    def renew(self) -> None:
        """A later request may have withdrawn this one, which goes on only if it includes the later."""
        if (self.folder.requests / self.name).is_file():
            return
        folder = Folder(self.folder.place)
        if not all(extends(self.manifest, other) for other in folder.manifests.values()):
            raise InputError(f"another request has taken {folder.place}; give each experiment its own folder")
        self._record(folder, [])

    def fail(self, reason: str) -> None:
        self.folder.failure_file(self.manifest).write(reason.encode())

    def is_overtaken(self) -> bool:
        """Whether another, later request has already written its result."""
        folder = Folder(self.folder.place)
        later = (other for name, other in folder.manifests.items() if name[:6] > self.name[:6])
        return any(not other.has_spec_of(self.manifest) and folder.result_of(other) for other in later)

    def _record(self, folder: Folder, withdrawn: list[str]) -> None:
        manifest, number = self.manifest, 1
        request = fingerprint([manifest.spec, manifest.shards])[:12]
        if folder.manifests:
            last_number, last_request, _ = list(folder.manifests)[-1].split("-")
            number = int(last_number) + (last_request != request or bool(withdrawn))
        exact = [behaviour["exact"] for behaviour in manifest.behaviours.values() if behaviour]
        self.name = f"{number:06}-{request}-{fingerprint([manifest.environment, exact])[:12]}.bin"
        try:
            (folder.requests / self.name).write(pack(manifest.as_data()))
        except OSError as error:
            raise InputError(
                f"cannot write to the folder {folder.place}: {str(error).rpartition(': ')[2]}"
            ) from None
        if set(folder.manifest_names()) - {*folder.manifests, self.name}:  # another job started just now
            try:
                withdrawn = admit(folder := Folder(folder.place), manifest).withdrawn
            except InputError:
                (folder.requests / self.name).remove()
                raise
        for name in withdrawn:
            (folder.requests / name).remove()
            folder.failure_file(folder.manifests[name]).remove()


def _check_rules(folder: Folder, new: Manifest) -> None:
    advice = "It still opens with `jaxbandit.load`; choose a new folder"
    if any(old.rules != RULES_REVISION for old in folder.manifests.values()):
        raise InputError(
            f"{folder.place} was played by a version of jaxbandit whose runs differ from this one's. {advice}"
        )
    is_alone = not folder.manifests and folder.result.is_file()
    if is_alone and not (is_ours(folder, RESULT_FILE) and folder.result_of(new)):
        raise InputError(
            f"{folder.place} holds a {RESULT_FILE} without its job, which cannot be continued. {advice}"
        )


def _changes(old: Manifest, new: Manifest) -> Iterator[_Change]:
    """Every difference apart from runs, names and added policies."""
    for key in {**old.spec, **new.spec}:
        if key not in ("runs", "policies") and json.dumps(old.spec.get(key)) != json.dumps(new.spec.get(key)):
            reason = f"`{key.removesuffix('s_sha256')}` differs in its settings, data or code"
            yield from (_Change(name, reason) for name in old.cells)
            return
    shares_a_policy = any(sheet.name and sheet.cell in new.behaviours for sheet in old.sheets)
    for name, numbers in old.cells.items():
        for sheet in (old.sheets[number] for number in numbers):
            if sheet.cell not in new.behaviours and name in new.cells:
                yield _Change(name, f"policy {name!r} differs in its settings, data or code")
            elif sheet.cell not in new.behaviours:
                yield _Change(name, f"policy {name!r} is no longer in the spec", shares_a_policy)
            elif not alike(sheet.behaviour, new.behaviours[sheet.cell]):
                versions = f", or is traced differently than by {old.versions}" * (
                    old.versions != new.versions
                )
                yield _Change(
                    name, f"the code of {sheet.label} or its problem computes something else{versions}"
                )


def _finished_runs(folder: Folder, ledger: Ledger) -> dict[str, int]:
    """How many runs each cell of the finished policies has."""
    if not ledger.is_finished and (data := folder.result_of(ledger.manifest)):  # its tiles have been deleted
        return {sheet.cell: min(sheet.runs, data.attrs["runs"]) for sheet in ledger.manifest.sheets}
    policies = ledger.finished_policies
    return {t.sheet.cell: t.count for t in ledger.tallies if ledger.is_finished or t.sheet.name in policies}


def _begun_cells(folder: Folder, ledger: Ledger) -> set[str]:
    stored = {tally.sheet.cell for tally in ledger.tallies if tally.has_runs or tally.sheet.refinements}
    return stored | ({cell for cell, _ in folder.begun().values()} & ledger.manifest.behaviours.keys())


def _check_changes(
    folder: Folder, changes: list[_Change], old: Ledger, finished: dict[str, int], begun: set[str]
) -> None:
    """A finished policy must stay. One that is under way may be left out, and changed only if it failed."""
    finished_policies = {sheet.name for sheet in old.manifest.sheets if sheet.cell in finished}
    under_way = {sheet.name for sheet in old.manifest.sheets if sheet.cell in begun and not old.failure}
    for change in changes:
        if change.policy in finished_policies or (change.policy in under_way and not change.is_left_out):
            raise InputError(
                f"{folder.place} holds another experiment: {change.reason}; choose another folder"
            )
