"""The numbers of a table, as spreadsheets, pandas, R and NumPy save them."""

import itertools
import math
import numbers
import re
import reprlib
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxbandit.errors import InputError
from jaxbandit.inputs.cells import is_number, is_total, is_word, matcher, value_of
from jaxbandit.inputs.files import read_text
from jaxbandit.inputs.header import find_header
from jaxbandit.inputs.labels import could_be_totals, label_columns, sums_up
from jaxbandit.inputs.limits import check_numbers
from jaxbandit.inputs.table import Table, ambiguous, how_to_say, positions
from jaxbandit.inputs.text import SAMPLE_ROWS, Text

_Number = numbers.Real | Decimal | np.bool_
_could_be_thousands = matcher(r"[+-]?[1-9]\d{0,2},\d{3}")


def read_numbers(table: Table, is_vector: bool) -> tuple[NDArray[np.float64], list[str]]:
    """The table without its header, labels and totals, and the names of the columns that are left."""
    body = _Frame(table.file) if table.path is None else _File(table.path, table.header, is_vector)
    if not body.sample or not body.sample[0]:
        raise InputError("it is empty")
    names = body.header or [str(number + 1) for number in range(len(body.sample[0]))]
    skipped = table.index_among(names)
    if table.columns is None:
        skipped += label_columns(body.sample, body.header, find_ids=table.index is None)
        kept = sorted(set(range(len(names))) - set(skipped)) or [len(names) - 1]
    else:
        kept = positions(table.columns, names)
    values, totals = body.read(kept, sorted(set(range(len(names))) - set(kept)))
    if table.totals:
        totals[-1] |= not totals.any()
    if table.totals is False or totals.all():
        totals[:] = False

    if (faults := ~np.isfinite(values) & ~totals[:, None]).any():
        row, column = np.argwhere(faults)[0]
        place, cells = body.row(row)
        raise InputError(f"{place}, column {kept[column] + 1} is {_describe(cells[kept[column]])}")
    data = values[~totals] if totals.any() else values
    # A row is left out if both its label and its numbers say that it is totals. One alone is a question.
    doubtful = [row for row in np.flatnonzero(totals).tolist() if not sums_up(values[row], data, 2e-2)]
    doubtful += [len(data) - 1] * (not totals.any() and could_be_totals(data[-1], data[:-1]))
    if doubtful and table.totals is None:
        raise ambiguous(*body.row(doubtful[0]), "a row of totals or means", "totals")
    names = [names[at] for at in kept] if body.header else []
    has_total = table.columns is None and len(names) > 2 and is_total(names[-1])
    if has_total and sums_up(data[:, -1], data[:, :-1].T, 1e-2):
        raise InputError(
            f"the column {names[-1]!r} could be totals or data. To skip it, add it to the index, or list the "
            f"columns to read, as in {how_to_say('columns', names[:2])}"
        )
    return data, names


def _describe(cell: Any) -> str:
    text = str(cell).strip()
    problem = f"{reprlib.repr(cell)}, not a finite number" if text else "empty"
    if isinstance(cell, str) and re.fullmatch(r"[-+\d\s]+[.,][\d.,]+", text):
        return f"{problem}; it may mark thousands, so save the numbers with one decimal mark and nothing else"
    if is_word(text):
        return f"{problem}; to skip a header, an index or totals, say so, as in {how_to_say('totals', True)}"
    return problem


class _File:
    """The rows below a text's header."""

    def __init__(self, path: Path, header: int | None, is_vector: bool) -> None:
        self.text = text = Text(read_text(path), header)
        self.header, rows = find_header(text, header, is_vector)
        self.sample, self.width = [row.cells for row in rows], len(rows[0].cells)
        self.lines = text.used[text.used.index(rows[0].line) :]
        if header is None and self.header is None and text.separator == ",":
            _refuse_column_of_decimal_commas(list(map(",".join, self.sample)))

    def read(self, kept: list[int], labels: list[int]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The `kept` columns, with NaN for what is not a number, and which rows are labelled as totals."""
        separator, wrong_mark = self.text.separator, "." if self._has_decimal_commas() else ","
        lines = (self.text.lines[number].rstrip(separator) for number in self.lines)
        if wrong_mark == "." and separator != ",":
            lines = (line.replace(".", ":").replace(",", ".") for line in lines)
        readers: dict[Any, Any] = dict.fromkeys(labels, lambda cell: bool(is_total(cell)))
        try:
            delimiter = None if separator == " " else separator
            table = np.loadtxt(lines, comments=None, delimiter=delimiter, converters=readers, quotechar='"')
            table = table.reshape(len(self.lines), self.width)
        except ValueError:  # cell by cell is slower, but reads True and "0,5", and finds a mistake's place
            readers |= dict.fromkeys(kept, lambda cell: math.nan if wrong_mark in cell else value_of(cell))
            rows = self.text.even_rows(self.lines, self.width)
            values = (readers[at](cell) for row in rows for at, cell in enumerate(row.cells))
            table = np.fromiter(values, np.float64).reshape(-1, self.width)
        return table.take(kept, axis=1), np.count_nonzero(table[:, labels], axis=1) > 0

    def row(self, number: int) -> tuple[str, list[Any]]:
        line, cells = next(itertools.islice(self.text.even_rows(self.lines, self.width), number, None))
        return f"line {line}", cells

    def _has_decimal_commas(self) -> bool:
        cells = [cell for row in self.sample for cell in row[:1000] if is_number(cell)]
        commas = [cell for cell in cells if "," in cell]
        # Semicolons go with decimal commas, even if the first rows are integers.
        if self.text.separator == ";" and (commas or "." not in "".join(cells)):
            return any(re.search(r"\d,\d", self.text.lines[number]) for number in self.lines)
        if commas and all(map(_could_be_thousands, commas)):
            raise InputError(
                f"the comma in {commas[0]!r} could mark decimals or thousands; "
                "save the numbers with decimal points and no thousands separators"
            )
        return bool(commas)


def _refuse_column_of_decimal_commas(lines: list[str]) -> None:
    """One column of `0,25` would read as two columns of integers."""
    telling = next(filter(matcher(r"-0,\d+|0,\d\d+|-?\d+,0\d+"), lines), None)
    if telling and all(map(matcher(r"-?\d+(,\d+)?"), lines)):
        raise InputError(
            f"{telling!r} could be one number with a decimal comma, or two integers. Use decimal "
            f"points for one column; for two, give {how_to_say('header', False)}"
        )


class _Frame:
    """A DataFrame's rows, read as `_File` reads a text's. Here, text is never a number."""

    def __init__(self, frame: pd.DataFrame) -> None:
        check_numbers(frame.size, "it")
        self.frame, self.header = frame, list(map(str, frame.columns))
        self.sample = frame.head(SAMPLE_ROWS).to_numpy(object).tolist()

    def read(self, kept: list[int], labels: list[int]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        data, totals = self.frame.iloc[:, kept], np.zeros(len(self.frame), bool)
        if not all(dtype.kind in "biuf" for dtype in data.dtypes):
            data = data.map(lambda cell: cell if isinstance(cell, _Number) else math.nan)
        for column in self.frame.index, *(self.frame.iloc[:, at] for at in labels):
            if column.dtype.kind == "O":
                totals |= [bool(is_total(str(cell))) for cell in column.tolist()]
        return data.to_numpy(np.float64, na_value=np.nan), totals

    def row(self, number: int) -> tuple[str, list[Any]]:
        return f"row {number + 1}", self.frame.iloc[number].tolist()
