"""What the text of a cell can be, and what a row or column of cells can be."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

SPREADSHEET_ERROR = r"#(?:N/?[ADV]\b|[A-Z¡¿/0]+[!?])"  # #N/A, #DIV/0!, #WERT!


def matcher(pattern: str) -> Callable[[str], re.Match[str] | None]:
    return re.compile(pattern, re.IGNORECASE).fullmatch


is_integer = matcher(r"[+-]?\d+")
is_number = matcher(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?|true|false")
is_missing = matcher(rf"[+-]?(?:nan|inf|infinity)|n/?a|null|none|<na>|{SPREADSHEET_ERROR}")
is_date = matcher(
    r"(?:\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{4}(?:[-/]\d\d?|-?[QWM]\d\d?)|\d\d?/\d{4}"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|\d\d?:\d\d[:.\d]*)(?:[ T/].*)?"
)
is_total = matcher(r"\s*(?:(?:grand |sub)?totals?|sum|mean|average|avg|all|overall)[:.]?\s*")
# Names of columns that label the rows: wherever they stand, and only on the left.
is_id_name = matcher(r"unnamed: [\d.]+|index|idx|(?:.*[ _.-]|user|item|movie)?id|.*(?-i:[a-z]I[dD])")
is_index_name = matcher(r"|row|round|step|trial|iteration|date|name|label|arm|action")


def is_word(cell: str) -> bool:
    """Text that begins with a letter, so not a number with a unit, such as `5 kg`."""
    return cell[:1].isalpha() and not (is_number(cell) or is_missing(cell))


def value_of(cell: str) -> float:
    """The number, with either decimal mark, or NaN."""
    if not is_number(cell):
        return math.nan
    return float(cell.lower() == "true" if cell.isalpha() else cell.replace(",", "."))


def has_fractions(cells: Iterable[str]) -> bool:
    return any(value_of(cell) % 1 > 0 for cell in cells)


def counts(cells: Sequence[str]) -> bool:
    """Whether the cells read 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(all(cell == str(number) for number, cell in enumerate(cells, start)) for start in (0, 1))


def could_be_ids(cells: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Whether a row or column holds distinct whole numbers, unlike the `others` in form, size or order."""
    ids = np.array(list(map(value_of, cells)))
    numbers = [cell for other in others for cell in other if is_number(cell)]
    if len(set(ids)) < max(len(ids), 2) or not ((ids >= 0) & (ids % 1 == 0)).all() or not numbers:
        return False
    is_sorted = _rises(cells)
    # How likely data would be to have no decimal point, going by the others.
    chance = ((sum(map(bool, map(is_integer, numbers))) + 1) / (len(numbers) + 2)) ** len(ids)
    unlike_in_form = ids.min() > 0 and all(map(is_integer, cells)) and chance < 0.01
    # Among few numbers, the largest can be far ahead by chance.
    margin = 1.2 if is_sorted and len(ids) >= 3 and len(others) >= 3 else 3 if len(numbers) >= 8 else 10
    unlike_in_size = ids.max() > margin * max(1, *(abs(value_of(cell)) for cell in numbers))
    is_run = len(ids) >= 6 or (len(ids) >= 3 and len(others) >= 3 and counts(cells))
    unlike_in_order = is_sorted and is_run and 2 * sum(map(_rises, others)) < len(others)
    return bool(unlike_in_form or unlike_in_size or unlike_in_order)


def _rises(cells: Sequence[str]) -> bool:
    return bool((np.diff(list(map(value_of, cells))) > 0).all())
