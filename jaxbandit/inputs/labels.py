"""Which columns of a table only label its rows, and which rows only sum up the others."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxbandit.errors import InputError
from jaxbandit.inputs.cells import (
    as_text,
    counts,
    is_date,
    is_id_name,
    is_index_name,
    is_integer,
    is_number,
    is_word,
    matcher,
    value_of,
)
from jaxbandit.inputs.table import ambiguous, how_to_say

_SAMPLE_ROWS = 200
# x, y, a, x1, V2, 0; but not the letters that usually count rows.
_is_data_name = matcher(r"[^ijknt]|.*\d")
# Names that ids often have, but measurements too.
_is_doubtful_name = matcher(
    r"[it]|no\.?|nr|key|code|year|month|week|day|time|timestamp|period|epoch|episode"
    r"|user|customer|subject|item|product|movie|sku|ticker"
)
_is_yes_or_no = matcher(r"yes|no|[ynft]")
is_total = matcher(r"\s*(?:(?:grand |sub)?totals?|sum|mean|average|avg|all|overall)[:.]?\s*")


def label_columns(frame: pd.DataFrame, names: list[str] | None, find_ids: bool) -> list[int]:
    """The positions of the columns of text, and with `find_ids` those of ids."""
    labels: list[int] = []
    for position, dtype in enumerate(frame.dtypes):
        name = names[position] if names else None
        is_left = find_ids and position == len(labels) < frame.shape[1] - 1
        is_named = name is not None and ((find_ids and is_id_name(name)) or (is_left and is_index_name(name)))
        if dtype.kind in "biuf" and not (is_left or is_named):
            continue
        cells = _first_cells(frame.iloc[:, position])
        if is_named:
            is_named = not any(value_of(cell) % 1 > 0 for cell in cells)
            is_doubtful = is_left and not is_named
        else:
            is_doubtful = is_left and _could_be_ids(name, cells, frame.iloc[:_SAMPLE_ROWS, position + 1 :])
        if is_doubtful:
            raise ambiguous(f"column {position + 1}" + f", {name!r}" * bool(name), cells, "an index", "index")
        if is_named or dtype.kind in "mM" or (len(frame) > 1 and _is_text(cells)):
            labels.append(position)
    return labels


def _first_cells(column: pd.Series) -> list[str]:
    if not any(map(as_text, column.iloc[:_SAMPLE_ROWS])):
        column = column[column != ""]  # remarks may begin far down
    cells = (as_text(cell) for cell in column.iloc[:_SAMPLE_ROWS].dropna())
    return [cell for cell in cells if cell and not is_total(cell)]


def _is_text(cells: list[str]) -> bool:
    """Names or dates. Amounts such as `5 kg`, and answers such as `yes`, are data in the wrong form."""
    if any(map(is_number, cells)) or (all(map(_is_yes_or_no, cells)) and len(set(cells)) < len(cells)):
        return False
    return 2 * sum(bool(is_word(cell) or is_date(cell)) for cell in cells) >= max(len(cells), 1)


def _could_be_ids(name: str | None, cells: list[str], others: pd.DataFrame) -> bool:
    """Whether they are distinct whole numbers that count, or that are unlike the `others` in form or size."""
    if not all(map(is_integer, cells)) or (name and _is_data_name(name)):
        return False
    ids = list(map(int, cells))
    values = np.abs(others.iloc[:, :100].select_dtypes(["number", "bool"]).to_numpy(np.float64, na_value=0))
    fractions = np.mean(np.modf(values)[0] > 0) if values.size else 0
    if len(set(ids)) < max(len(ids), 2 if fractions > 0.5 else 3) or min(ids) < 0:
        return False
    if counts(cells) or (name and _is_doubtful_name(name)):
        return True
    is_sorted, is_long = ids == sorted(ids), len(ids) >= 10
    if len(ids) < 3 or not (is_sorted or (is_long and not name)):
        return False
    is_consecutive = is_sorted and ids[-1] - ids[0] == len(ids) - 1
    if is_consecutive and (fractions or is_long):
        return True
    large = 10 * values.max(initial=1)
    return min(ids) > large or (not name and max(ids) >= (10 if fractions else large))


def rows_named_total(labels: list[pd.Series | pd.Index], count: int) -> NDArray[np.bool_]:
    named = np.zeros(count, dtype=bool)
    for column in labels:
        cells = np.asarray(column)
        # A label that marks totals anywhere does so near the top or the bottom too.
        if cells.dtype.kind in "OS":
            ends = {*cells[:_SAMPLE_ROWS], *cells[-_SAMPLE_ROWS:]}
            for cell in filter(lambda cell: is_total(as_text(cell)), ends):
                named |= column.isin([cell])
    return named


def sums_up(row: NDArray[np.float64], others: NDArray[np.float64], tolerance: float) -> bool:
    """Whether `row` holds the sums or the means of the `others`, to a share of each one's size."""
    sums = others.sum(axis=0)
    return any(np.allclose(row, each, rtol=tolerance, atol=1e-12) for each in (sums, sums / len(others)))


def could_be_totals(row: NDArray[np.float64], others: NDArray[np.float64]) -> bool:
    """Whether a row with no such label sums up the others, and not as (1, 1) does for (1, 0) and (0, 1)."""
    if len(row) < 2 or len(others) < 3 or not sums_up(row, others, 1e-3):
        return False
    # Nor is a centre suspect, or the last of rows that hardly differ.
    low, high, mean = others.min(axis=0), others.max(axis=0), others.mean(axis=0)
    is_telling = (np.count_nonzero(others, axis=0) >= 3) & (others != row).all(axis=0) & (np.abs(row) > 1e-9)
    is_mean = (np.abs(row - mean) <= 2e-3 * others.std(axis=0)).all() & ~np.isclose(row, (low + high) / 2)
    return bool((is_telling & (is_mean | np.isclose(row, mean * len(others), rtol=1e-3))).any())


def refuse_column_of_totals(values: NDArray[np.float64], names: list[str]) -> None:
    if len(names) > 2 and is_total(names[-1]) and sums_up(values[:, -1], values[:, :-1].T, 1e-2):
        raise InputError(
            f"the column {names[-1]!r} could be totals or data. To skip it, add it to the index, or list the "
            f"columns to read, as in {how_to_say('columns', names[:2])}"
        )
