"""A text table's lines, separator and cells."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxbandit.errors import InputError
from jaxbandit.inputs.cells import SPREADSHEET_ERROR
from jaxbandit.inputs.limits import MAX_LINES

SAMPLE_ROWS = 100
# A row that begins with #N/A is not a comment: dropping it would shift every later round.
_BLANK_OR_COMMENT = re.compile(rf"\s*(?:$|sep=.$|```|%|(?!{SPREADSHEET_ERROR})#)")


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
        first = self.used[: SAMPLE_ROWS if len(self.lines[self.used[-1]]) < 10**5 else 7]
        self.separator = _separator([self.lines[number] for number in first])
        self.sample = self.rows(first)

    def rows(self, numbers: list[int]) -> list[Row]:
        """These lines' cells, without the empty ones that end every line."""
        rows = list(self._split(numbers))
        width = max(len(list(itertools.dropwhile("".__eq__, reversed(row.cells)))) for row in rows)
        return [Row(line, cells[: width or 1]) for line, cells in rows]

    def even_rows(self, numbers: list[int], width: int) -> Iterator[Row]:
        """The same, filled up to `width` with empty cells. A longer row is refused."""
        for line, cells in self._split(numbers):
            if any(cells[width:]):
                raise InputError(f"line {line} has {len(cells)} cells, but line {numbers[0]} has {width}")
            yield Row(line, cells[:width] + [""] * (width - len(cells)))

    def _split(self, numbers: list[int]) -> Iterator[Row]:
        lines = (self.lines[number] for number in numbers)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        reader, start = csv.reader(lines, delimiter=self.separator, skipinitialspace=True), 0
        try:
            for cells in reader:
                yield Row(numbers[start], list(map(str.strip, cells)) or [""])
                start = reader.line_num  # a quoted cell may span lines
        except csv.Error as error:
            raise InputError(f"line {numbers[start]} is not a row of a table: {error}") from None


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
