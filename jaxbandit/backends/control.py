"""JAX's `cond`, `while` and `scan` as the graph's "cond" and "loop"."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxbandit.backends.growing import BOOL, INT, Growing, Words, flat, regrouped, type_of, word_types
from jaxbandit.backends.nodes import Node, Region


def _cond(graph: Growing, equation: Any, args: list[Words]) -> list[Words]:
    ((index,), *operands), branches = args, equation.params["branches"]
    if index.op == "const":
        return graph.inline(branches[np.clip(index.params["value"], 0, len(branches) - 1)], operands)
    regions = tuple(Region(graph.region) for _ in branches)
    for region, branch in zip(regions, branches, strict=True):
        results = graph.inside(region, graph.inline, branch, operands)
    types = list(map(type_of, flat(results)))
    node = graph.add("cond", [index], types, True, regions=regions, has_effects=bool(equation.effects))
    choices = zip(node.outputs, *(region.results for region in regions), strict=True)
    return regrouped((given[0] if len(set(given)) == 1 else output for output, *given in choices), results)


def _loop(graph: Growing, equation: Any, firsts: list[Words], step: Any, **params: Any) -> list[Words]:
    """Repeat `step` while the first value is true. What it leaves unchanged is not carried."""
    nodes = flat(firsts)
    carried = list(range(len(nodes)))
    while True:
        body, values = Region(graph.region, is_loop=True), list(nodes)
        for position, i in enumerate(carried):
            values[i] = Node("carry", (), *type_of(nodes[i]), body, position=position)
        graph.inside(body, step, *regrouped(values, firsts))
        changing = [i for i in carried if i == 0 or body.results[i] not in (values[i], nodes[i])]
        if changing == carried:
            break
        carried = changing
    args, body.carries, body.results = (
        [given[i] for i in carried] for given in (nodes, values, body.results)
    )
    fields = {"regions": (body,), "params": params, "has_effects": bool(equation.effects)}
    node = graph.add("loop", args, list(map(type_of, args)), True, **fields)
    for i, carry, output in zip(carried, body.carries, node.outputs, strict=True):
        carry.maker, nodes[i] = node, output
    return regrouped(nodes, firsts)


def _traced(graph: Growing, function: Callable[..., Any], *nodes: Node) -> Words:
    jaxpr = jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct(*type_of(node)) for node in nodes))
    return graph.inline(jaxpr, [(node,) for node in nodes])[0]


def _new_where(going: Any, old: Any, new: Any) -> Any:
    return lax.select(lax.broadcast_in_dim(going, old.shape, range(going.ndim)), new, old)


def _while(graph: Growing, equation: Any, args: list[Words]) -> list[Words]:
    params = equation.params
    split, fixed = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    is_batched = bool(params["cond_jaxpr"].out_avals[0].shape)  # by a vmap in the user's own code

    def tested(values: list[Words]) -> list[Words]:
        """The values, after whether to go on at all, and whether each entry of a batch does."""
        (going,) = graph.inline(params["cond_jaxpr"], args[:split] + values)
        return [_traced(graph, lambda x: x.any(), *going) if is_batched else going, going, *values]

    def step(_: Words, going: Words, *values: Words) -> list[Words]:
        results = graph.inline(params["body_jaxpr"], [*args[split:fixed], *values])
        if is_batched:
            pairs = zip(flat(values), flat(results), strict=True)
            results = regrouped(flat(_traced(graph, _new_where, *going, *pair) for pair in pairs), values)
        return tested(results)

    return _loop(graph, equation, tested(args[fixed:]), step)[2:]


def _row(graph: Growing, array: Node, i: Node) -> Node:
    shape = array.shape[1:]
    sizes, starts = (1, *shape), [i] + [graph.constant(0, INT)] * len(shape)
    rows = graph.apply(lax.dynamic_slice_p, [array, *starts], [(sizes, array.dtype)], slice_sizes=sizes)
    return graph.apply(lax.squeeze_p, rows, [(shape, array.dtype)], dimensions=(0,))[0]


def _with_row(graph: Growing, array: Node, row: Node, i: Node) -> Node:
    sizes, starts = (1, *row.shape), [i] + [graph.constant(0, INT)] * len(row.shape)
    params = {"new_sizes": sizes, "dimensions": None, "sharding": None}
    rows = graph.apply(lax.reshape_p, [row], [(sizes, row.dtype)], **params)
    return graph.apply(lax.dynamic_update_slice_p, [array, *rows, *starts], [type_of(array)])[0]


def _scan(graph: Growing, equation: Any, args: list[Words]) -> list[Words]:
    jaxpr, length, reverse, unroll = map(equation.params.get, ("jaxpr", "length", "reverse", "unroll"))
    # JAX's versions count the arguments in different ways. In all, those that are scanned lose an axis.
    whole = sum(x.aval.shape == y.shape for x, y in zip(equation.invars, jaxpr.in_avals, strict=True))
    carried = sum(x.aval.shape == y.shape for x, y in zip(equation.outvars, jaxpr.out_avals, strict=True))
    zero, one, last = (graph.constant(number, INT) for number in (0, 1, length - 1))

    def step(_: Words, count: Words, *values: Words) -> list[Words]:
        (i,) = graph.apply(lax.sub_p, [last, *count], [((), INT)]) if reverse else count
        rows = [tuple(_row(graph, word, i) for word in words) for words in args[whole:]]
        results = graph.inline(jaxpr, [*args[: whole - carried], *values[:carried], *rows])
        stacks = zip(flat(values[carried:]), flat(results[carried:]), strict=True)
        filled = regrouped((_with_row(graph, stack, row, i) for stack, row in stacks), values[carried:])
        going = graph.apply(lax.lt_p, [*count, last], [((), BOOL)])
        return [going, graph.apply(lax.add_p, [*count, one], [((), INT)]), *results[:carried], *filled]

    values = [(graph.constant(True, BOOL),), (zero,), *args[whole - carried : whole]]
    for variable in equation.outvars[carried:]:
        values.append(tuple(graph.apply("blank", [], [kind])[0] for kind in word_types(variable.aval)))
    if length > (unroll or length):
        return _loop(graph, equation, values, step, length=length)[2:]
    for count in range(length):
        values = step(values[0], (graph.constant(count, INT),), *values[2:])
    return values[2:]


CONTROL = {"cond": _cond, "while": _while, "scan": _scan}
