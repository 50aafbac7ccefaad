"""An array with what the guards know of it, and the kinds of primitive that they tell apart."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import core


def names(text: str) -> set[str]:
    return set(text.split())


CALLS = names("jit closed_call eval_jaxpr custom_jvp_call custom_vjp_call remat2")

MOVES = names("broadcast_in_dim concatenate pad reshape rev slice split squeeze stack tile transpose unstack")
SUMS = names("add sub scatter-add scatter-sub")


class Value(NamedTuple):
    array: Any
    poison: Any = None  # None if there can be none, a scalar for the whole array, or one for each entry
    bounds: tuple[int, int] | None = None  # for integers, and for floats that were converted from them


def apply(equation: core.JaxprEqn, arrays: Sequence[Any], **changes: Any) -> list[Any]:
    primitive = equation.primitive
    params = {key: changes.get(key, value) for key, value in equation.params.items()}
    result = primitive.bind(*arrays, **primitive.get_bind_params(params))
    return list(result) if primitive.multiple_results else [result]


def constant(value: Any, atom: Any) -> Value:
    if not isinstance(value, jax.Array) and isinstance(atom.aval.dtype, np.dtype):
        value = np.array(value, atom.aval.dtype)
        if value.size and value.dtype.kind in "biu":
            return Value(value, None, (int(value.min()), int(value.max())))
    return Value(value)


def cut(items: list[Any], *lengths: int) -> list[list[Any]]:
    ends = np.cumsum(lengths).tolist()
    return [items[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
