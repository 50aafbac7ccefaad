"""The rules of sums, products of matrices and sorts. The order of every sum follows from shapes alone."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxbandit.backends.arrays import (
    BUDGET,
    SMALL,
    Array,
    At,
    Like,
    Mutable,
    blank,
    constant,
    copied,
    derived,
    each,
    is_unrolled,
    repeat,
    reshaped,
    transposed,
)
from jaxbandit.backends.elementary import ELEMENTWISE, convert, fma, log_add_exp, sort_key
from jaxbandit.backends.nodes import Node
from jaxbandit.backends.rules import rule
from jaxbandit.backends.scalars import BOOL, FLOAT, INT, Builder, Index, Value

_BLOCK = 256  # long sums start again this often, so that small terms are not lost in a large total
_COMBINE = {
    **{name: ELEMENTWISE[name] for name in ("max", "min", "and", "or", "xor")},
    **{"sum": ELEMENTWISE["add"], "prod": ELEMENTWISE["mul"], "logsumexp": log_add_exp},
}

Step = Callable[[Index, Sequence[Any]], list[Value]]


def _totals(
    b: Builder, length: int, step: Step, combine: Any, chains: int, varies: bool, cost: int
) -> list[Value]:
    """Several totals at once. `step(k, totals)` takes in term k, where the totals are None to begin with.

    Each is made of `chains` totals of alternate terms, which the processor can work on side by side.
    """

    def block(start: Index, count: int) -> list[Value]:
        ways = chains if count >= 2 * chains else 1
        firsts = [step(start + way, ()) for way in range(ways)]
        width = len(firsts[0])

        def advance(i: Index, *totals: Value) -> list[Value]:
            nexts = (
                step(start + i * ways + way, totals[way * width : (way + 1) * width]) for way in range(ways)
            )
            return list(itertools.chain(*nexts))

        flat = repeat(
            b, 1, count // ways, advance, list(itertools.chain(*firsts)), varies, is_unrolled(count, cost)
        )
        parts = [list(flat[way * width : (way + 1) * width]) for way in range(ways)]
        for way in range(count % ways):
            parts[way] = step(start + count - count % ways + way, parts[way])
        while len(parts) > 1:
            parts = [*parts[2:], list(map(combine, *parts[:2]))]
        return parts[0]

    if length <= 4 * _BLOCK:
        return block(0, length)
    head = length % _BLOCK or _BLOCK
    more = lambda i, *totals: list(map(combine, totals, block(i * _BLOCK + head, _BLOCK)))  # noqa: E731
    return list(repeat(b, 0, (length - head) // _BLOCK, more, block(0, head), varies))


def _along(x: Array, axis: int, at: At) -> Callable[[Index], Value]:
    return lambda k: x.at((*at[:axis], k, *at[axis:]))


def _without(shape: Sequence[int], axis: int) -> tuple[int, ...]:
    return (*shape[:axis], *shape[axis + 1 :])


def _identity(name: str, dtype: np.dtype) -> Any:
    if name in ("max", "min") and dtype != BOOL:
        low, high = (-np.inf, np.inf) if dtype == FLOAT else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return low if name == "max" else high
    return ~dtype.type(0) if name == "and" else name in ("prod", "min")


@rule(*(f"reduce_{name}" for name in _COMBINE))
def _reduce(b: Builder, node: Node, x: Array, axes: Sequence[int], **_: Any) -> Array:
    name = node.op.removeprefix("reduce_")
    combine = _COMBINE[name]
    if not x.size:
        return derived(node, lambda _: b.const(_identity(name, node.dtype), node.dtype), x)

    def reduced(x: Array, axis: int) -> Array:
        def at(index: At) -> Value:
            term = _along(x, axis, index)
            step = lambda k, totals: [combine(totals[0], term(k)) if totals else term(k)]  # noqa: E731
            return _totals(b, x.shape[axis], step, combine, 4, x.varies, x.cost + 1)[0]

        length = min(x.shape[axis], SMALL)
        return derived(Like(_without(x.shape, axis), x.dtype, x.varies), at, x, cost=length, times=length)

    return functools.reduce(reduced, sorted(axes, reverse=True), x)


@rule("argmax", "argmin")
def _arg_extreme(b: Builder, node: Node, x: Array, axes: Sequence[int], **_: Any) -> Array:
    (axis,) = axes

    def at(index: At) -> Value:
        term = _along(x, axis, index)

        def step(k: Index, best: Value, where: Index) -> list[Value]:
            new = term(k)
            is_better = ~(new <= best if node.op == "argmax" else new >= best) & best.eq(
                best
            )  # the first NaN wins
            return [is_better.where(new, best), is_better.where(k, where)]

        unroll = is_unrolled(x.shape[axis], x.cost + 4)
        return b.const(repeat(b, 1, x.shape[axis], step, [term(0), 0], x.varies, unroll)[1]).astype(
            node.dtype
        )

    length = min(x.shape[axis], SMALL)
    return derived(node, at, x, cost=4 * length, times=length)


@rule(*(f"cum{name}" for name in _COMBINE))
def _cumulative(b: Builder, node: Node, x: Array, axis: int, reverse: bool) -> Array:
    combine, length = _COMBINE[node.op.removeprefix("cum")], x.shape[axis]
    unroll = is_unrolled(x.size, x.cost + 1)
    target = blank(b, node, unroll)

    def line(at: At) -> None:
        def block(start: Index, count: int, *before: Value) -> list[Value]:
            def step(k: Index, *total: Value) -> list[Value]:
                place = (*at[:axis], length - 1 - (start + k) if reverse else start + k, *at[axis:])
                running = functools.reduce(combine, [*total, x.at(place)])
                target.set(place, functools.reduce(combine, [*before, running]))
                return [running]

            return [
                functools.reduce(combine, [*before, *repeat(b, 1, count, step, step(0), x.varies, unroll)])
            ]

        head = length if length <= 4 * _BLOCK else length % _BLOCK or _BLOCK
        more = lambda i, before: block(i * _BLOCK + head, _BLOCK, before)  # noqa: E731
        repeat(b, 0, (length - head) // _BLOCK, more, block(0, head), x.varies)

    if x.size:
        each(b, _without(x.shape, axis), line, BUDGET, unroll)
    return target


def _as_matrices(x: Array, summed: Sequence[int], batched: Sequence[int]) -> tuple[int, Callable[..., Value]]:
    """The number of rows, and the entry at (batch, row, term), with the axes left in the order they have."""
    free = [d for d in range(len(x.shape)) if d not in (*summed, *batched)]
    is_swapped = bool(free and summed) and summed[0] < free[0]
    groups = (batched, summed, free) if is_swapped else (batched, free, summed)
    shape = [math.prod(x.shape[d] for d in group) for group in groups]
    x = reshaped(transposed(x, list(itertools.chain(*groups))), shape)
    return shape[1 + is_swapped], lambda batch, row, k: x.at(
        (batch, k, row) if is_swapped else (batch, row, k)
    )


@rule("dot_general")
def _product(b: Builder, node: Node, left: Array, right: Array, dimension_numbers: Any, **_: Any) -> Array:
    length = math.prod(left.shape[d] for d in dimension_numbers[0][0])
    if not length or not node.size:
        return derived(node, lambda _: b.const(0, node.dtype), left)
    (rows, first), (columns, second) = map(_as_matrices, (left, right), *dimension_numbers)
    add, multiply = (ELEMENTWISE[op] for op in (("or", "and") if node.dtype == BOOL else ("add", "mul")))
    add_product = fma if node.dtype == FLOAT else lambda x, y, total: add(total, multiply(x, y))
    chains = 4 if rows * columns < 4 else 1
    unroll = is_unrolled(node.size, length)
    target = blank(b, Like((node.size // rows // columns, rows, columns), node.dtype, node.varies), unroll)

    def tile(batch: Index, top: Index, height: int, side: Index, width: int) -> None:
        """Totals that stay in registers, while each entry that is loaded serves a row or a column of them."""
        places = [(top + i, side + j) for i in range(height) for j in range(width)]

        def step(k: Index, totals: Sequence[Value]) -> list[Value]:
            pairs = [
                (convert(first(batch, i, k), node.dtype), convert(second(batch, j, k), node.dtype))
                for i, j in places
            ]
            if not totals:
                return [multiply(*pair) for pair in pairs]
            return [add_product(*pair, total) for pair, total in zip(pairs, totals, strict=True)]

        cost = len(places) * (1 if unroll else 8)
        for place, total in zip(
            places, _totals(b, length, step, add, chains, node.varies, cost), strict=True
        ):
            target.set((batch, *place), total)

    def strips(count: int, most: int, body: Callable[[Index, int], None]) -> None:
        size = math.ceil(count / math.ceil(count / most))
        repeat(b, 0, count // size, lambda i: body(i * size, size), unroll=unroll)
        if count % size:
            body(count - count % size, count % size)

    width = min(columns, max(math.isqrt(b.accumulators), b.accumulators // rows))

    def matrix(at: At) -> None:
        strips(
            rows,
            b.accumulators // width,
            lambda *down: strips(columns, width, lambda *across: tile(*at, *down, *across)),
        )

    each(b, target.shape[:1], matrix, BUDGET, unroll)
    return reshaped(target, node.shape)


@functools.lru_cache(maxsize=16)
def _network(length: int) -> np.ndarray:
    """Pairs of places that sort anything when put in order one by one: Batcher's merge exchange."""
    places, pairs = np.arange(length, dtype=INT), [np.zeros((0, 2), INT)]
    bits = [2**n for n in reversed(range((length - 1).bit_length()))]
    for bit in bits:
        for distance, wanted in [(bit, 0), *((higher - bit, bit) for higher in bits if higher > bit)]:
            lows = places[(places & bit == wanted) & (places + distance < length)]
            pairs.append(np.stack([lows, lows + distance], axis=1))
    return np.concatenate(pairs)


def _sorted(b: Builder, keys: Sequence[Array], others: Sequence[Array], axis: int) -> list[Mutable]:
    """`others`, in the order of integer keys. Ties keep their order."""
    shape, varies = keys[0].shape, any(x.varies for x in (*keys, *others))
    positions = Array(b, Like(shape, INT, varies), lambda at: b.const(at[axis]), {}, 0)
    network = _network(shape[axis])
    unroll = keys[0].size <= 16
    arrays = [copied(x, unroll, Like(shape, x.dtype, varies)) for x in (*keys, positions, *others)]
    pairs = constant(b, Like(network.shape, INT, False), network)

    def exchange(at: At) -> None:
        places = [(*at[:axis], pairs.at((at[-1], end)), *at[axis:-1]) for end in (0, 1)]
        values = [[x.at(place) for place in places] for x in arrays]
        is_swapped = b.const(False, BOOL)
        for low, high in reversed(values[: len(keys) + 1]):
            is_swapped = (low > high) | (low.eq(high) & is_swapped)
        for x, (low, high) in zip(arrays, values, strict=True):
            x.set(places[0], is_swapped.where(high, low))
            x.set(places[1], is_swapped.where(low, high))

    each(b, (*_without(shape, axis), len(network)), exchange, BUDGET, unroll)
    return arrays[len(keys) + 1 :]


def _mapped(x: Array, function: Callable[[Value], Value]) -> Array:
    like = Like(x.shape, INT if x.dtype == FLOAT else x.dtype, x.varies)
    return derived(like, lambda at: function(x.at(at)), x, cost=4)


@rule("sort")
def _sort(b: Builder, node: Node, *xs: Array, dimension: int, num_keys: int, **_: Any) -> Sequence[Array]:
    def key(x: Value) -> Value:  # both zeros are equal, and all NaNs come last
        return x.ne(x).where(2**31 - 1, x.eq(0).where(0, sort_key(x))) if x.dtype == FLOAT else x

    return _sorted(b, [_mapped(x, key) for x in xs[:num_keys]], xs, dimension)


@rule("top_k")
def _top_k(b: Builder, node: Node, x: Array, axis: int = -1, **_: Any) -> Sequence[Array]:
    axis %= len(x.shape)
    positions = Array(b, Like(x.shape, INT, False), lambda at: b.const(at[axis]), {}, 0)
    ordered = _sorted(b, [_mapped(x, lambda value: ~sort_key(value))], [x, positions], axis)
    return [derived(output, x.at, x) for output, x in zip(node.outputs, ordered, strict=True)]
