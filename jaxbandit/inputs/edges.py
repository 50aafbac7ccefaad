"""A graph's edges: from pairs of nodes, a table, or what networkx gives and writes."""

import ast
import itertools
import re
import reprlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.inputs.cells import counts, is_id_name, is_number, matcher
from jaxbandit.inputs.files import read_numpy, read_text
from jaxbandit.inputs.table import Table, ambiguous, how_to_say, opened, positions
from jaxbandit.inputs.text import Row, Text

Node = int | str | tuple[Any, ...]

_is_whole = matcher(r"[+-]?\d+(?:\.0*)?|[+-]?\d\.\d+e\+\d\d")  # the last is how `numpy.savetxt` writes them
_is_tail = matcher(r"(?:from|source|src|tail|start|origin|init)(?:[ _]?node)?(?:[ _]?id)?")
_is_head = matcher(r"(?:to|target|dst|dest|head|end|destination|term)(?:[ _]?node)?(?:[ _]?id)?")
_is_weight = matcher(r"2|w|weight|cost|length|distance|time|capacity")
# networkx's `write_edgelist` ends each line with a dictionary, and leaves tuples without quotes.
_ATTRIBUTES = re.compile(r"[ \t,;]\{.*\}[ \t]*$", re.MULTILINE)
_TUPLE = re.compile(r"(?<![^\s,;])\([-+\d'][^()\"\n]*,[^()\"\n]*\)(?![^\s,;])")


class Graph(NamedTuple):
    edges: tuple[tuple[Node, Node], ...]
    directed: bool | None  # if it says so itself
    is_export: bool  # whether it has a form in which networkx saves graphs of either kind


def read_graph(value: Any) -> Graph:
    directed = None
    if hasattr(value, "is_directed") and callable(getattr(value, "edges", None)):
        value, directed = value.edges(), value.is_directed()
    elif type(value).__module__.startswith("networkx."):  # such as OutEdgeView, InEdgeDataView or EdgeView
        directed = type(value).__name__.startswith(("Out", "In"))
    with opened(value, "edges") as table:
        if table is None:
            rows, is_export = _from_rows(value)
        elif table.path is None:
            names, rows = list(map(str, table.file.columns)), table.file.to_numpy(object).tolist()
            ends = _ends(table, names, rows, is_spaced=False)
            rows, is_export = [[row[end] for end in ends] for row in rows], {"source", "target"} <= {*names}
        elif table.is_numpy:
            rows, is_export = _from_rows(read_numpy(table.path, table.array))
        else:
            rows, is_export = _from_text(table, read_text(table.path))
        return Graph(tuple((as_node(tail), as_node(head)) for tail, head in rows), directed, is_export)


def as_node(value: Any, is_part: bool = False) -> Any:
    """An integer, a string, or a tuple, whose parts may also be fractions. Specs write tuples as lists."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, list | tuple):
        return tuple(as_node(part, is_part=True) for part in value)
    if isinstance(value, int | float) and (value % 1 == 0 or (is_part and value == value)):
        return value if value % 1 else int(value)
    raise InputError(f"a node is an integer, a string or a tuple, not {reprlib.repr(value)}")


def is_grouped(edges: Iterable[Sequence[Any]]) -> bool:
    """Whether the edges that leave each node stand together, as networkx lists them."""
    tails = [tail for tail, _ in itertools.groupby(edge[0] for edge in edges)]
    return len(set(tails)) == len(tails)


def _from_rows(value: Any) -> tuple[list[Any], bool]:
    """An edge's two nodes may be followed by its key, and by its weight or attributes."""
    if not np.iterable(value):
        raise InputError(f"expected pairs of nodes, a graph or a table, not {reprlib.repr(value)}")
    rows = np.asarray(value).tolist() if hasattr(value, "shape") else list(value)
    rows = [row.tolist() if hasattr(row, "shape") else row for row in rows]
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, list | tuple) or not 2 <= len(row) <= 3 + isinstance(row[-1], Mapping):
            raise InputError(f"edge {number} must be a pair of nodes, not {reprlib.repr(row)}")
    return [row[:2] for row in rows], any(len(row) > 2 for row in rows)


def _from_text(table: Table, content: str) -> tuple[list[Any], bool]:
    content, attributes = _ATTRIBUTES.subn("", content)
    text = Text(content if '"' in content else _TUPLE.sub(r'"\g<0>"', content), table.header)
    rows, is_spaced = text.rows(text.used), text.separator == " "
    if max(len(row.cells) for row in rows) < 2:
        raise InputError("it must have two columns of nodes, but it has one")
    if table.header is None or table.header is True:
        rows = rows[_count_titles([row.cells for row in rows[:10]]) :]
    has_header = table.header
    if has_header is None:
        has_header = not attributes and _is_header(rows[0], [row.cells for row in rows[1:]], is_spaced)
    names, rows = (rows[0].cells, rows[1:]) if has_header else (None, rows)
    if not rows:
        raise InputError("it has a header, and no edges")
    if names and is_spaced and len(names) == len(rows[0].cells) - 1 > 1:  # an index has no name
        names = ["", *names]
    ends, width = _ends(table, names, [row.cells for row in rows], is_spaced), len(names or rows[0].cells)
    for line, cells in rows:
        # networkx leaves out the weight of an edge that has none.
        may_differ = is_spaced and len(cells) <= 3 and all(map(is_number, cells[2:]))
        if (len(cells) != width and not may_differ) or not all(any(cells[end : end + 1]) for end in ends):
            raise InputError(f"line {line} must name two nodes, in {width} cells, but its cells are {cells}")
    nodes = _nodes([row.cells[end] for row in rows for end in ends])
    if names:
        has_weights = {"source", "target", "weight"} <= {*names}
    else:
        has_weights = ends == [0, 1] and any(len(row.cells) > 2 for row in rows)
    return list(zip(nodes[::2], nodes[1::2], strict=True)), bool(attributes) or has_weights


def _count_titles(rows: list[list[str]]) -> int:
    """The lines above a header that names both ends, if none of them could be an edge."""
    at = next((at for at, cells in enumerate(rows) if _named_ends(cells)), 0)
    return 0 if any(len(cells) == len(rows[at]) and all(cells[:2]) for cells in rows[:at]) else at


def _named_ends(names: list[str]) -> list[int]:
    tails, heads = ([at for at, name in enumerate(names) if test(name)] for test in (_is_tail, _is_head))
    if {"source", "target"} <= {*names}:
        return [names.index("source"), names.index("target")]
    return tails + heads if len(tails) == len(heads) == 1 else []


def _is_header(first: Row, rows: list[list[str]], is_spaced: bool) -> bool:
    cells, nodes = first.cells, {cell for row in rows for cell in row[:2]}
    ends, known = _named_ends(cells), len({*cells[:2]} & nodes)
    if not rows:
        return bool(ends)
    if (len(cells) > 2 and not cells[0]) or (ends and known < 2):  # pandas and R give an index no name
        return True
    is_numbered, has_weight = all(map(_is_whole, nodes)), any(map(is_number, cells[2:]))
    if first.line == 1 and cells[0] == "0" and counts(cells):  # as pandas names columns by default
        if not (is_numbered or known):
            return True
        if is_spaced and is_grouped([cells, *rows]) and cells not in rows and len(cells) >= len(rows[0]):
            return False  # networkx writes no header
    elif not has_weight and any(map(is_number, rows[0][2 : len(cells)])) and not known:
        return True
    elif is_numbered:
        return not known and not any(map(_is_whole, cells[:2]))
    elif not ends and (known or has_weight or _TUPLE.fullmatch(cells[0])):
        return False
    raise ambiguous(f"line {first.line}", cells, "a header", "header", "an edge")


def _ends(table: Table, header: list[str] | None, rows: list[list[Any]], is_spaced: bool) -> list[int]:
    """The positions of the two columns that hold nodes."""
    names = header or [str(number + 1) for number in range(len(rows[0]) if rows else 0)]
    if table.columns is not None:
        if len(table.columns) != 2:
            raise InputError("columns must name two: where each edge starts, and where it ends")
        return positions(table.columns, names)
    if ends := _named_ends(names):
        return ends
    skipped = table.index_among(names)
    if (
        table.index is None
        and len(names) > 2
        and (not names[0] or is_id_name(names[0]))
        and not is_id_name(names[1])
    ):
        skipped = [0]
    kept = [position for position in range(len(names)) if position not in skipped]
    if len(kept) == 2:
        return kept
    if len(kept) < 2:
        raise InputError("it begins with one column, not two of nodes; below a title, give the header's line")
    if len(kept) == 3 and (not header or _is_weight(names[kept[2]])):
        firsts, thirds = ([str(row[at]) for row in rows if len(row) == len(names)] for at in kept[::2])
        could_be_ids = len(set(firsts)) == len(firsts) and all(map(_is_whole, [*firsts, *thirds]))
        is_said = is_spaced or table.index is not None or (header and names[kept[2]] != "2")
        if all(map(is_number, thirds)) and (is_said or not could_be_ids):
            return kept[:2]
    raise InputError(
        f"any two of its columns ({', '.join(names[:6])}) could be the nodes. Say which, as in "
        f"{how_to_say('columns', [names[position] for position in kept[:2]])}"
    )


def _nodes(cells: list[str]) -> list[Any]:
    """Integers if all of them are whole numbers. Otherwise text, or tuples where they are written as such."""
    if all(_is_whole(cell) and float(cell).is_integer() for cell in cells):
        return [int(cell) if cell.isdigit() else int(float(cell)) for cell in cells]
    times, spellings = Counter(map(as_node, cells)), dict[str, str]()
    for cell in times:
        plain = unicodedata.normalize("NFKC", cell).casefold().rstrip(".")
        other = spellings.setdefault(plain, cell)
        if other != cell and len(plain) > 2 and 1 in (times[cell], times[other]):
            raise InputError(
                f"{other!r} and {cell!r} could be two nodes or two spellings of one. "
                "Spell them alike, or give the edges as a list"
            )
    return list(map(_tuple_or_text, cells))


def _tuple_or_text(cell: str) -> Any:
    try:
        return ast.literal_eval(cell) if _TUPLE.fullmatch(cell) else cell
    except (ValueError, SyntaxError):
        return cell
