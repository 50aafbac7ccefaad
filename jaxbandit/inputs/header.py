"""Which line of a table of numbers is its header, and where its data begin."""

import statistics

from jaxbandit.errors import InputError
from jaxbandit.inputs.cells import (
    could_be_ids,
    counts,
    has_fractions,
    is_date,
    is_id_name,
    is_index_name,
    is_integer,
    is_missing,
    is_number,
    is_word,
)
from jaxbandit.inputs.table import ambiguous, how_to_say
from jaxbandit.inputs.text import Row, Text


def find_header(text: Text, given: int | None, is_vector: bool) -> tuple[list[str] | None, list[Row]]:
    """The columns' names, if they have any, and the first rows of data. `given` is `Table.header`."""
    rows = text.sample if type(given) is int else _below_titles(text, given)
    has_header = _begins_with_header(rows, is_vector) if given is None else given
    if has_header is None:
        raise ambiguous(f"line {rows[0].line}", rows[0].cells, "a header", "header")
    if not has_header:
        return None, rows
    if len(rows) == 1:
        raise InputError(f"line {rows[0].line} reads as a header, and no numbers follow it")
    (header_line, names), (line, cells) = rows[:2]
    # Above the ids of a pivot, pandas may repeat the name of its values over each column.
    is_repeated = given is None and len(set(names)) < len(names) - 1
    has_units = not _has_values(cells) and any(_has_values(row.cells) for row in rows[2:])
    if has_units or (is_repeated and _begins_with_header(rows[1:], is_vector) is not False):
        raise InputError(
            f"line {line} ({', '.join(cells[:4])}) could be more of the header, such as units, or a row "
            f"of data. If the header ends there, give {how_to_say('header', line)}"
        )
    # R and pandas may write no name for the index. R then quotes the names, and pandas begins with a space.
    labels = [row.cells[0] for row in rows[1:]]
    has_index = given or text.lines[header_line][0] in '" ' or counts(labels) or not is_number(labels[0])
    if len(names) == len(cells) - 1 and text.separator != ",":  # after a comma, it may be a decimal
        if not has_index:
            raise ambiguous(f"line {header_line}", names, "a header", "header", "a title")
        names = ["", *names]
    if len(names) != len(cells):
        raise InputError(
            f"line {line} has {len(cells)} cells, but the header on line {header_line} has {len(names)}. "
            "With decimal commas, separate the cells by semicolons; "
            f"if it is a title, give {how_to_say('header', False)}"
        )
    # A header of two lines may leave gaps in the second.
    if type(given) is int and len(upper := text.rows([header_line - 1])[0].cells) == len(names):
        names = [name or other for name, other in zip(names, upper, strict=True)]
    return names, rows[1:]


def _has_values(cells: list[str]) -> bool:
    """Whether the cells hold a number, or are a row whose numbers are all missing."""
    has_names = any(is_word(cell) or is_date(cell) for cell in cells[1:])
    is_blank_row = not has_names and bool(is_date(cells[0]) or any(map(is_missing, cells)))
    return is_blank_row or any(map(is_number, cells))


def _below_titles(text: Text, given: int | None) -> list[Row]:
    """The sample without the lines on top that neither begin with a number nor fill the table's width."""
    rows = text.sample
    width = statistics.mode(len(row.cells) for row in reversed(rows))
    is_body = [is_number(cells[0]) or (len(cells) == width and all(cells[1:])) for _, cells in rows]
    top = next((at for at, is_in in enumerate(is_body) if is_in), 0)
    if not top or _begins_with_header(rows[top:], is_vector=False):
        return rows[top:]
    # No header follows. The last of those lines may be data with a gap, or a header that lacks a name.
    while top and _has_values(rows[top - 1].cells) and len(rows[top - 1].cells) >= width - 1:
        top -= 1
    if not top or given is False:
        return rows[top:]
    names, labels = rows[top - 1].cells, [row.cells[0] for row in rows[top:]]
    has_index = not has_fractions(labels) and (text.separator != "," or is_integer(labels[0]))
    is_header = (len(names) == width and any(names[1:])) or (len(names) == width - 1 and has_index)
    return rows[top - 1 :] if is_header else rows[top:]


def _begins_with_header(rows: list[Row], is_vector: bool) -> bool | None:
    """None if the first row could be either. A hundred columns tell as much as all of them."""
    if not _has_values(rows[0].cells):
        return any(rows[0].cells)
    if len(rows) == 1:
        return False
    cells, *below = (row.cells[:100] for row in rows)
    corner, label = cells[0], below[0][0]
    is_short = len(rows[0].cells) == len(rows[1].cells) - 1
    columns = [at for at, cell in enumerate(below[0][: len(cells)]) if is_number(cell)]
    words = sum(is_word(cells[at]) for at in columns)
    # As in `Date,7203,6758` or `userId,12,47`. But above other words, such as `leg`, `arm` is one more label.
    names_dates = is_date(label) and (is_word(corner) or not corner)
    names_index = corner and is_index_name(corner)
    if 2 * words > len(cells) or is_id_name(corner) or (names_index and not is_word(label)):
        return True
    if (names_dates and not has_fractions(cells)) or (is_short and counts(cells)):
        return True
    if cells[1:] and is_index_name(corner) and counts(cells[1:]):  # as pandas writes `,0,1,2`
        return len({row[0] for row in below}) == len(below) or None
    ids, *others = ([row[at] for at in columns if at < len(row)] for row in (cells, *below))
    if corner == "0" and counts(ids):
        return _is_default_header(len(ids), below, is_vector)
    has_no_corner = (is_short and len(below) > 1) or (not corner and len(cells) > 2 and all(cells[1:]))
    # The last row may be totals, which are large too.
    is_unlike = could_be_ids(ids, others[: max(5, len(others) - 1)])
    return None if words or names_dates or names_index or has_no_corner or is_unlike else False


def _is_default_header(width: int, below: list[list[str]], is_vector: bool) -> bool | None:
    """Whether a first row `0,1,2` is how pandas names columns by default."""
    numbers = [cell for row in below for cell in row if is_number(cell)]
    integers = sum(map(bool, map(is_integer, numbers)))
    if not integers:  # whatever wrote these rows would have written 0.0 and 1.0 in a row of data
        is_large = width >= 3 or (width == 2 and len(below) >= 10)
        return is_large or any(cell.endswith(".0") for cell in numbers) or None
    # Rows that mix integers with decimals were typed by hand. A vector's length is checked elsewhere.
    return None if width >= 3 or (integers == len(numbers) and not is_vector) else False
