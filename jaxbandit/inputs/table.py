"""`Table`: a user's word on how a file is laid out, and the question that asks for it."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import pydantic

from jaxbandit.errors import InputError
from jaxbandit.inputs.component import component
from jaxbandit.inputs.files import located
from jaxbandit.inputs.messages import unknown


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value if pd.api.types.is_list_like(value) else [value]))


Names = Annotated[tuple[str, ...], pydantic.PlainValidator(_names)]


@component
class Table:
    """A file or DataFrame with its layout, for any argument that takes an array or a graph's edges.

    What is left out is worked out, or asked for if the table can be read in two ways. In a spec, write
    `{file = "ratings.csv", header = true}`. Columns go by their names in the header or, where there is
    none, by their numbers from 1.

    Args:
        file: a path or a DataFrame.
        header: whether the table begins with a header, or the header's line, counted from 1.
        index: whether the first column labels the rows, or the columns that do.
        columns: the columns to read, in this order.
        totals: whether the last row, or any row with a label such as Total, sums up the others.
        array: which array of a `.npz` file to read.
    """

    file: Any
    _: KW_ONLY
    header: pydantic.StrictBool | int | None = None
    index: pydantic.StrictBool | Names | None = None
    columns: Names | None = None
    totals: bool | None = None
    array: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.file, str | os.PathLike | pd.DataFrame):
            raise InputError(f"file must be a path or a DataFrame, not {type(self.file).__name__}")
        if type(self.header) is int and self.header < 1:
            raise InputError(f"header is {self.header}, but it is true, false, or a line counted from 1")
        if self.is_numpy:
            unused = ["header", "index", "columns", "totals"]
        else:
            unused = ["array"] if self.path else ["array", "header"]
        for option in unused:
            if getattr(self, option) is not None:
                raise InputError(f"`{option}` does not apply to {self.path or 'a DataFrame'}")

    @property
    def path(self) -> Path | None:
        return None if isinstance(self.file, pd.DataFrame) else located(self.file)

    @property
    def is_numpy(self) -> bool:
        return self.path is not None and self.path.suffix.lower() in (".npy", ".npz")

    def index_among(self, names: Sequence[str]) -> list[int]:
        """The positions of the columns that `index` says are labels."""
        return positions(self.index, names) if isinstance(self.index, tuple) else [0] * bool(self.index)


@contextlib.contextmanager
def opened(value: Any, name: str) -> Iterator[Table | None]:
    """`value` as a `Table`, if it is one of any kind. Errors within begin with `name` and the path."""
    try:
        if isinstance(value, dict):
            value = Table(**{str(key): item for key, item in value.items()})
        elif isinstance(value, str | os.PathLike | pd.DataFrame):
            value = Table(value)
        if isinstance(value, Table) and value.path:
            name = f"{name}: {value.path}"
        yield value if isinstance(value, Table) else None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def positions(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    for name in wanted:
        if names.count(name) > 1:
            raise InputError(f"several columns are named {name!r}")
        if name not in names:
            raise InputError(unknown("column", name, names))
    return [names.index(name) for name in wanted]


def how_to_say(option: str, value: object) -> str:
    toml = str(value).lower() if isinstance(value, bool) else repr(value)
    return f"Table(..., {option}={value!r}) in Python, or {{file = ..., {option} = {toml}}} in a spec"


def ambiguous(place: str, cells: Sequence[Any], reading: str, option: str, other: str = "data") -> InputError:
    """A row or column too many gives a wrong regret that looks right, so a close call is the user's."""
    shown = ", ".join(map(str, cells[:4])) + ", ..." * (len(cells) > 4)
    return InputError(
        f"{place} ({shown}) could be {reading} or {other}. If it is {reading}, give "
        f"{how_to_say(option, True)}; if it is {other}, set {option} to false"
    )
