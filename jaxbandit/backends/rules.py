"""The rules of primitives that map, move or index entries. Each takes a builder, a node and its arrays."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode

from jaxbandit.backends.arrays import (
    SMALL,
    Array,
    At,
    Held,
    Mutable,
    blank,
    constant,
    derived,
    each,
    reshaped,
    settled,
    transposed,
)
from jaxbandit.backends.elementary import COSTS, ELEMENTWISE
from jaxbandit.backends.nodes import Node, Unsupported
from jaxbandit.backends.scalars import INT, Builder, Index, Value

RULES: dict[str, Callable[..., Any]] = {}


def rule(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def _stretched(index: Sequence[Index], shape: Sequence[int]) -> At:
    return tuple(0 if length == 1 else i for i, length in zip(index, shape, strict=False))


@rule(*ELEMENTWISE)
def _elementwise(b: Builder, node: Node, *xs: Array, **params: Any) -> Sequence[Array]:
    outputs, function = node.outputs or (node,), ELEMENTWISE[node.op]
    if node.op == "bitcast_convert_type" and xs[0].shape != node.shape:
        raise Unsupported("between types of different sizes")
    reads: dict[Any, bool] = {}
    for x in xs:
        for buffer, is_aligned in x.reads.items():
            reads[buffer] = reads.get(buffer, True) and is_aligned and x.shape == outputs[0].shape

    def at(index: At) -> Any:
        return function(*[x.at(_stretched(index, x.shape)) for x in xs], **params)

    cost = COSTS.get(node.op, 1) + sum(x.cost for x in xs)
    if not node.outputs:
        return [Array(b, node, at, reads, cost)]
    both = functools.lru_cache(1)(at)  # one loop works out the cipher's two words, from one block
    left = Array(b, outputs[0], lambda index: both(index)[0], reads, cost)
    return settled(left, Array(b, outputs[1], lambda index: both(index)[1], reads, cost))


@rule("const")
def _const(b: Builder, node: Node, value: np.ndarray) -> Array:
    return constant(b, node, value) if node.shape else Held(b, node, [b.const(value[()], node.dtype)])


@rule("blank", "empty")
def _zeros(b: Builder, node: Node, **_: Any) -> Array:
    return Array(b, node, lambda _: b.const(0, node.dtype), {}, 0)


@rule("iota")
def _iota(b: Builder, node: Node, dimension: int, **_: Any) -> Array:
    return Array(b, node, lambda at: b.const(at[dimension]).astype(node.dtype), {}, 0)


@rule("broadcast_in_dim")
def _broadcast(b: Builder, node: Node, x: Array, broadcast_dimensions: Sequence[int], **_: Any) -> Array:
    if x.size == node.size:
        return reshaped(transposed(x, np.argsort(broadcast_dimensions).tolist()), node.shape)
    return derived(node, lambda at: x.at(_stretched([at[d] for d in broadcast_dimensions], x.shape)), x)


@rule("reshape", "squeeze")
def _reshape(b: Builder, node: Node, x: Array, dimensions: Any, **_: Any) -> Array:
    return reshaped(transposed(x, dimensions) if node.op == "reshape" and dimensions else x, node.shape)


@rule("transpose")
def _transpose(b: Builder, node: Node, x: Array, permutation: Sequence[int]) -> Array:
    return transposed(x, permutation)


def _strided(like: Any, x: Array, starts: Sequence[Index], strides: Sequence[int] | None = None) -> Array:
    steps = list(zip(starts, strides or [1] * len(starts), strict=True))
    return derived(
        like, lambda at: x.at(tuple(i * by + start for i, (start, by) in zip(at, steps, strict=True))), x
    )


@rule("slice")
def _slice(b: Builder, node: Node, x: Array, start_indices: Any, limit_indices: Any, strides: Any) -> Array:
    if x.shape == node.shape:
        return x
    return _strided(node, x, list(map(int, start_indices)), strides and list(map(int, strides)))


@rule("rev")
def _reverse(b: Builder, node: Node, x: Array, dimensions: Sequence[int]) -> Array:
    strides = [-1 if d in dimensions else 1 for d in range(len(x.shape))]
    return _strided(node, x, [n - 1 if d in dimensions else 0 for d, n in enumerate(x.shape)], strides)


def _starts_along(axis: int, parts: Sequence[Any]) -> list[list[int]]:
    starts = itertools.accumulate((part.shape[axis] for part in parts[:-1]), initial=0)
    return [[start * (d == axis) for d in range(len(parts[0].shape))] for start in starts]


@rule("split")
def _split(b: Builder, node: Node, x: Array, axis: int, **_: Any) -> list[Array]:
    return list(map(_strided, node.outputs, itertools.repeat(x), _starts_along(axis, node.outputs)))


@rule("unstack")
def _unstack(b: Builder, node: Node, x: Array, axis: int) -> list[Array]:
    def part(i: int) -> Array:
        return derived(node.outputs[i], lambda at: x.at((*at[:axis], i, *at[axis:])), x)

    return list(map(part, range(x.shape[axis])))


@rule("tile")
def _tile(b: Builder, node: Node, x: Array, **_: Any) -> Array:
    return derived(
        node, lambda at: x.at(tuple(b.op("rem", i, n) for i, n in zip(at, x.shape, strict=True))), x, cost=1
    )


def _paste(target: Mutable, x: Array, starts: Sequence[Index], strides: Sequence[int] | None = None) -> None:
    steps = list(zip(starts, strides or [1] * len(starts), strict=True))

    def write(at: At) -> None:
        target.set(tuple(i * by + start for i, (start, by) in zip(at, steps, strict=True)), x.at(at))

    each(target.b, x.shape, write, x.cost, unroll=isinstance(target, Held))


@rule("concatenate", "stack")
def _concatenate(b: Builder, node: Node, *xs: Array, **params: int) -> Array:
    (axis,) = params.values()
    if node.op == "stack":
        xs = tuple(reshaped(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in xs)
    target = blank(b, node, node.size <= SMALL)
    for x, starts in zip(xs, _starts_along(axis, xs), strict=True):
        _paste(target, x, starts)
    return target


@rule("pad")
def _pad(b: Builder, node: Node, x: Array, padding: Array, padding_config: Any) -> Array:
    target = blank(b, node, node.size <= SMALL)
    _paste(target, derived(node, lambda _: padding.at(()), padding), [0] * len(x.shape))
    lows, strides = [int(low) for low, _, _ in padding_config], [int(gap) + 1 for _, _, gap in padding_config]
    # Negative padding cuts entries off.
    firsts = [max(0, -(low // by)) for low, by in zip(lows, strides, strict=True)]
    ends = [
        min(n, -((low - m) // by)) for n, m, low, by in zip(x.shape, node.shape, lows, strides, strict=True)
    ]
    kept = _strided(x, x, firsts)
    kept.shape = tuple(max(0, end - first) for first, end in zip(firsts, ends, strict=True))
    _paste(
        target,
        kept,
        [low + first * by for low, first, by in zip(lows, firsts, strides, strict=True)],
        strides,
    )
    return target


def _clamped(index: Value, most: int) -> tuple[Value, Value]:
    """The nearest index from 0 to `most`, and whether that is the one given."""
    b = index.builder
    index = index.astype(INT) if index.dtype.itemsize < 4 else index
    nearest = b.op("min", b.op("max", index, 0), most) if most else b.const(0, index.dtype)
    return nearest.astype(INT), nearest.eq(index)


def _window_starts(x: Array, sizes: Sequence[int], starts: Sequence[Array]) -> list[Value]:
    return [
        _clamped(start.at(()), n - size)[0] for start, n, size in zip(starts, x.shape, sizes, strict=True)
    ]


@rule("dynamic_slice")
def _dynamic_slice(b: Builder, node: Node, x: Array, *starts: Array, **_: Any) -> Array:
    window = _strided(node, x, _window_starts(x, node.shape, starts))
    window.cost += any(start.varies for start in starts)
    return window


@rule("dynamic_update_slice")
def _dynamic_update_slice(b: Builder, node: Node, x: Mutable, update: Array, *starts: Array) -> Array:
    firsts = _window_starts(x, update.shape, starts)

    def write(at: At) -> None:
        value = update.at(at)
        x.put(tuple(first + i for first, i in zip(firsts, at, strict=True)), lambda _: value)

    each(b, update.shape, write, update.cost + 1, unroll=isinstance(x, Held))
    return x


def _locator(
    x: Array,
    indices: Array,
    sizes: Sequence[int],
    window_axes: Any,
    dropped: Any,
    targets: Any,
    *batching: Any,
) -> Callable[[At], tuple[At, Value]]:
    """Where an entry of a gather's result, or of a scatter's updates, is in x, and if its window fits."""
    b, kept = x.b, [d for d in range(len(x.shape)) if d not in (*dropped, *batching[0])]

    def locate(at: At) -> tuple[At, Value]:
        point = tuple(i for d, i in enumerate(at) if d not in window_axes)
        place, fits = [0] * len(x.shape), b.const(True, np.dtype(bool))
        for axis, window_axis in zip(kept, window_axes, strict=True):
            place[axis] = at[window_axis]
        for axis, point_axis in zip(*batching, strict=True):
            place[axis] = point[point_axis]
        for j, axis in enumerate(targets):
            start, is_inside = _clamped(indices.at((*point, j)), x.shape[axis] - sizes[axis])
            place[axis], fits = start + place[axis], fits & is_inside
        return tuple(place), fits

    return locate


@rule("gather")
def _gather(b: Builder, node: Node, x: Array, indices: Array, **params: Any) -> Array:
    locate = _locator(x, indices, params["slice_sizes"], *params["dimension_numbers"])

    def at(index: At) -> Value:
        place, fits = locate(index)
        is_filled = params["mode"] == GatherScatterMode.FILL_OR_DROP
        return (
            fits.where(x.at(place), np.asarray(params["fill_value"]).astype(x.dtype)[()])
            if is_filled
            else x.at(place)
        )

    return derived(node, at, x, indices, cost=4)


@rule("scatter", "scatter-add", "scatter-sub", "scatter-mul", "scatter-min", "scatter-max")
def _scatter(b: Builder, node: Node, x: Mutable, indices: Array, updates: Array, **params: Any) -> Array:
    if node.op == "scatter" and params["update_jaxpr"] is not None:
        raise Unsupported("with a function to apply")
    window_axes, dropped, _, batched, _ = numbers = params["dimension_numbers"]
    lengths = (updates.shape[d] for d in window_axes)
    sizes = [1 if d in (*dropped, *batched) else next(lengths) for d in range(len(x.shape))]
    locate = _locator(x, indices, sizes, *numbers)
    name = node.op.removeprefix("scatter-")
    name = {"add": "or", "mul": "and"}.get(name, name) if x.dtype == bool else name
    combine = ELEMENTWISE.get(name, lambda old, new: new)

    def write(at: At) -> None:
        (place, fits), new = locate(at), updates.at(at)
        x.put(
            place, lambda old: combine(old, new), None if params["mode"] == GatherScatterMode.CLIP else fits
        )

    if x.size:
        each(b, updates.shape, write, updates.cost + 8, unroll=isinstance(x, Held))
    return x
