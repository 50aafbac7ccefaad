"""What a node does to whole arrays, as JAX functions that XLA fuses well."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxbandit.backends import matrices, reductions  # noqa: F401  (they add their rules)
from jaxbandit.backends.keys import threefry
from jaxbandit.backends.nodes import Node
from jaxbandit.backends.scalars import FLOAT

# A loop carries up to this many entries as separate arrays. A kernel reads and writes no more than 96.
MAX_SPLIT = 16


def summed_axes(product: Node) -> Any:
    return product.params["dimension_numbers"][0]


def function_of(node: Node) -> Callable[..., Any]:
    """What the node does to one run's arrays."""
    if node.op == "const":
        return lambda: jnp.asarray(node.params["value"])
    if node.op == "blank":
        return lambda: jnp.zeros(node.shape, node.dtype)
    if node.op == "fma":
        return lambda x, y, z: lax.add(lax.mul(x, y), z)
    if node.op == "threefry2x32":  # JAX's own lowering is a loop or a library call on some devices
        return _cipher
    if node.op == "dot_general" and all(x.dtype == FLOAT for x in (node, *node.args)):
        lengths = [node.args[0].shape[axis] for axis in summed_axes(node)[0]]
        if len(lengths) == 1 and 0 < lengths[0] <= MAX_SPLIT:
            return functools.partial(short_product, *node.params["dimension_numbers"])
    return functools.partial(node.primitive.bind, **node.params)


@jax.jit
def _cipher(*words: Any) -> Any:
    return threefry(words[:2], words[2:])


def with_runs_last(function: Any, shape: tuple[int, ...], flags: list[bool], *xs: Any) -> Any:
    """An elementwise function. `vmap` would put the runs first, so that threads would read far apart."""
    axes = [
        (*range(np.ndim(x) - varies), *[len(shape) - 1] * varies) for x, varies in zip(xs, flags, strict=True)
    ]
    return function(*map(lax.broadcast_in_dim, xs, itertools.repeat(shape), axes))


def short_product(summed: Any, batched: Any, *factors: Any, flags: Sequence[bool] = (False, False)) -> Any:
    """Written out, a product of matrices fuses with its neighbours. `flags` says which factors vary."""
    if any(flags):
        factors = tuple(x if varies else x[..., None] for x, varies in zip(factors, flags, strict=True))
    left, right = (
        x.transpose(*axis, *batch, *(d for d in range(x.ndim) if d not in (*axis, *batch)))
        for x, axis, batch in zip(factors, summed, batched, strict=True)
    )
    first = 1 + len(batched[0])
    rows, columns = (x.ndim - first - any(flags) for x in (left, right))
    left = lax.expand_dims(left, range(first + rows, first + rows + columns))
    right = lax.expand_dims(right, range(first, first + rows))
    return functools.reduce(lax.add, map(lax.mul, jnp.unstack(left), jnp.unstack(right)))


def taken(varies: bool, x: Any, flat: Any) -> Any:
    """The entry at a flat index that is in range."""
    if varies and flat.ndim:
        rows = x.reshape(-1, x.shape[-1])
        return jnp.take_along_axis(
            rows, flat[None], 0, mode="promise_in_bounds", wrap_negative_indices=False
        )[0]
    rows = x.reshape(-1, *x.shape[x.ndim - varies :])
    return rows.at[flat].get(mode="promise_in_bounds", wrap_negative_indices=False)
