"""A graph as JAX operations on arrays with the runs last, in the form that XLA fuses best.

XLA makes one kernel of elementwise work on arrays of one shape, and ends it at most sums, gathers and
products. So a small array is worked out entry by entry, each a (runs,) array, by the compiler's own rules.
Every node is built both in that way and whole, and only the form that something reads is ever traced.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxbandit.backends import matrices, reductions  # noqa: F401  (they add their rules)
from jaxbandit.backends.arrays import SMALL, Array, At, Held, Like, copied, entries, ravel
from jaxbandit.backends.elementary import ELEMENTWISE
from jaxbandit.backends.graph import trace
from jaxbandit.backends.nodes import UPDATES, Node, Region, Unsupported
from jaxbandit.backends.rules import RULES
from jaxbandit.backends.scalars import COMPARISONS, FLOAT, INT, Value, known
from jaxbandit.backends.staging import Staging, spread
from jaxbandit.backends.whole_arrays import (
    MAX_SPLIT,
    function_of,
    short_product,
    summed_axes,
    taken,
    with_runs_last,
)
from jaxbandit.pytrees import pytree, static

# Short sums and products of matrices are written out if they have no more terms than this in all.
MAX_TERMS = 256
# The steps of a loop without carries run side by side, unless that needs a larger array than this.
MAX_SIDE_BY_SIDE = 2**26

# The rules of these fold constants and need only plain operations. The rest are left to XLA's own functions.
_PLAIN = {*COMPARISONS, "add", "sub", "mul", "fma", "neg", "and", "or", "xor", "not", "select_n"}
_SOLVERS = {"cholesky", "lu", "triangular_solve"}


class _Forms(NamedTuple):
    whole: Value
    parts: Array


@pytree
class Split:
    """A short array of each run's, which is held from call to call as a (runs,) array for each entry."""

    entries: list[Any]
    shape: tuple[int, ...] = static()

    def joined(self) -> Any:
        stacked = jnp.stack(self.entries, axis=-2)
        return stacked.reshape(*stacked.shape[:-2], *self.shape, -1)

    def holding(self, whole: np.ndarray) -> "Split":
        stacked = whole.reshape(*self.entries[0].shape[:-1], len(self.entries), -1)
        return Split(list(np.moveaxis(stacked, -2, 0)), self.shape)


def for_runs(function: Callable[..., list[Any]], shared: Sequence[Any], own: Sequence[Any]) -> list[Any]:
    """`function(shared, own)` for each run. The results, like `own`, are `Split` or have the runs last."""
    arrays = jax.tree.leaves(own)
    types = [(x.shape, x.entries[0].dtype) if isinstance(x, Split) else (x.shape[:-1], x.dtype) for x in own]
    graph = trace(
        function,
        [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in shared],
        list(itertools.starmap(jax.ShapeDtypeStruct, types)),
    )
    builder, outputs = _Builder(arrays[0].shape[-1]), [Like(x.shape, x.dtype, True) for x in graph.outputs]

    def build(*values: Value) -> list[Value]:
        builder.forms.update(zip(graph.shared, map(builder.sliced, graph.shared, values), strict=True))
        builder.forms.update(zip(graph.own, builder.unpacked(graph.own, values[len(shared) :]), strict=True))
        return builder.packed(outputs, builder.region(graph.body))

    with np.errstate(all="ignore"):  # folding constants overflows just as the program would
        program = builder.b.program([*graph.shared, *(Like((), x.dtype, True) for x in arrays)], build)
    rest = iter(program([], *shared, *arrays))
    return [
        Split(list(itertools.islice(rest, math.prod(x.shape))), x.shape)
        if x.shape and _is_split(x)
        else next(rest)
        for x in outputs
    ]


class _Builder:
    def __init__(self, runs: int) -> None:
        self.b, self.forms = Staging(runs), dict[Node, _Forms]()

    def region(self, region: Region, results: Iterable[Node] | None = None) -> list[_Forms]:
        for node in region.nodes:
            build = {"loop": self.loop, "cond": self.cond}.get(node.op, self.primitive)
            for output, forms in zip(node.outputs or (node,), build(node), strict=False):
                self.forms[output] = self.kept(output, forms) if output.is_kept else forms
        return [self.forms[node] for node in (region.results if results is None else results)]

    def kept(self, node: Node, forms: _Forms) -> _Forms:
        """Behind a barrier, so that XLA works it out once."""
        values = entries(forms.parts) if _is_split(node) else [forms.whole]
        return self.unpacked(
            [node], [self.b.call(lax.optimization_barrier, x, dtype=x.dtype) for x in values]
        )[0]

    def primitive(self, node: Node) -> list[_Forms]:
        outputs, args = node.outputs or (node,), [self.forms[arg] for arg in node.args]
        wholes = self.bound(node, function_of(node), [arg.whole for arg in args])
        try:
            arrays = self.unrolled(node, [arg.parts for arg in args])
        except Unsupported:
            return list(map(self.sliced, outputs, wholes))
        is_stacked = [node.op in _SOLVERS or not x.shape or (x.varies and _is_short(x)) for x in outputs]
        return [
            self.stacked(output, entries(array)) if stacks else _Forms(whole, array)
            for output, whole, array, stacks in zip(outputs, wholes, arrays, is_stacked, strict=True)
        ]

    def bound(self, node: Node, function: Callable[..., Any], args: Sequence[Value]) -> list[Value]:
        """A function of one run's arrays, applied to each run's."""
        flags = [arg.varies for arg in args]
        if (varies := any(flags)) and node.op in ELEMENTWISE and node.op != "bitcast_convert_type":
            shape = (*(node.outputs or (node,))[0].shape, self.b.runs)
            function = functools.partial(with_runs_last, function, shape, flags)
        elif varies and getattr(function, "func", None) is short_product:
            function = functools.partial(function, flags=flags)
        elif varies:
            function = jax.vmap(function, [-1 if flag else None for flag in flags], -1)
        value = self.b.call(function, *args, dtype=node.dtype, has_effects=node.has_effects)
        if not node.outputs:
            return [value]
        return self.b.unpacked(value, [(output.dtype, varies) for output in node.outputs])

    def unrolled(self, node: Node, args: list[Array]) -> list[Array]:
        """The outputs entry by entry, or `Unsupported` if they are better left whole."""
        if not _can_unroll(node):
            raise Unsupported
        b, outputs = self.b, node.outputs or (node,)
        if node.op in ELEMENTWISE:
            places = list(np.ndindex(outputs[0].shape))
            columns = [
                [x.at(tuple(map(min, at, np.subtract(x.shape, 1).tolist()))) for at in places] for x in args
            ]
            rows = [self.elementwise(node, values) for values in zip(*columns, strict=True)]
            return list(map(Held, itertools.repeat(b), outputs, zip(*rows, strict=True)))
        if node.op in UPDATES:
            args[0] = copied(args[0], True, node)
        results = RULES[node.op](b, node, *args, **node.params)
        return [copied(x, True) for x in ([results] if isinstance(results, Array) else results)]

    def elementwise(self, node: Node, args: Sequence[Value]) -> Sequence[Value]:
        is_known = all(arg.op == "const" and arg.dtype != FLOAT for arg in args)
        if node.op in _PLAIN or (is_known and node.op not in ("clz", "population_count")):
            results = ELEMENTWISE[node.op](*args, **node.params)
            return results if node.outputs else [results]
        return self.b.mapped(function_of(node), args, [x.dtype for x in node.outputs or (node,)])

    def sliced(self, like: Node, whole: Value) -> _Forms:
        """An array that exists whole, and whose entries are read from it."""

        def at(index: At) -> Value:
            index = tuple(map(known, index))
            axis = next((d for d, i in enumerate(index) if type(i) is Value), None)
            if axis is None:
                return self.b.entry(whole, tuple(map(int, index))) if index else whole
            if like.shape[axis] <= MAX_SPLIT and index[axis].varies and like.size <= MAX_TERMS:
                choices = [at((*index[:axis], i, *index[axis + 1 :])) for i in range(like.shape[axis])]
                return self.b.chosen(choices, index[axis])
            flat = ravel(index, like.shape)
            return self.b.call(functools.partial(taken, whole.varies), whole, flat, dtype=like.dtype)

        return _Forms(whole, Array(self.b, like, at, {}, 0))

    def stacked(self, like: Node, values: Sequence[Value]) -> _Forms:
        """An array that exists as separate entries."""

        def stack(*xs: Any) -> Any:
            return (stacked := jnp.stack(spread(*xs))).reshape(like.shape + stacked.shape[1:])

        whole = self.b.call(stack, *values, dtype=like.dtype) if like.shape else values[0]
        return _Forms(whole, Held(self.b, like, values))

    def for_each_run(self, value: Value) -> Value:
        def repeat(x: Any) -> Any:
            return lax.broadcast_in_dim(x, (*x.shape, self.b.runs), range(x.ndim))

        return value if value.varies else self.b.call(repeat, value, dtype=value.dtype, varies=True)

    def packed(self, likes: Sequence[Node | Like], arrays: Iterable[_Forms]) -> list[Value]:
        """The values that carry these arrays into or out of a loop or a branch."""
        return [
            self.for_each_run(value) if like.varies else value
            for like, forms in zip(likes, arrays, strict=True)
            for value in (entries(forms.parts) if _is_split(like) else [forms.whole])
        ]

    def unpacked(self, likes: Sequence[Node], values: Iterable[Value]) -> list[_Forms]:
        rest = iter(values)
        return [
            self.stacked(x, list(itertools.islice(rest, x.size)))
            if _is_split(x)
            else self.sliced(x, next(rest))
            for x in likes
        ]

    def cond(self, node: Node) -> list[_Forms]:
        """Where runs may differ, every branch is worked out, and each run takes its own."""
        b, index = self.b, self.forms[node.args[0]].whole

        def branch(region: Region) -> list[Value]:
            return self.packed(node.outputs, self.region(region))

        if index.varies:
            choices = zip(*map(branch, node.regions), strict=True)
            return self.unpacked(node.outputs, [b.chosen(values, index) for values in choices])
        programs = [b.program([], functools.partial(branch, region)) for region in node.regions]

        def switch(index: Any, *reads: Any) -> Any:
            return lax.switch(
                index, [functools.partial(x, read) for x, read in zip(programs, reads, strict=True)]
            )

        results = b.control(switch, [index], programs, node.has_effects)
        return self.unpacked(node.outputs, b.unpacked(results, _kinds(programs[0].results)))

    def loop(self, node: Node) -> list[_Forms]:
        return self.counted(node) if "length" in node.params else self.open_ended(node)

    def open_ended(self, node: Node) -> list[_Forms]:
        """It goes on until every run has finished, and those that have keep their values."""
        b, (body,) = self.b, node.regions
        firsts = self.packed(node.outputs, map(self.forms.__getitem__, node.args))

        def step(going: Value, *values: Value) -> list[Value]:
            self.forms.update(zip(body.carries, self.unpacked(body.carries, [going, *values]), strict=True))
            nexts = self.packed(node.outputs, self.region(body))
            return list(map(going.where, nexts, [going, *values])) if going.varies else nexts

        program = b.program(firsts, step, is_loop=True)

        def repeat(*args: Any) -> Any:
            return lax.while_loop(
                lambda xs: jnp.any(xs[0]), lambda xs: program(args[-1], *xs), list(args[:-1])
            )

        results = b.control(repeat, firsts, [program], node.has_effects)
        return self.unpacked(node.outputs, b.unpacked(results, _kinds(firsts)))

    def counted(self, node: Node) -> list[_Forms]:
        """A scan, whose first two carries only count. If it has no others, its steps run side by side."""
        b, (body,) = self.b, node.regions
        rows = {i: row for i in range(2, len(node.args)) if (row := _row_written(node, i))}
        carried = [i for i in range(2, len(node.args)) if i not in rows]
        likes = [node.outputs[i] for i in carried]
        firsts = self.packed(likes, [self.forms[node.args[i]] for i in carried])

        def step(count: Value, *values: Value) -> list[Value]:
            arrays = self.unpacked(
                [*body.carries[:2], *likes], [b.const(True, np.dtype(bool)), count, *values]
            )
            self.forms.update(zip([body.carries[i] for i in (0, 1, *carried)], arrays, strict=True))
            self.forms.update((body.carries[i], self.forms[node.args[i]]) for i in rows)
            nexts = self.packed(likes, self.region(body, [body.results[i] for i in carried]))
            written = [(self.forms[row].whole, node.outputs[i].varies) for i, row in rows.items()]
            return [*nexts, *(self.for_each_run(row) if varies else row for row, varies in written)]

        program = b.program([body.carries[1], *firsts], step, is_loop=True)

        def scan(*args: Any) -> list[Any]:
            def advance(carry: list[Any], _: None = None) -> tuple[list[Any], list[Any]]:
                results = program(args[-1], *carry)
                return [carry[0] + 1, *results[: len(firsts)]], [row[0] for row in results[len(firsts) :]]

            if not firsts and not node.has_effects and b.runs * _side_by_side_size(node) <= MAX_SIDE_BY_SIDE:
                return jax.vmap(advance)([lax.iota(INT, node.params["length"])])[1]
            carry, stacks = lax.scan(advance, [jnp.int32(0), *args[:-1]], length=node.params["length"])
            return carry[1:] + stacks

        values = b.unpacked(b.control(scan, firsts, [program], node.has_effects), _kinds(program.results))
        found = dict(zip(carried, self.unpacked(likes, values), strict=True))
        found |= {
            i: self.sliced(node.outputs[i], x) for i, x in zip(rows, values[len(firsts) :], strict=True)
        }
        ends = self.unpacked(
            node.outputs[:2], [b.const(False, np.dtype(bool)), b.const(node.params["length"])]
        )
        return [*ends, *(found[i] for i in sorted(found))]


def _side_by_side_size(loop: Node) -> int:
    inner = (x for node in loop.regions[0].walk() if node.op not in UPDATES for x in node.outputs or (node,))
    return loop.params["length"] * max(x.size for x in inner)


def _row_written(loop: Node, position: int) -> Node | None:
    """The row that each step writes, if this carry only collects a scan's results, first to last."""
    (body,) = loop.regions
    result = body.results[position]
    if loop.args[position].op != "blank" or result.op != "dynamic_update_slice":
        return None
    return result.args[1] if result.args[2] is body.carries[1] else None


def _kinds(values: Iterable[Value]) -> list[tuple[Any, bool]]:
    return [(value.dtype, value.varies) for value in values]


def _has_entries(x: Node | Like) -> bool:
    return 0 not in x.shape and isinstance(x.dtype, np.dtype) and (x.dtype == FLOAT or x.dtype.kind in "biu")


def _is_split(x: Node | Like) -> bool:
    return _has_entries(x) and math.prod(x.shape) <= MAX_SPLIT


def _is_short(x: Node) -> bool:
    return max(x.shape) <= MAX_SPLIT


def _can_unroll(node: Node) -> bool:
    outputs, largest = node.outputs or (node,), max((arg.size for arg in node.args), default=0)
    if (
        node.op not in RULES
        or node.op == "cumlogsumexp"
        or not all(map(_has_entries, (*node.args, *outputs)))
    ):
        return False
    if max(x.size for x in outputs) > SMALL:
        return False
    if node.op == "bitcast_convert_type" and node.args[0].shape != node.shape:
        return False
    if node.op in ELEMENTWISE and node.varies:
        # XLA's time grows fast with a kernel's length, so batches of draws and of points are left whole.
        lengths = set(outputs[0].shape) - {1}
        is_vector_or_square = len(lengths) <= 1 and SMALL not in lengths  # the usual number of particles
        most = 4 if node.op == "threefry2x32" else SMALL if is_vector_or_square else MAX_SPLIT
        return outputs[0].size <= most
    if node.op == "dot_general":
        return node.size * math.prod(node.args[0].shape[d] for d in summed_axes(node)[0]) <= MAX_TERMS
    if node.op in ("dynamic_slice", "gather"):
        return (
            largest <= SMALL
            or any(index.varies for index in node.args[1:])
            or all(index.op == "const" for index in node.args[1:])
        )
    if node.op in ("sort", "top_k"):
        return largest <= MAX_SPLIT
    if node.op.startswith("reduce_") and largest <= MAX_SPLIT * node.size:
        return largest <= MAX_TERMS
    return largest <= SMALL
