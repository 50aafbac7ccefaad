"""Whatever a user gives as an array, as finite float64, or an error that names the place."""

import decimal
import math
import numbers
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxbandit.errors import InputError
from jaxbandit.inputs.columns import remember
from jaxbandit.inputs.files import read_numpy
from jaxbandit.inputs.limits import MAX_ENTRY, check_numbers
from jaxbandit.inputs.numeric import read_numbers
from jaxbandit.inputs.table import opened

Floats = NDArray[np.float64]

_SHAPES = {0: "a single number", 1: "a vector (1 axis)", 2: "a matrix (2 axes)"}


def as_array(value: Any, ndim: int, name: str) -> Floats:
    """A read-only, finite float64 copy of `value` with `ndim` axes.

    `value` is anything NumPy can convert, a DataFrame, a path or a `Table`. Errors begin with `name`,
    and count rows and columns from 1.
    """
    with opened(value, name) as table:
        columns = () if table else getattr(value, "columns", ())
        if table and table.path and table.is_numpy:
            value = read_numpy(table.path, table.array)
        elif table:
            value, columns = read_numbers(table, is_vector=ndim == 1)
        array = _to_floats(value)
        if (table or len(columns)) and ndim == 1 and array.ndim == 2 and 1 in array.shape:
            array = array.ravel()
        _check(array, ndim)
    array.flags.writeable = False
    if len(columns):
        remember(array, columns)
    return array


def _to_floats(value: Any) -> Floats:
    check_numbers(math.prod(claimed_shape(value)), "it")
    if hasattr(value, "toarray"):  # a sparse matrix
        value = value.toarray()
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(np.float64), np.nan)
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(_describe_ragged(value)) from None
    if array.dtype.kind in "mM":
        raise InputError("expected numbers, not dates or durations")
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        for index, cell in np.ndenumerate(np.asarray(value, dtype=object)):
            if not isinstance(cell, numbers.Real | decimal.Decimal | np.bool_):
                raise InputError(f"{_place(index)} is {reprlib.repr(cell)}, not a real number")
    try:
        return np.array(array, dtype=np.float64, order="C")
    except OverflowError:
        raise InputError("an entry is too large for a float") from None


def claimed_shape(value: Any) -> tuple[int, ...]:
    """The shape that converting it would give. Views, ranges and repeated rows are small until then."""
    shape: tuple[int, ...] = ()
    while isinstance(value, list | tuple | range) and value and len(shape) < 8:
        shape, value = (*shape, len(value)), value[0]
    return (*shape, *getattr(value, "shape", ()))


def _describe_ragged(rows: Any) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for number, length in enumerate(lengths, start=1):
        if length != lengths[0]:
            return f"row {number} has length {length}, but row 1 has length {lengths[0]}"
    return "its entries are nested to different depths"


def _check(array: Floats, ndim: int) -> None:
    if array.size == 0:
        raise InputError("it is empty")
    if array.ndim != ndim:
        given = f"shape {array.shape}" if array.ndim else _SHAPES[0]
        advice = "; for a single column, use reshape(-1, 1)" if (array.ndim, ndim) == (1, 2) else ""
        raise InputError(f"expected {_SHAPES.get(ndim, f'{ndim} axes')}, not {given}{advice}")
    if not -MAX_ENTRY <= array.min() <= array.max() <= MAX_ENTRY:
        index = np.unravel_index((np.abs(array) <= MAX_ENTRY).argmin(), array.shape)
        if np.isfinite(array[index]):
            raise InputError(f"{_place(index)} is {array[index]:g}, and the limit on size is {MAX_ENTRY:g}")
        value = "NaN" if np.isnan(array[index]) else "infinite"
        raise InputError(f"{_place(index)} is {value}; every entry must be a finite number")


def _place(index: tuple[Any, ...]) -> str:
    if len(index) == 2:
        return f"row {index[0] + 1}, column {index[1] + 1}"
    return f"entry {', '.join(str(position + 1) for position in index)}" if index else "the value"
