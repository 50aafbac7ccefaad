"""What the text of a cell can be."""

import math
import re
from collections.abc import Callable, Sequence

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
# Names of columns that label the rows: wherever they stand, and only on the left.
is_id_name = matcher(r"unnamed: [\d.]+|index|idx|(?:.*[ _.-]|user|item|movie)?id|.*(?-i:[a-z]I[dD])")
is_index_name = matcher(r"|row|round|step|trial|iteration|date|name|label|arm|action")


def as_text(cell: object) -> str:
    return (cell.decode(errors="ignore") if isinstance(cell, bytes) else str(cell)).strip()


def is_word(cell: str) -> bool:
    """Text that begins with a letter, so not a number with a unit, such as `5 kg`."""
    return cell[:1].isalpha() and not (is_number(cell) or is_missing(cell))


def value_of(cell: str) -> float:
    """The number, with either decimal mark, or NaN."""
    if not is_number(cell):
        return math.nan
    return float(cell.lower() == "true" if cell.isalpha() else cell.replace(",", "."))


def counts(cells: Sequence[str]) -> bool:
    """Whether the cells read 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(all(cell == str(number) for number, cell in enumerate(cells, start)) for start in (0, 1))
