"""The range of each integer, as far as it is known before the program runs. It spares most checks."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from jaxbandit.tracing.guards.values import MOVES, Value


def limits(dtype: Any) -> tuple[Any, Any]:
    if jnp.issubdtype(dtype, jnp.integer):
        return int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max)
    return (0, 1) if dtype == np.bool_ else (-math.inf, math.inf)


def within(inner: tuple[Any, Any], outer: tuple[Any, Any]) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def range_of(value: Value) -> tuple[Any, Any]:
    return value.bounds or limits(jax.typeof(value.array).dtype)


def result_bounds(equation: core.JaxprEqn, inputs: list[Value]) -> tuple[int, int] | None:
    """The least and greatest that a whole result would be if nothing overflowed, where that is easy."""
    name, params, ranges = equation.primitive.name, equation.params, list(map(range_of, inputs))
    if name in ("argmin", "argmax"):
        return 0, np.shape(inputs[0].array)[params["axes"][0]] - 1
    if name == "iota":
        return 0, params["shape"][params["dimension"]] - 1
    if not ranges or any(high == math.inf for _, high in ranges):
        return None
    (low, high), (other_low, other_high) = ranges[0], ranges[-1]
    if name in MOVES or name in ("select_n", "clamp"):
        ranges = ranges[1 + low : 2 + high] if name == "select_n" and low >= 0 else ranges
        ranges = ranges[::2] if name == "clamp" else ranges
        ends = [end for pair in ranges for end in pair]
    elif name in ("add", "sub", "mul", "min", "max"):
        operation = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__, "min": min, "max": max}[name]
        ends = [operation(a, b) for a in (low, high) for b in (other_low, other_high)]  # type: ignore[operator]
    elif name in ("reduce_sum", "cumsum"):
        ends = [0, low * np.size(inputs[0].array), high * np.size(inputs[0].array)]
    elif name == "lt":
        ends = [int(high < other_low), int(low < other_high)]
    elif name == "convert_element_type":
        ends = [low, high]
    else:
        return None
    return (min(ends), max(ends)) if ends else None
