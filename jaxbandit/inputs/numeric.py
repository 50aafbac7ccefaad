"""The numbers of a table, as spreadsheets, pandas, R and NumPy save them."""

import math
import numbers
import re
import reprlib
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxbandit.errors import InputError
from jaxbandit.inputs.cells import as_text, is_number, is_word, matcher, value_of
from jaxbandit.inputs.files import read_numpy, read_text
from jaxbandit.inputs.header import find_header
from jaxbandit.inputs.labels import (
    could_be_totals,
    label_columns,
    refuse_column_of_totals,
    rows_named_total,
    sums_up,
)
from jaxbandit.inputs.limits import check_numbers
from jaxbandit.inputs.table import Table, ambiguous, how_to_say, positions
from jaxbandit.inputs.text import Row, Text

_could_be_thousands = matcher(r"[+-]?[1-9]\d{0,2},\d{3}")


def read_numbers(table: Table, is_vector: bool) -> tuple[NDArray[Any], list[str]]:
    """The table without its header, labels and totals, and the names of the columns that are left."""
    if table.path and table.is_numpy:
        return read_numpy(table.path, table.array), []
    if table.path:
        text = Text(read_text(table.path), table.header)
        header, sample = find_header(text, table.header, is_vector)
        if table.header is None and header is None and text.separator == ",":
            _refuse_column_of_decimal_commas(sample)
        decimal = _decimal_mark(text, sample)
        frame = text.parse(sample[0], decimal=decimal)
        header = header and header + ["?"] * (frame.shape[1] - len(header))
    else:
        frame, header, decimal = table.file, list(map(str, table.file.columns)), None
        check_numbers(frame.size, "it")
    names = header or [str(number + 1) for number in range(frame.shape[1])]

    skipped = table.index_among(names)
    if table.columns is None:
        skipped += label_columns(frame, header, find_ids=table.index is None)
        kept = sorted(set(range(len(names))) - set(skipped)) or list(range(len(names)))[-1:]
    else:
        kept = positions(table.columns, names)
    labels = [frame.iloc[:, position] for position in set(range(len(names))) - set(kept)]
    totals = rows_named_total([frame.index, *labels], len(frame))
    if table.totals:
        totals[-1:] |= not totals.any()
        frame = frame[~totals]

    values = _to_floats(frame, kept, decimal)
    if table.totals is None and values.size:
        values = _without_totals(values, totals, frame, decimal is not None)
    names = [names[position] for position in kept] if header else []
    if table.columns is None and values.size:
        refuse_column_of_totals(values, names)
    return values, names


def _refuse_column_of_decimal_commas(sample: list[Row]) -> None:
    """One column of `0,25` would read as two columns of integers."""
    lines = [",".join(row.cells) for row in sample]
    if all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines):
        for line in lines:
            if re.fullmatch(r"-0,\d+|0,\d\d+|-?\d+,0\d+", line):
                raise InputError(
                    f"{line!r} could be one number with a decimal comma, or two integers. Use decimal "
                    f"points for one column; for two, give {how_to_say('header', False)}"
                )


def _decimal_mark(text: Text, sample: list[Row]) -> str:
    commas = [cell for row in sample for cell in row.cells[:1000] if "," in cell and is_number(cell)]
    if text.separator == ";":  # the mark of a locale with decimal commas, even if the first rows are integers
        if not commas and any("." in cell and is_number(cell) for row in sample for cell in row.cells):
            return "."
        return "," if commas or re.search(r",(?<=\d,)\d", "\n".join(text.lines[sample[0].line :])) else "."
    if commas and all(map(_could_be_thousands, commas)):
        raise InputError(
            f"the comma in {commas[0]!r} could mark decimals or thousands; "
            "save the numbers with decimal points and no thousands separators"
        )
    return "," if commas else "."


def _to_floats(frame: pd.DataFrame, kept: list[int], decimal: str | None) -> NDArray[np.float64]:
    """The `kept` columns. `decimal` is a file's decimal mark; in a DataFrame, text is never a number."""
    data = frame.iloc[:, kept]
    if all(dtype.kind in "biuf" for dtype in data.dtypes):
        values = data.to_numpy(np.float64, na_value=np.nan)
    else:
        values = np.column_stack([_floats_of(column, decimal) for _, column in data.items()])
    if np.isfinite(values).all():
        return values
    row, column = np.argwhere(~np.isfinite(values))[0]
    cell = data.iloc[row : row + 1, column].tolist()[0]
    cell = as_text(cell) if isinstance(cell, bytes) else cell
    problem = "empty" if str(cell).strip() == "" else f"{reprlib.repr(cell)}, not a finite number"
    if isinstance(cell, str) and decimal and re.fullmatch(r"[-+\d\s]+[.,][\d.,]+", cell):
        problem += "; it may mark thousands, so save the numbers with one decimal mark and nothing else"
    elif isinstance(cell, str) and is_word(cell):
        problem += "; to skip a header, an index or totals, say so, as in " + how_to_say("totals", True)
    place = f"line {frame.index[row]}" if decimal else f"row {row + 1}"
    raise InputError(f"{place}, column {kept[column] + 1} is {problem}")


def _floats_of(column: pd.Series, decimal: str | None) -> NDArray[np.float64]:
    """Slowly, cell by cell, with NaN for what is not a number."""

    def convert(cell: Any) -> float:
        if not isinstance(cell, str):
            return float(cell) if isinstance(cell, numbers.Real | Decimal | np.bool_) else math.nan
        return value_of(cell.strip()) if decimal and other_mark not in cell else math.nan

    other_mark = "," if decimal == "." else "."
    return np.array(list(map(convert, column.tolist())), dtype=np.float64)


def _without_totals(
    values: NDArray[np.float64], named: NDArray[np.bool_], frame: pd.DataFrame, is_file: bool
) -> NDArray[np.float64]:
    """A row is left out if both its label and its numbers say that it is totals. One alone is a question."""
    if named.any() and not named.all():
        others = values[~named]
        doubtful = [row for row in np.flatnonzero(named).tolist() if not sums_up(values[row], others, 2e-2)]
        values = others
    else:
        doubtful = [len(values) - 1] * could_be_totals(values[-1], values[:-1])
    for row in doubtful:
        place = f"line {frame.index[row]}" if is_file else f"row {row + 1}"
        raise ambiguous(place, list(map(as_text, frame.iloc[row])), "a row of totals or means", "totals")
    return values
