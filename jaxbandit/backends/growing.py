"""A graph as it grows: equal nodes are made once, and each as far out of loops as its arguments allow."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxbandit.backends.expansions import is_key
from jaxbandit.backends.nodes import Node, Region

Words = tuple[Node, ...]  # an array of keys is one node for each word of a key. Any other array is one node
Type = tuple[tuple[int, ...], Any]

BOOL, INT, WORD = map(np.dtype, ("bool", "int32", "uint32"))


def flat(values: Iterable[Words]) -> list[Node]:
    return list(itertools.chain(*values))


def regrouped(nodes: Iterable[Node], like: Iterable[Words]) -> list[Words]:
    remaining = iter(nodes)
    return [tuple(itertools.islice(remaining, len(words))) for words in like]


def type_of(aval: Any) -> Type:
    return getattr(aval, "shape", ()), getattr(aval, "dtype", None)


def word_types(aval: Any) -> list[Type]:
    return [(aval.shape, WORD)] * aval.dtype._impl.key_shape[0] if is_key(aval) else [type_of(aval)]


@functools.cache
def _key_primitives() -> list[Any]:
    """Those that wrap and unwrap a key's words, which JAX does not export."""
    there_and_back = jax.make_jaxpr(lambda x: jax.random.key_data(jax.random.wrap_key_data(x, impl="rbg")))
    return [equation.primitive for equation in there_and_back(np.zeros(4, WORD)).eqns]


class Growing:
    def __init__(self) -> None:
        self.top = self.region = Region()
        self.sources: tuple[Any, ...] = ()
        self._made: dict[Any, tuple[Region, Any]] = {}

    def once(self, key: Any, make: Callable[[], tuple[Region, Any]]) -> Any:
        """What `make` gave for this key before, if that can be seen from here."""
        found = self._made.get(key)
        if found is None or not found[0].is_open:
            found = self._made[key] = make()
        return found[1]

    def add(self, op: str, args: Sequence[Node], types: list[Type], is_tuple: bool, **fields: Any) -> Node:
        """A node, in the outermost region where its arguments exist, but inside any branch."""
        region = self.region if fields.get("has_effects") or "regions" in fields else self.region.floor
        for arg in args:
            region = arg.region if arg.region.depth > region.depth else region
        shape, dtype = ((), None) if is_tuple else types[0]
        node = Node(op, tuple(args), shape, dtype, region, sources=self.sources, **fields)
        if is_tuple:
            outputs = (Node("output", (), *x, region, maker=node, position=i) for i, x in enumerate(types))
            node.outputs = tuple(outputs)
        region.nodes.append(node)
        return node

    def apply(self, primitive: Any, args: Sequence[Node], types: list[Type], /, **params: Any) -> Words:
        """The outputs of a primitive, or of one of the graph's own operations, given by name."""
        op, primitive = (primitive, None) if isinstance(primitive, str) else (primitive.name, primitive)
        if op == "unstack" and args[0].op == "stack" and args[0].params["axis"] == params["axis"]:
            return args[0].args
        if op in ("convert_element_type", "broadcast_in_dim") and list(map(type_of, args)) == types:
            return (args[0],)
        if op == "convert_element_type" and args[0].op == "const" and types[0][1] == np.float32:
            return (self.constant(args[0].params["value"], np.float32),)  # with x64 on, 0.5 is a float64

        def make() -> tuple[Region, Words]:
            is_tuple = primitive.multiple_results if primitive else op == "unstack"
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
            return tuple(self.constant(word, WORD) for word in words)
        return (self.constant(value, aval.dtype),)

    def stacked(self, words: Words) -> Node:
        shape, stack = words[0].shape, getattr(lax, "stack_p", "stack")  # which jax 0.10.0 lacks
        return self.apply(stack, words, [((*shape, len(words)), WORD)], axis=len(shape))[0]

    def unstacked(self, data: Node) -> Words:
        shape, unstack = data.shape[:-1], getattr(lax, "unstack_p", "unstack")
        return self.apply(unstack, [data], [(shape, WORD)] * data.shape[-1], axis=len(shape))

    def whole(self, words: Words, aval: Any) -> Node:
        """One node, which for keys is of JAX's own key type."""
        if not is_key(aval):
            return words[0]
        wrap, _ = _key_primitives()
        return self.apply(wrap, [self.stacked(words)], [type_of(aval)], impl=aval.dtype._impl)[0]

    def words(self, node: Node) -> Words:
        if not is_key(node):
            return (node,)
        _, unwrap = _key_primitives()
        return self.unstacked(*self.apply(unwrap, [node], [((*node.shape, len(word_types(node))), WORD)]))

    def inside(self, region: Region, body: Callable[..., list[Words]], *args: Any) -> list[Words]:
        """Fill a region with what `body(*args)` makes, and close it."""
        outer, self.region = self.region, region
        results = body(*args)
        self.region, region.is_open, region.results = outer, False, flat(results)
        return results

    def inline(self, closed: Any, args: Sequence[Words]) -> list[Words]:
        """The results of a jaxpr."""
        raise NotImplementedError
