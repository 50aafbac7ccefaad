"""A finished job's result, summary and figure. A file is replaced only if a receipt shows it to be ours."""

import hashlib
import tempfile
import warnings
from pathlib import Path

from jaxbandit.results.export import write_csv
from jaxbandit.results.result import RESULT_FILE, Result
from jaxbandit.results.storage import Place, as_netcdf
from jaxbandit.store.folder import Folder
from jaxbandit.store.gather import as_dataset
from jaxbandit.store.ledger import Ledger

SUMMARY_FILE = "summary.csv"
FIGURE_FILE = "regret.png"
REPORTS = SUMMARY_FILE, FIGURE_FILE


def finish(folder: Folder, ledger: Ledger, reports: tuple[str, ...] = ()) -> tuple[Result, list[str]]:
    """Write the result, these reports, and any that it outdates. Gives it, and the names of its files."""
    result = Result(as_dataset(ledger))
    content = as_netcdf(result.data)
    is_current = folder.result.read() == content
    outdated = [] if is_current else [name for name in REPORTS if is_ours(folder, name)]
    # First, so that a job that is killed here leaves no old report beside the new result.
    for name in outdated:
        (folder.place / name).remove()
    names = [RESULT_FILE] if is_current or _write(folder, RESULT_FILE, content) else []
    due = (name for name in REPORTS if name in reports or name in outdated)
    names += [name for name in due if _write(folder, name, _report(result, name))]
    runs = {tally.sheet.cell: tally.count for tally in ledger.tallies}
    for name, (cell, first_run) in folder.begun().items():
        if first_run < runs.get(cell, 0):
            (folder.checkpoints / name).remove()
    return result, names


def is_ours(folder: Folder, name: str) -> bool:
    """Whether the file is there, just as the package wrote it."""
    content = (folder.place / name).read()
    return content is not None and _receipt(folder, content).is_file()


def _receipt(folder: Folder, content: bytes) -> Place:
    return folder.requests / f"{hashlib.sha256(content).hexdigest()}.receipt"


def _write(folder: Folder, name: str, content: bytes) -> bool:
    place = folder.place / name
    if (held := place.read()) == content:
        return True
    if held is not None and not _receipt(folder, held).is_file():
        warnings.warn(
            f"{place} is kept and not brought up to date, since it may be yours. To renew it, move it away "
            f"and run `jaxbandit gather {folder.place}`",
            stacklevel=2,
        )
        return False
    _receipt(folder, content).write(b"")
    place.write(content)
    return True


def _report(result: Result, name: str) -> bytes:
    from jaxbandit.plot.choose import write_figure  # only now, because Matplotlib is slow to import

    with tempfile.TemporaryDirectory() as scratch:
        if name == SUMMARY_FILE:
            write_csv(result.summary(), Path(scratch, name))
        else:
            write_figure(result, Path(scratch, name))
        return Path(scratch, name).read_bytes()
