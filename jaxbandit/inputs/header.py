"""Which line of a table of numbers is its header, and where its data begin."""

import itertools
import statistics

from jaxbandit.errors import InputError
from jaxbandit.inputs.cells import (
    counts,
    is_date,
    is_id_name,
    is_index_name,
    is_integer,
    is_missing,
    is_number,
    is_word,
    value_of,
)
from jaxbandit.inputs.table import ambiguous, how_to_say
from jaxbandit.inputs.text import Row, Text


def find_header(text: Text, given: int | None, is_vector: bool) -> tuple[list[str] | None, list[Row]]:
    """The columns' names, if they have any, and the first rows of data. `given` is `Table.header`."""
    is_line = type(given) is int
    rows = text.sample if is_line else text.sample[_count_titles(text, given) :]
    first, *below = rows
    if not (_is_header(first, below, is_vector) if given is None else given):
        return None, rows
    if not below:
        raise InputError(f"line {first.line} reads as a header, and no numbers follow it")
    names, (line, cells) = first.cells, below[0]
    rest = [row.cells for row in below[1:]]
    # Above the ids of a pivot, pandas may write the name of its values over each column.
    is_grouped = given is None and rest and len(set(names)) < len(names) - 1
    if (not _has_values(cells) and any(map(_has_values, rest))) or (
        is_grouped and (_is_named(cells, rest) or _could_be_ids(cells, rest, integer_share=1))
    ):
        raise InputError(
            f"line {line} ({', '.join(cells[:4])}) could be more of the header, such as units, or a row "
            f"of data. If the header ends there, give {how_to_say('header', line)}"
        )
    # R's write.table has no name for its row names. After commas, the extra cell may be a decimal.
    if len(names) == len(cells) - 1 and text.separator != ",":
        names = ["", *names]
    if len(names) != len(cells):
        raise InputError(
            f"line {line} has {len(cells)} cells, but the header on line {first.line} has {len(names)}. "
            "With decimal commas, separate the cells by semicolons; "
            f"if it is a title, give {how_to_say('header', False)}"
        )
    # A header of two lines may leave gaps in the second.
    if is_line and len(upper := text.rows([first.line - 1])[0].cells) == len(names):
        names = [name or other for name, other in zip(names, upper, strict=True)]
    return names, below


def _has_values(cells: list[str]) -> bool:
    """Whether the cells hold a number, or are a row whose numbers are all missing."""
    if any(map(is_number, cells)):
        return True
    has_names = any(is_word(cell) or is_date(cell) for cell in cells[1:])
    return not has_names and bool(is_date(cells[0]) or any(map(is_missing, cells)))


def _count_titles(text: Text, given: int | None) -> int:
    """How many lines stand above the header, or above the data if there is none."""
    rows, separator = text.sample, text.separator
    width = statistics.mode(len(row.cells) for row in reversed(rows))

    def could_be_title(cells: list[str]) -> bool:
        return not _has_values(cells) or not (is_number(cells[0]) or (len(cells) >= width and all(cells)))

    top = list(itertools.takewhile(could_be_title, (row.cells for row in rows)))
    while top and _has_values(top[-1]) and len(top[-1]) >= width - 1:
        top.pop()  # a row of data with a gap
    if not top or len(top) == len(rows):
        return 0
    full = [cells for cells in top if len(cells) == width and any(cells[width > 1 :])]
    if full:
        return top.index(min(full, key=lambda cells: cells.count("")))
    last, data = rows[len(top) - 1], [row.cells for row in rows[len(top) :]]
    if given is False or not any(last.cells) or len(data[0]) < width or _is_named(data[0], data[1:]):
        return len(top)
    # The last of the lines is short: a title, or a header with no name for the index.
    labels = [cells[0] for cells in data]
    if len(last.cells) == width - 1 and separator != ",":
        if any(value_of(cell) % 1 > 0 for cell in labels):
            return len(top)
        # R quotes the names, and pandas leaves a space before them.
        if given or text.lines[last.line][0] in '" ' or counts(labels) or not is_number(labels[0]):
            return len(top) - 1
        raise ambiguous(f"line {last.line}", last.cells, "a header", "header", "a title")
    # Too few names are a mistake, as is one name above what may be a column of decimal commas.
    is_pairs = len(last.cells) == 1 and width == 2 and all(is_integer("".join(cells)) for cells in data)
    return len(top) - (is_pairs or (separator != " " and any(last.cells[1:])))


def _is_named(cells: list[str], rows: list[list[str]]) -> bool:
    """Whether the cells can only be names, though some may be numbers, as in `Date,7203,6758`."""
    if not _has_values(cells):
        return any(cells)
    if not rows or len(cells) == 1:
        return False
    corner, labels = cells[0], [row[0] for row in rows]
    has_fractions = any(value_of(cell) % 1 > 0 for cell in cells[1:100])
    if is_date(labels[0]) and (not corner or is_word(corner)) and not has_fractions:
        return True
    if not corner:  # pandas' index has no name, but a row of data may begin with an empty cell too
        return counts(cells[1:]) and len(set(labels)) == len(labels)
    is_mostly_words = 2 * _words_above_numbers(cells[:100], rows[0]) > len(cells[:100])
    # Above other words, such as `leg`, `arm` may be one more label.
    names_index = is_index_name(corner) and (not is_word(labels[0]) or counts(cells[1:]))
    return bool(names_index or is_id_name(corner) or is_mostly_words)


def _words_above_numbers(cells: list[str], row: list[str]) -> int:
    return sum(is_word(cell) and bool(is_number(under)) for cell, under in zip(cells, row, strict=False))


def _is_header(first: Row, below: list[Row], is_vector: bool) -> bool:
    cells, rows = first.cells, [row.cells for row in below]
    if _is_named(cells, rows) or (rows and counts(cells) and len(cells) == len(rows[0]) - 1):
        return True
    if not rows:
        return False
    is_short = len(rows) > 1 and len(cells) == len(rows[0]) - 1 > 1
    cells, rows = cells[:100], [row[:100] for row in rows]  # they tell as much as all the columns
    numbers = [cell for row in rows for cell in row if is_number(cell)]
    integers = sum(map(bool, map(is_integer, numbers)))
    if cells[0] == "0" and counts(cells):  # as pandas names columns by default
        is_large = len(cells) >= 3 or (len(cells) == 2 and len(rows) >= 10)
        if not integers and (is_large or any(cell.endswith(".0") for cell in numbers)):
            return True  # whatever wrote these rows would have written 0.0 and 1.0 in a row of data
        # Rows that mix integers with decimals were typed by hand. A vector's length is checked elsewhere.
        is_doubtful = len(cells) >= 3 or not integers or (integers == len(numbers) and not is_vector)
    else:
        is_doubtful = (
            _words_above_numbers(cells, rows[0]) > 0
            or (not cells[0] and len(cells) > 2 and all(cells[1:]))
            or is_short
            or bool(cells[0] and is_index_name(cells[0]))
            or (is_word(cells[0]) and bool(is_date(rows[0][0])))
            or _could_be_ids(cells, rows, integer_share=(integers + 1) / (len(numbers) + 2))
        )
    if is_doubtful:
        raise ambiguous(f"line {first.line}", cells, "a header", "header")
    return False


def _could_be_ids(cells: list[str], rows: list[list[str]], integer_share: float) -> bool:
    """Whether the cells are distinct whole numbers, and unlike the rows below in form or in size."""
    columns = [column for column, cell in enumerate(rows[0][: len(cells)]) if is_number(cell)]
    ids = [value_of(cells[column]) for column in columns]
    if len(set(ids)) < max(len(ids), 2) or not all(each >= 0 and each % 1 == 0 for each in ids):
        return False
    # By chance, a row of data would seldom be written without a single decimal point.
    if (
        min(ids) > 0
        and all(is_integer(cells[column]) for column in columns)
        and integer_share ** len(ids) < 0.01
    ):
        return True
    values = (value_of(row[column]) for row in rows for column in columns if column < len(row))
    largest = max([1, *map(abs, values)])
    if len(ids) >= 3 and len(rows) >= 5 and ids == sorted(ids):
        return max(ids) > 1.2 * largest or (counts(cells) and len(rows) >= 10)
    return min(ids) > 0 and max(ids) > (3 if len(rows) >= 5 else 10) * largest
