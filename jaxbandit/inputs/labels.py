"""Which columns of a table only label its rows, and which rows only sum up the others."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxbandit.inputs.cells import (
    could_be_ids,
    counts,
    has_fractions,
    is_date,
    is_id_name,
    is_index_name,
    is_integer,
    is_number,
    is_total,
    is_word,
    matcher,
)
from jaxbandit.inputs.table import ambiguous

# x, y, a, x1, V2, 0; but not the letters that usually count rows.
_is_data_name = matcher(r"[^ijknt]|.*\d")
# Names that ids often have, but measurements too.
_is_doubtful_name = matcher(
    r"[it]|no\.?|nr|key|code|year|month|week|day|time|timestamp|period|epoch|episode"
    r"|user|customer|subject|item|product|movie|sku|ticker"
)
_is_yes_or_no = matcher(r"yes|no|[ynft]")


def label_columns(sample: list[list[Any]], names: list[str] | None, find_ids: bool) -> list[int]:
    """The positions of the columns of text, and with `find_ids` those of ids, going by the first rows."""
    width, labels = len(sample[0]), list[int]()

    def column(at: int) -> list[str]:
        cells = (str(row[at]).strip() for row in sample if at < len(row))
        return [cell for cell in cells if cell not in ("", "nan", "None", "<NA>") and not is_total(cell)]

    for at in range(width if len(sample) > 1 or names else 0):
        name = names[at] if names else None
        is_left = find_ids and at == len(labels) < width - 1
        is_named = name is not None and ((find_ids and is_id_name(name)) or (is_left and is_index_name(name)))
        if not (is_left or is_named) and is_number(str(sample[0][at])):
            continue
        cells = column(at)
        if (is_named and not has_fractions(cells)) or (len(sample) > 1 and _is_text(cells)):
            labels.append(at)
        elif is_left and (is_named or _could_be_index(name, cells, map(column, range(at + 1, width)[:100]))):
            raise ambiguous(f"column {at + 1}" + f", {name!r}" * bool(name), cells, "an index", "index")
    return labels


def _is_text(cells: list[str]) -> bool:
    """Names or dates. Amounts such as `5 kg`, and answers such as `yes`, are data in the wrong form."""
    if any(map(is_number, cells)) or (all(map(_is_yes_or_no, cells)) and len(set(cells)) < len(cells)):
        return False
    return 2 * sum(bool(is_word(cell) or is_date(cell)) for cell in cells) >= max(len(cells), 1)


def _could_be_index(name: str | None, cells: list[str], others: Iterator[list[str]]) -> bool:
    if not all(map(is_integer, cells)) or len(set(cells)) < len(cells) or (name and _is_data_name(name)):
        return False
    if counts(cells) or (name and _is_doubtful_name(name)):
        return len(cells) >= 3 or (len(cells) == 2 and not any(map(is_integer, next(others))))
    # A column with a name of its own is more likely a measurement.
    is_suspect = not name or (len(cells) >= 5 and cells == sorted(cells, key=int))
    return is_suspect and could_be_ids(cells, list(others))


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
