"""Read a result, from its file or from a job's folder."""

import os

from jaxbandit.results.result import Result
from jaxbandit.results.storage import Place, read_dataset
from jaxbandit.store.folder import Folder


def load(path: str | os.PathLike[str]) -> Result:
    """Read a file written by `Result.save`, or the result in an output folder, at a path or URL.

    An unfinished job gives the runs that it has stored, with `data.attrs["partial"] == 1`.
    """
    place = Place.of(path)
    return Result(read_dataset(place) if place.is_file() else Folder(place).dataset())
