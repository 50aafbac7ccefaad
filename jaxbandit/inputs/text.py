"""A text table's lines and separator, and its rows as pandas parses them."""

import contextlib
import csv
import functools
import io
import itertools
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.errors import InputError
from jaxbandit.inputs.cells import SPREADSHEET_ERROR, is_date, is_word
from jaxbandit.inputs.limits import MAX_LINES

_WIDE, _LEFT = 1000, 4  # the columns of a wide table, and those of them that may be labels
_LONG = 1000  # the rows of a long table
# A row that begins with #N/A is not a comment: dropping it would shift every later round.
_BLANK_OR_COMMENT = re.compile(rf"\s*(?:$|sep=.$|```|%|(?!{SPREADSHEET_ERROR})#)")
# Before 3.1, pandas' default parser loses a number's last bits.
_EXACT = {"float_precision": "round_trip"} if re.match(r"2\.|3\.0\.", pd.__version__) else {}


class Row(NamedTuple):
    line: int
    cells: list[str]


class Text:
    """The lines that are neither blank nor comments, from the header's line if the user gave it."""

    def __init__(self, text: str, header: int | None) -> None:
        if text.startswith("%%MatrixMarket"):
            raise InputError("it is a Matrix Market file; read it with scipy.io.mmread")
        if (count := text.count("\n")) > MAX_LINES:
            raise InputError(f"it has {count:,} lines, and the limit is {MAX_LINES:,}; save it as .npy")
        self.lines = ["", *text.replace("\N{MINUS SIGN}", "-").split("\n")]  # so that they count from 1
        self.used = [
            number
            for number, line in enumerate(self.lines)
            if line[:1].isdigit() or not _BLANK_OR_COMMENT.match(line)
        ]
        # Spreadsheets leave rows of bare separators below the data. Higher up, they are missing values.
        while self.used and not self.lines[self.used[-1]].strip(",; \t"):
            self.used.pop()
        if not self.used:
            raise InputError("the file holds no numbers")
        if type(header) is int:
            if header not in self.used:
                raise InputError(f"header is {header}, but that line is blank, a comment or past the end")
            self.used = self.used[self.used.index(header) :]
        # The layout is decided from the first lines, and from fewer of them if they are vast.
        first = self.used[: 50 if len(self.lines[self.used[-1]]) < 10**5 else 7]
        self.separator = _separator([self.lines[number] for number in first])
        self.sample = self.rows(first)

    def rows(self, numbers: list[int]) -> list[Row]:
        """These lines' cells, without the empty ones that end every line."""
        lines = (self.lines[number] for number in numbers)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        rows, start = [], 0
        try:
            for cells in reader:
                rows.append(Row(numbers[start], list(map(str.strip, cells)) or [""]))
                start = reader.line_num  # a quoted cell may span lines
        except csv.Error as error:
            raise InputError(f"line {numbers[start]} is not a row of a table: {error}") from None
        width = max(len(list(itertools.dropwhile("".__eq__, reversed(row.cells)))) for row in rows)
        return [Row(line, cells if any(cells[width:]) else cells[: width or 1]) for line, cells in rows]

    def parse(self, first: Row, decimal: str) -> pd.DataFrame:
        """The rows from `first` on, indexed by their lines. Columns that are not all numbers stay text."""
        numbers = self.used[self.used.index(first.line) :]
        try:
            frame = self._parse([self.lines[number] for number in numbers], first.cells, decimal)
        except pd.errors.ParserError as error:
            for line, cells in self.rows(numbers):
                if len(cells) > len(first.cells):
                    raise InputError(
                        f"line {line} has {len(cells)} cells, but line {first.line} has {len(first.cells)}"
                    ) from None
            raise InputError(f"not a table: {str(error).strip()}") from None
        if len(frame) < len(numbers):
            numbers = [row.line for row in self.rows(numbers)]
        has_gaps = numbers[-1] - numbers[0] >= len(frame)
        frame.index = numbers[: len(frame)] if has_gaps else frame.index + first.line
        spare = frame.columns[len(first.cells) :]
        return frame.drop(columns=[column for column in spare if (frame[column] == "").all()])

    def _parse(self, lines: list[str], first: list[str], decimal: str) -> pd.DataFrame:
        is_spaced = self.separator == " "
        read = functools.partial(
            pd.read_csv,
            sep=r"\s+" if is_spaced else self.separator,
            decimal=decimal,
            header=None,
            na_filter=False,
            skipinitialspace=True,
            low_memory=False,
            **_EXACT,
        )
        if len(first) > _WIDE:  # pandas spends so long on each column that NumPy is many times faster
            with contextlib.suppress(ValueError):
                skip: dict[Any, Any] = dict.fromkeys(range(_LEFT), lambda cell: 0.0)
                separator = None if is_spaced else self.separator
                right = np.loadtxt(
                    lines, delimiter=separator, comments=None, quotechar='"', converters=skip, ndmin=2
                )
                starts = ((separator or " ").join(line.split(separator, _LEFT)[:_LEFT]) for line in lines)
                left = read(io.StringIO("\n".join(starts)))
                if left.shape == (len(right), _LEFT):
                    return pd.concat(
                        [left, pd.DataFrame(right[:, _LEFT:], copy=False)], axis=1, ignore_index=True
                    )
        body = io.BytesIO("\n".join(lines).encode())
        if len(lines) < _LONG or not (is_word(first[0]) or is_date(first[0])):
            return read(body)
        return read(body, dtype={0: "S40"})  # as strings, labels would take longer than all the numbers


def _separator(lines: list[str]) -> str:
    """The separator of the cells, where a space stands for any run of white space."""
    # Titles and names may hold any punctuation, so only the later lines are asked.
    lines = [
        re.sub(r'"[^"]*"', "0", line).strip(" ").replace(",\t", ",") for line in lines[len(lines) // 2 :]
    ]
    found = {separator: sum(separator in line for line in lines) for separator in ";\t,"}
    if any(found.values()):
        return max(found, key=found.__getitem__)
    return " " if any(" " in line for line in lines) else ","
