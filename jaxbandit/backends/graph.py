"""Trace one run's function into a graph: calls inlined, equal work done once, and invariants out of loops."""

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal

from jaxbandit.backends.control import CONTROL
from jaxbandit.backends.expansions import expansion, is_key
from jaxbandit.backends.growing import INT, WORD, Growing, Words, flat, type_of, word_types
from jaxbandit.backends.nodes import Graph, Node, Region, Unsupported, tidy

__all__ = ["Graph", "Node", "Region", "Unsupported", "trace"]

_IDENTITIES = {"copy", "device_put", "name", "optimization_barrier", "random_clone", "stop_gradient"}
_MOVES = {
    *("broadcast_in_dim", "concatenate", "dynamic_slice", "dynamic_update_slice", "gather", "reshape", "rev"),
    *("scatter", "select_n", "slice", "split", "squeeze", "stack", "tile", "transpose", "unstack"),
}


def trace(function: Callable[..., Any], shared: Sequence[Any], own: Sequence[Any]) -> Graph:
    """The graph of `function(shared, own)`, which returns a list of arrays. The arguments are avals."""
    graph = _Inliner()
    inputs = [Node("input", (), tuple(x.shape), np.dtype(x.dtype), graph.top) for x in (*shared, *own)]
    for node in inputs[len(shared) :]:
        node.varies = True
    closed = jax.make_jaxpr(function)(list(shared), list(own))
    results = graph.inline(closed, [(node,) for node in inputs])
    graph.top.results = list(map(graph.whole, results, closed.out_avals))
    tidy(graph.top)
    return Graph(inputs[: len(shared)], inputs[len(shared) :], graph.top)


class _Inliner(Growing):
    is_in_cached_trace = False  # whose lines are those of its first caller

    def inline(self, closed: Any, args: Sequence[Words]) -> list[Words]:
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(jaxpr.invars, args, strict=True))
        for variable, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            values[variable] = self.literal(value, variable.aval)

        def read(variables: Sequence[Any]) -> list[Words]:
            return [self.literal(x.val, x.aval) if isinstance(x, Literal) else values[x] for x in variables]

        callers, was_cached, products = self.sources, self.is_in_cached_trace, _lone_products(jaxpr)
        for equation in jaxpr.eqns:
            name = equation.primitive.name
            self.sources = callers if was_cached else (equation.source_info, *callers)
            is_product = [id(variable) in products for variable in equation.invars]
            if name in ("add", "sub") and any(is_product):
                results = [self._fused(equation, flat(read(equation.invars)), is_product.index(True))]
            elif found := expansion(equation):
                self.is_in_cached_trace = was_cached or name.startswith("random")
                results = self.inline(found[0], read(found[1]))
                self.is_in_cached_trace = was_cached
            else:
                results = self._equation(equation, read(equation.invars))
            values.update(zip(equation.outvars, results, strict=True))
        self.sources = callers
        return read(jaxpr.outvars)

    def _fused(self, equation: Any, terms: list[Node], product: int) -> Words:
        operands = [*terms[product].args, terms[1 - product]]
        if equation.primitive.name == "sub":
            negated = int(operands[1].size < operands[0].size) if product else 2
            (operands[negated],) = self.apply(lax.neg_p, [operands[negated]], [type_of(operands[negated])])
        return self.apply("fma", operands, [type_of(equation.outvars[0].aval)])

    def _equation(self, equation: Any, args: list[Words]) -> list[Words]:
        primitive, params, name = equation.primitive, equation.params, equation.primitive.name
        types = [type_of(variable.aval) for variable in equation.outvars]
        if name in _IDENTITIES:
            for words in args:
                words[0].is_kept |= name == "optimization_barrier"
            return args
        if name in CONTROL:
            key = object() if equation.effects else (name, *args, *params.items())
            return self.once(key, lambda: (self.region, CONTROL[name](self, equation, args)))
        if name == "random_wrap":
            return [self.unstacked(args[0][0])]
        if name == "random_unwrap":
            return [(self.stacked(args[0]),)]
        if name == "platform_index":  # the branch for any platform, if there is one, and otherwise the CPU's
            ranks = [0 if names is None else 1 if "cpu" in names else 2 for names in params["platforms"]]
            return [(self.constant(np.argmin(ranks), INT),)]
        if name in _MOVES and is_key(equation.outvars[0].aval):
            types = [(shape, WORD) for shape, _ in types]
            params = params | {"fill_value": 0} if name == "gather" else params
            places = range(len(word_types(equation.outvars[0].aval)))
            moved = [self.apply(primitive, [x[i % len(x)] for x in args], types, **params) for i in places]
            return list(zip(*moved, strict=True))
        nodes = [self.whole(arg, variable.aval) for arg, variable in zip(args, equation.invars, strict=True)]
        if not equation.effects:
            return list(map(self.words, self.apply(primitive, nodes, types, **params)))
        is_tuple = primitive.multiple_results
        node = self.add(name, nodes, types, is_tuple, params=params, primitive=primitive, has_effects=True)
        return list(map(self.words, node.outputs if is_tuple else [node]))


def _lone_products(jaxpr: Any) -> set[int]:
    """The ids of the products that are used once, and so may be fused into a sum.

    This goes by how the jaxpr is written, before work is shared or dropped, so that a program that keeps
    fewer outputs rounds in the same way.
    """
    variables = itertools.chain(jaxpr.outvars, *(equation.invars for equation in jaxpr.eqns))
    uses = collections.Counter(map(id, variables))
    products = [(*x.outvars, *x.invars) for x in jaxpr.eqns if x.primitive.name == "mul"]
    return {id(x[0]) for x in products if uses[id(x[0])] == 1 and all(y.aval.dtype == np.float32 for y in x)}
