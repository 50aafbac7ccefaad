"""Trace one run's function into a graph: calls inlined, equal work done once, and invariants out of loops."""

import collections
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal

from jaxbandit.backends.expansions import expansion, is_key
from jaxbandit.backends.nodes import Graph, Node, Region, Unsupported, tidy

__all__ = ["Graph", "Node", "Region", "Unsupported", "trace"]

Words = tuple[Node, ...]  # an array of keys is one node for each word of a key. Any other array is one node

_IDENTITIES = {"copy", "device_put", "name", "optimization_barrier", "random_clone", "stop_gradient"}
_MOVES = {
    *("broadcast_in_dim", "concatenate", "dynamic_slice", "dynamic_update_slice", "gather", "reshape", "rev"),
    *("scatter", "select_n", "slice", "split", "squeeze", "stack", "tile", "transpose", "unstack"),
}
_BOOL, _INT, _WORD = np.dtype(bool), np.dtype("int32"), np.dtype("uint32")


def trace(function: Callable[..., Any], shared: Sequence[Any], own: Sequence[Any]) -> Graph:
    """The graph of `function(shared, own)`, which returns a list of arrays. The arguments are avals."""
    tracer = _Tracer()
    inputs = [
        [
            Node("input", (), tuple(aval.shape), np.dtype(aval.dtype), tracer.top, varies=varies)
            for aval in avals
        ]
        for avals, varies in ((shared, False), (own, True))
    ]
    closed = jax.make_jaxpr(function)(list(shared), list(own))
    results = tracer.inline(closed, [(node,) for node in itertools.chain(*inputs)])
    tracer.top.results = list(map(tracer.whole, results, closed.out_avals))
    tidy(tracer.top)
    return Graph(inputs[0], inputs[1], tracer.top)


def _flat(values: Iterable[Words]) -> list[Node]:
    return list(itertools.chain(*values))


def _grouped(nodes: Iterable[Node], like: Iterable[Words]) -> list[Words]:
    remaining = iter(nodes)
    return [tuple(itertools.islice(remaining, len(words))) for words in like]


def _word_count(aval: Any) -> int:
    return aval.dtype._impl.key_shape[0] if is_key(aval) else 1


def _type(aval: Any) -> tuple[tuple[int, ...], Any]:
    return getattr(aval, "shape", ()), getattr(aval, "dtype", None)


class _Tracer:
    def __init__(self) -> None:
        self.top = self.region = Region()
        self.known: dict[Any, tuple[Region, Any]] = {}
        self.sources: tuple[Any, ...] = ()
        self.is_expanding = False

    def once(self, key: Any, make: Callable[[], tuple[Region, Any]]) -> Any:
        """What `make` gave for this key before, if that can be seen from here."""
        found = self.known.get(key)
        if found is None or not found[0].is_open:
            found = self.known[key] = make()
        return found[1]

    def add(self, op: str, args: Sequence[Node], types: list[Any], is_tuple: bool, **fields: Any) -> Node:
        """A node, in the outermost region where its arguments exist, but inside any branch."""
        region = self.region if fields.get("has_effects") or "regions" in fields else self.region.floor
        for arg in args:
            region = arg.region if arg.region.depth > region.depth else region
        shape, dtype = ((), None) if is_tuple else types[0]
        node = Node(op, tuple(args), shape, dtype, region, sources=self.sources, **fields)
        if is_tuple:
            node.outputs = tuple(
                Node("output", (), shape, dtype, region, maker=node, position=i)
                for i, (shape, dtype) in enumerate(types)
            )
        region.nodes.append(node)
        return node

    def apply(self, primitive: Any, args: Sequence[Node], types: list[Any], **params: Any) -> Words:
        """The outputs of a primitive, or of one of the graph's own operations, given by name."""
        op, primitive = (primitive, None) if isinstance(primitive, str) else (primitive.name, primitive)
        if op == "unstack" and args[0].op == "stack" and args[0].params["axis"] == params["axis"]:
            return args[0].args
        if op in ("convert_element_type", "broadcast_in_dim") and [_type(arg) for arg in args] == types:
            return (args[0],)

        if op == "convert_element_type" and args[0].op == "const" and types[0][1] == np.float32:
            return (self.constant(args[0].params["value"], np.float32),)  # with x64 on, 0.5 is a float64

        def make() -> tuple[Region, Words]:
            is_tuple = bool(primitive and primitive.multiple_results)
            node = self.add(op, args, types, is_tuple, params=params, primitive=primitive)
            return node.region, node.outputs if is_tuple else (node,)

        return self.once((op, *args, *types, *params.items()), make)

    def constant(self, value: Any, dtype: Any) -> Node:
        array = np.asarray(value, dtype)

        def make() -> tuple[Region, Node]:
            self.top.nodes.append(Node("const", (), array.shape, array.dtype, self.top, {"value": array}))
            return self.top, self.top.nodes[-1]

        return self.once((array.dtype, array.shape, array.tobytes()), make)

    def literal(self, value: Any, aval: Any) -> Words:
        if is_key(aval):
            words = np.moveaxis(np.asarray(jax.random.key_data(value)), -1, 0)
            return tuple(self.constant(word, _WORD) for word in words)
        return (self.constant(value, aval.dtype),)

    def stacked(self, words: Words) -> Node:
        shape = words[0].shape
        return self.apply(lax.stack_p, words, [((*shape, len(words)), _WORD)], axis=len(shape))[0]

    def unstacked(self, data: Node) -> Words:
        *shape, count = data.shape
        return self.apply(lax.unstack_p, [data], [(tuple(shape), _WORD)] * count, axis=len(shape))

    def whole(self, words: Words, aval: Any) -> Node:
        """One node, which for keys is of JAX's own key type."""
        if not is_key(aval):
            return words[0]
        wrap = jax.make_jaxpr(lambda: jax.random.wrap_key_data(np.zeros(2, _WORD), impl="threefry2x32"))()
        return self.apply(
            wrap.eqns[-1].primitive, [self.stacked(words)], [_type(aval)], impl=aval.dtype._impl
        )[0]

    def words(self, node: Node) -> Words:
        if not is_key(node):
            return (node,)
        unwrap = jax.make_jaxpr(jax.random.key_data)(jax.ShapeDtypeStruct(node.shape, node.dtype))
        return self.unstacked(self.apply(unwrap.eqns[-1].primitive, [node], [_type(unwrap.out_avals[0])])[0])

    def inline(self, closed: Any, args: Sequence[Words]) -> list[Words]:
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(jaxpr.invars, args, strict=True))
        for variable, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            values[variable] = self.literal(value, variable.aval)

        def read(variable: Any) -> Words:
            return (
                self.literal(variable.val, variable.aval)
                if isinstance(variable, Literal)
                else values[variable]
            )

        # Products are fused into sums by how the jaxpr is written, before any work is shared or dropped,
        # so that asking for another output changes no rounding.
        variables = itertools.chain(jaxpr.outvars, *(equation.invars for equation in jaxpr.eqns))
        uses, products, callers = collections.Counter(map(id, variables)), set(), self.sources
        for equation in jaxpr.eqns:
            name = equation.primitive.name
            self.sources = callers if self.is_expanding else (equation.source_info, *callers)
            fusable = [id(variable) in products for variable in equation.invars]
            if name in ("add", "sub") and any(fusable):
                results = [self.fused(equation, *_flat(map(read, equation.invars)), fusable[0])]
            elif found := expansion(equation):
                was_expanding = self.is_expanding  # a cached trace holds the lines of its first caller
                self.is_expanding |= name.startswith("random")
                results = self.inline(found[0], list(map(read, found[1])))
                self.is_expanding = was_expanding
            else:
                results = self.equation(equation, list(map(read, equation.invars)))
            values.update(zip(equation.outvars, results, strict=True))
            if name == "mul" and uses[id(equation.outvars[0])] == 1:
                product = results[0][0]
                if all(node.dtype == np.float32 for node in (product, *product.args)):
                    products.add(id(equation.outvars[0]))
        self.sources = callers
        return list(map(read, jaxpr.outvars))

    def fused(self, equation: Any, left: Node, right: Node, is_left: bool) -> Words:
        operands = [*left.args, right] if is_left else [*right.args, left]
        if equation.primitive.name == "sub":
            negated = 2 if is_left else int(operands[1].size < operands[0].size)
            (operands[negated],) = self.apply(lax.neg_p, [operands[negated]], [_type(operands[negated])])
        return self.apply("fma", operands, [_type(equation.outvars[0].aval)])

    def equation(self, equation: Any, args: list[Words]) -> list[Words]:
        primitive, params, name = equation.primitive, equation.params, equation.primitive.name
        avals = [variable.aval for variable in equation.outvars]
        types = list(map(_type, avals))
        if name in _IDENTITIES:
            for words in args:
                words[0].is_kept |= name == "optimization_barrier"
            return args
        if name in ("while", "scan", "cond"):
            control = getattr(self, f"{name}_")
            key = object() if equation.effects else (name, *args, *params.items())
            return self.once(
                key, lambda: (self.region, control(args, avals, bool(equation.effects), **params))
            )
        if name == "random_wrap":
            return [self.unstacked(args[0][0])]
        if name == "random_unwrap":
            return [(self.stacked(args[0]),)]
        if name == "platform_index":  # the branch for any platform, if there is one, and otherwise the CPU's
            platforms = params["platforms"]
            ranks = [0 if names is None else 1 if "cpu" in names else 2 for names in platforms]
            return [(self.constant(np.argmin(ranks), _INT),)]
        if name in _MOVES and is_key(avals[0]):
            types = [(shape, _WORD) for shape, _ in types]
            params = params | {"fill_value": 0} if name == "gather" else params
            moved = [
                self.apply(primitive, [arg[word % len(arg)] for arg in args], types, **params)
                for word in range(_word_count(avals[0]))
            ]
            return list(zip(*moved, strict=True))
        nodes = [self.whole(arg, variable.aval) for arg, variable in zip(args, equation.invars, strict=True)]
        if not equation.effects:
            return list(map(self.words, self.apply(primitive, nodes, types, **params)))
        is_tuple = primitive.multiple_results
        node = self.add(name, nodes, types, is_tuple, params=params, primitive=primitive, has_effects=True)
        return list(map(self.words, node.outputs if is_tuple else [node]))

    def enter(self, region: Region, body: Callable[[], list[Node]]) -> Region:
        outer, self.region = self.region, region
        region.results = body()
        self.region, region.is_open = outer, False
        return region

    def cond_(
        self, args: list[Words], _: Any, has_effects: bool, branches: Any, **_platforms: Any
    ) -> list[Words]:
        (index,), *operands = args
        if index.op == "const":
            return self.inline(branches[np.clip(index.params["value"], 0, len(branches) - 1)], operands)
        results: list[list[Words]] = []

        def branch(jaxpr: Any) -> Region:
            return self.enter(
                Region(self.region),
                lambda: results.append(self.inline(jaxpr, operands)) or _flat(results[-1]),
            )

        regions = tuple(map(branch, branches))
        types = list(map(_type, regions[0].results))
        node = self.add("cond", [index], types, True, regions=regions, has_effects=has_effects)
        choices = zip(node.outputs, *(region.results for region in regions), strict=True)
        return _grouped(
            (given[0] if len(set(given)) == 1 else output for output, *given in choices), results[0]
        )

    def loop(
        self, firsts: list[Words], step: Callable[..., list[Words]], has_effects: bool, **params: Any
    ) -> list[Words]:
        """Repeat `step` while the first value is true. What it leaves unchanged is not carried."""
        nodes = _flat(firsts)
        carried = list(range(len(nodes)))
        while True:
            region, values = Region(self.region, is_loop=True), list(nodes)
            for position, i in enumerate(carried):
                values[i] = Node("carry", (), nodes[i].shape, nodes[i].dtype, region, position=position)
            self.enter(region, lambda: _flat(step(*_grouped(values, firsts))))  # noqa: B023
            changing = [i for i in carried if i == 0 or region.results[i] not in (values[i], nodes[i])]
            if changing == carried:
                break
            carried = changing
        region.carries, region.results = [values[i] for i in carried], [region.results[i] for i in carried]
        args, types = [nodes[i] for i in carried], list(map(_type, region.carries))
        node = self.add("loop", args, types, True, regions=(region,), params=params, has_effects=has_effects)
        for i, carry, output in zip(carried, region.carries, node.outputs, strict=True):
            carry.maker, nodes[i] = node, output
        return _grouped(nodes, firsts)

    def while_(self, args: list[Words], _: Any, has_effects: bool, **params: Any) -> list[Words]:
        split, fixed = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

        def tested(values: list[Words]) -> list[Words]:
            (going,) = self.inline(params["cond_jaxpr"], args[:split] + values)
            return [going, *values]

        def step(going: Words, *values: Words) -> list[Words]:
            results = self.inline(params["body_jaxpr"], [*args[split:fixed], *values])
            if is_batched:  # by a vmap of the user's own: an entry that has finished keeps its values
                results = _grouped(
                    map(self.chosen, going * len(_flat(values)), _flat(values), _flat(results)), values
                )
            return tested(results)

        def batched_step(_any: Words, *values: Words) -> list[Words]:
            return with_any(step(*values))

        def with_any(values: list[Words]) -> list[Words]:
            return [self.traced(lambda going: going.any(), *values[0]), *values]

        firsts = tested(args[fixed:])
        if is_batched := bool(firsts[0][0].shape):
            return self.loop(with_any(firsts), batched_step, has_effects)[2:]
        return self.loop(firsts, step, has_effects)[1:]

    def traced(self, function: Callable[..., Any], *nodes: Node) -> Words:
        jaxpr = jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct(*_type(node)) for node in nodes))
        return self.inline(jaxpr, [(node,) for node in nodes])[0]

    def chosen(self, going: Node, old: Node, new: Node) -> Node:
        axes = tuple(range(len(going.shape)))
        choose = lambda going, old, new: lax.select(lax.broadcast_in_dim(going, old.shape, axes), new, old)  # noqa: E731
        return old if new is old else self.traced(choose, going, old, new)[0]

    def scan_(self, args: list[Words], avals: list[Any], has_effects: bool, **params: Any) -> list[Words]:
        jaxpr, length = params["jaxpr"], params["length"]
        # JAX's versions count the arguments in different ways. In all, those that are scanned lose an axis.
        whole = sum(arg[0].shape == aval.shape for arg, aval in zip(args, jaxpr.in_avals, strict=True))
        carried = sum(a.shape == b.shape for a, b in zip(avals, jaxpr.out_avals, strict=True))
        zero, one, last = (self.constant(number, _INT) for number in (0, 1, length - 1))

        def row(array: Node, i: Node) -> Node:
            shape, starts = array.shape[1:], [i] + [zero] * (len(array.shape) - 1)
            sizes = (1, *shape)
            sliced = self.apply(
                lax.dynamic_slice_p, [array, *starts], [(sizes, array.dtype)], slice_sizes=sizes
            )
            return self.apply(lax.squeeze_p, sliced, [(shape, array.dtype)], dimensions=(0,))[0]

        def with_row(array: Node, row: Node, i: Node) -> Node:
            sizes, starts = (1, *row.shape), [i] + [zero] * len(row.shape)
            rows = self.apply(
                lax.reshape_p, [row], [(sizes, row.dtype)], new_sizes=sizes, dimensions=None, sharding=None
            )
            return self.apply(lax.dynamic_update_slice_p, [array, *rows, *starts], [_type(array)])[0]

        def step(_going: Words, count: Words, *values: Words) -> list[Words]:
            (i,) = self.apply(lax.sub_p, [last, *count], [((), _INT)]) if params["reverse"] else count
            rows = [tuple(row(word, i) for word in words) for words in args[whole:]]
            results = self.inline(jaxpr, [*args[: whole - carried], *values[:carried], *rows])
            stacks = zip(_flat(values[carried:]), _flat(results[carried:]), strict=True)
            filled = _grouped((with_row(stack, new, i) for stack, new in stacks), values[carried:])
            going = self.apply(lax.lt_p, [*count, last], [((), _BOOL)])
            return [going, self.apply(lax.add_p, [*count, one], [((), _INT)]), *results[:carried], *filled]

        blanks = [
            self.apply("blank", [], [(aval.shape, _WORD if is_key(aval) else aval.dtype)]) * _word_count(aval)
            for aval in avals[carried:]
        ]
        values = [(self.constant(True, _BOOL),), (zero,), *args[whole - carried : whole], *blanks]
        if length > (params["unroll"] or length):
            return self.loop(values, step, has_effects, length=length)[2:]
        for count in range(length):
            values = step(values[0], (self.constant(count, _INT),), *values[2:])
        return values[2:]
