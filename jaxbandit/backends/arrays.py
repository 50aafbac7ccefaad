"""Arrays as the rules see them: something that gives the value at an index. Small work is unrolled."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from jaxbandit.backends.scalars import INT, Buffer, Builder, Index, Value, known

SMALL = 64  # an array of up to this many entries is held as separate values
BUDGET = 1200  # work of up to about this many operations is unrolled
_CHAIN = 24  # choosing among up to this many values is faster than a gather
_TABLE = 128  # a shared table of up to this many entries is looked up in registers

Shape = tuple[int, ...]
At = tuple[Index, ...]


class Array:
    """Entries that are worked out when asked for, at about `cost` operations each.

    `reads` has the buffers that this involves, and for each whether entry i needs only the buffer's entry i.
    """

    def __init__(
        self, b: Builder, like: Any, at: Callable[[At], Value], reads: dict[Buffer, bool], cost: int
    ) -> None:
        self.b, self.at, self.reads, self.cost = b, at, reads, cost
        self.shape, self.dtype, self.varies = tuple(like.shape), like.dtype, like.varies
        self.size = math.prod(self.shape)


class Like:
    """The type of an array that is no node's."""

    def __init__(self, shape: Iterable[int], dtype: np.dtype, varies: bool) -> None:
        self.shape, self.dtype, self.varies = tuple(shape), dtype, varies


class Mutable(Array):
    def put(self, index: At, change: Callable[[Value], Value], only_if: Value | None = None) -> None:
        """Replace an entry by a function of it."""
        index = tuple(map(known, index))
        axes = self._open_axes(index)
        tests = [] if only_if is None else [only_if]
        if axes and tests:  # an index that matches nothing is cheaper than a test for each entry
            index = tuple(tests[0].where(i, -1) if d == axes[0] else i for d, i in enumerate(index))
        for place in self._places(index, axes):
            old, hits = self.at(place), [self.b.op("eq", index[d], place[d]) for d in axes] or tests
            new = change(old)
            self.set(place, functools.reduce(Value.__and__, hits).where(new, old) if hits else new)

    def set(self, index: At, value: Value) -> None:
        raise NotImplementedError

    def _open_axes(self, index: At) -> list[int]:
        """The axes along which an entry has to be chosen by comparing indices."""
        raise NotImplementedError

    def _places(self, index: At, axes: list[int]) -> list[At]:
        return list(
            itertools.product(*(range(self.shape[d]) if d in axes else [i] for d, i in enumerate(index)))
        )

    def _chosen(self, index: At, axes: list[int]) -> Value:
        values = [self.at(place) for place in self._places(index, axes)]
        return pick(self.b, values, ravel([index[d] for d in axes], [self.shape[d] for d in axes]))


class Held(Mutable):
    """Entries that are separate values."""

    def __init__(self, b: Builder, like: Any, values: Iterable[Any]) -> None:
        super().__init__(b, like, self._at, {}, 0)
        self.values = list(values)

    def _open_axes(self, index: At) -> list[int]:
        return [d for d, i in enumerate(index) if type(i) is Value]

    def _at(self, index: At) -> Value:
        index = tuple(map(known, index))
        axes = self._open_axes(index)
        if not axes:
            return self.values[ravel(index, self.shape)]
        if any(index[d].varies for d in axes) or self.size <= 2:
            return self._chosen(index, axes)
        return self.b.load(_spilled(self.b, self.values), ravel(index, self.shape))

    def set(self, index: At, value: Value) -> None:
        self.values[ravel(map(known, index), self.shape)] = value


class Stored(Mutable):
    """Entries in a buffer, with the last axis running fastest."""

    def __init__(self, b: Builder, like: Any, buffer: Buffer | None = None) -> None:
        self.buffer = buffer or b.buffer(math.prod(like.shape), like.dtype, like.varies)
        super().__init__(b, like, self._at, {self.buffer: True}, 0)
        self._home = b.block

    def _open_axes(self, index: At) -> list[int]:
        axes = [d for d, i in enumerate(index) if type(i) is Value and i.varies]
        return axes if self.buffer.varies and math.prod(self.shape[d] for d in axes) <= _CHAIN else []

    def _at(self, index: At) -> Value:
        if axes := self._open_axes(index):
            return self._chosen(index, axes)
        axes = [d for d, i in enumerate(index) if type(i) is Value and i.varies]
        if len(axes) == 1 and not self.buffer.varies and self.shape[axes[0]] <= _TABLE:
            (axis,) = axes
            others = index[:axis] + index[axis + 1 :]
            if math.prod(self.shape[axis + 1 :]) == 1:
                start = ravel((*index[:axis], 0, *index[axis + 1 :]), self.shape)
                return self.b.load(self.buffer, start, index[axis], count=self.shape[axis])
            if self.size <= _TABLE**2:
                order = [*range(axis), *range(axis + 1, len(index)), axis]
                table = self.b.once((self, axis), self._home, lambda: stored(transposed(self, order)))
                return table.at((*others, index[axis]))
        return self.b.load(self.buffer, ravel(index, self.shape))

    def set(self, index: At, value: Value) -> None:
        self.b.store(self.buffer, ravel(index, self.shape), value)


def constant(b: Builder, like: Any, data: np.ndarray) -> Stored:
    return Stored(b, like, b.buffer(data.size, like.dtype, False, is_writable=False, data=data.ravel()))


def _spilled(b: Builder, values: Sequence[Value]) -> Buffer:
    def spill() -> Buffer:
        like = Like([len(values)], values[0].dtype, any(value.varies for value in values))
        if all(value.op == "const" for value in values):
            return constant(b, like, np.array([value.detail for value in values])).buffer
        array = Stored(b, like)
        for i, value in enumerate(values):
            array.set((i,), value)
        return array.buffer

    return b.once(tuple(values), b.home(values), spill)


def pick(b: Builder, values: Sequence[Value], index: Value) -> Value:
    """values[index], by halving: each bit of the index decides between neighbours."""
    if len(values) > 4 and index.varies and not any(value.varies for value in values):
        return b.load(_spilled(b, values), 0, index, count=len(values))
    bit = 1
    while len(values) > 1:
        is_odd, pairs = (index & bit).ne(0), itertools.zip_longest(values[::2], values[1::2])
        values, bit = [even if odd is None else is_odd.where(odd, even) for even, odd in pairs], 2 * bit
    return values[0]


def ravel(index: Iterable[Index], shape: Iterable[int]) -> Index:
    flat = 0
    for i, length in zip(index, shape, strict=True):
        flat = flat * length + i
    return flat


def unravel(flat: Index, shape: Sequence[int]) -> At:
    index, flat = [], known(flat)
    for axis in reversed(range(len(shape))):
        if math.prod(shape[:axis]) == 1 or shape[axis] == 1:
            flat, i = (flat, 0) if shape[axis] == 1 else (0, flat)
        elif type(flat) is Value:
            quotient = flat.builder.op("div", flat.view(np.dtype("uint32")), shape[axis]).view(INT)
            flat, i = quotient, flat - quotient * shape[axis]
        else:
            flat, i = divmod(flat, shape[axis])
        index.append(i)
    return tuple(reversed(index))


def derived(like: Any, at: Callable[[At], Value], *sources: Array, cost: int = 0, times: int = 1) -> Array:
    """An array whose entries each read the sources `times` times, anywhere."""
    reads = {buffer: False for source in sources for buffer in source.reads}
    return Array(sources[0].b, like, at, reads, cost + times * sum(source.cost for source in sources))


def transposed(x: Array, order: Sequence[int]) -> Array:
    if list(order) == sorted(order):
        return x
    inverse = [list(order).index(d) for d in range(len(order))]
    like = Like((x.shape[d] for d in order), x.dtype, x.varies)
    return derived(like, lambda at: x.at(tuple(at[d] for d in inverse)), x)


def reshaped(x: Array, shape: Sequence[int]) -> Array:
    like = Like(shape, x.dtype, x.varies)
    if like.shape == x.shape:
        return x
    if isinstance(x, Stored):
        return Stored(x.b, like, x.buffer)
    if isinstance(x, Held):
        return Held(x.b, like, x.values)
    long_axes = [d for d, length in enumerate(shape) if length != 1]

    def at(index: At) -> Value:
        if [shape[d] for d in long_axes] != [length for length in x.shape if length != 1]:
            return x.at(unravel(ravel(index, shape), x.shape))
        remaining = (index[d] for d in long_axes)
        return x.at(tuple(0 if length == 1 else next(remaining) for length in x.shape))

    return Array(x.b, like, at, x.reads, x.cost)


def repeat(
    b: Builder,
    start: Index,
    stop: Index,
    step: Callable[..., Any],
    carries: Sequence[Any] = (),
    varies: bool = False,
    unroll: bool = False,
) -> Sequence[Any]:
    """`carries = step(i, *carries)` for each i in the range. `varies` is whether the carries may."""
    start, stop = known(start), known(stop)
    if type(start) is not Value and type(stop) is not Value and (unroll or stop - start <= 1):
        for i in range(start, stop):
            carries = step(i, *carries) or ()
        return carries

    def counted(i: Value, *values: Value) -> tuple[Value, list[Value]]:
        nexts = step(i, *values) or ()
        return i + 1 < stop, [i + 1, *map(b.const, nexts)]

    firsts = [b.const(value) for value in (start, *carries)]
    return b.loop(firsts[0] < stop, firsts, [False] + [varies] * len(carries), counted)[1:]


def is_unrolled(size: int, cost: int) -> bool:
    return size <= 1 or (size <= SMALL and size * cost <= BUDGET)


def each(b: Builder, shape: Shape, body: Callable[[At], Any], cost: int = 1, unroll: bool = False) -> None:
    """Run `body` at every index, in order."""
    unroll = unroll or is_unrolled(math.prod(shape), cost)

    def nest(index: At) -> None:
        left = shape[len(index) :]
        if not left:
            body(index)
        else:
            is_short = math.prod(left) * (cost + 2) <= SMALL
            repeat(b, 0, left[0], lambda i: nest((*index, i)), unroll=unroll or is_short)

    if math.prod(shape):
        nest(())


def blank(b: Builder, like: Any, is_held: bool) -> Mutable:
    return Held(b, like, [None] * math.prod(like.shape)) if is_held else Stored(b, like)


def fill(targets: Sequence[Mutable], sources: Sequence[Array]) -> None:
    """Copy arrays of one shape in one loop, so that they share the work that they have in common."""

    def copy(index: At) -> None:
        for target, value in zip(targets, [source.at(index) for source in sources], strict=True):
            target.set(index, value)

    each(targets[0].b, targets[0].shape, copy, sources[0].cost, unroll=isinstance(targets[0], Held))


def copied(x: Array, is_held: bool, like: Any = None) -> Mutable:
    target = blank(x.b, like or x, is_held)
    fill([target], [x])
    return target


def stored(x: Array, like: Any = None) -> Stored:
    target = Stored(x.b, like or x)
    fill([target], [x])
    return target


def settled(*arrays: Array) -> list[Mutable]:
    """Work out every entry now."""
    targets = [blank(x.b, x, is_unrolled(x.size, arrays[0].cost)) for x in arrays]
    fill(targets, arrays)
    return targets


def entries(x: Array) -> list[Value]:
    return [x.at(index) for index in np.ndindex(x.shape)]
