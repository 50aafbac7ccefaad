"""How poison flows from the inputs of a primitive to its results."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxbandit.tracing.guards.bounds import range_of, within
from jaxbandit.tracing.guards.values import MOVES, Value, apply, names

# Poison is the number of a message, and the earliest wins a minimum. This is greater than all of them.
CLEAN = np.int32(2**30)

_ELEMENTWISE = names("""abs acos acosh add add_any and asin asinh atan atan2 atanh cbrt ceil clamp clz
    convert_element_type copy cos cosh device_put digamma div eq erf erf_inv erfc exp exp2 expm1 floor ge gt
    integer_pow is_finite le lgamma log log1p log2 logistic lt max min mul ne neg nextafter not or
    population_count pow rem round rsqrt shift_left shift_right_arithmetic shift_right_logical sign sin
    one_minus_square sinh sqrt square stop_gradient sub tan tanh xor""")


def compact(poison: Any) -> Any:
    return lax.reshape(poison, ()) if np.ndim(poison) and poison.size == 1 else poison


def overall(poison: Any) -> Any:
    return jnp.min(poison, initial=None if poison.size else CLEAN) if np.ndim(poison) else poison


def earliest(*poisons: Any) -> Any:
    present = list({id(poison): poison for poison in poisons if poison is not None}.values())
    return reduce(lax.min, present) if present else None


def filled(poison: Any, shape: tuple[int, ...]) -> Any:
    poison = CLEAN if poison is None else poison
    return poison if np.shape(poison) == shape else jnp.broadcast_to(poison, shape)


def selected(which: Any, poisons: Sequence[Any], shape: tuple[int, ...]) -> Any:
    shape = shape if any(map(np.ndim, (which, *poisons))) else ()
    return lax.select_n(
        filled(which, shape) if np.ndim(which) else which, *(filled(p, shape) for p in poisons)
    )


def spread(gather: Any, by_index: Any) -> Any:
    """From one number for each index of a gather to one for each entry of its result."""
    shape, offsets = gather.outvars[0].aval.shape, gather.params["dimension_numbers"].offset_dims
    return lax.broadcast_in_dim(by_index, shape, [axis for axis in range(len(shape)) if axis not in offsets])


def inherited(equation: Any, inputs: list[Value]) -> list[Any]:
    """The poison that the results of a primitive inherit."""
    name, params = equation.primitive.name, equation.params
    arrays, poisons = [value.array for value in inputs], [value.poison for value in inputs]
    if all(poison is None for poison in poisons) or not equation.outvars:
        return [None] * len(equation.outvars)
    shape, by_entry = equation.outvars[0].aval.shape, np.ndim(poisons[0]) > 0

    def full(position: int) -> Any:
        return filled(poisons[position], np.shape(arrays[position]))

    if name == "select_n":
        cases = poisons[1:]
        is_same = all(case is cases[0] for case in cases)
        return [earliest(poisons[0], cases[0] if is_same else selected(arrays[0], cases, shape))]
    if name in ("and", "or", "mul"):  # a mask discards as `where` does, unless it is poisoned itself
        masks = [within(range_of(value), (0, 1)) for value in inputs]
        for mask, other in ((0, 1), (1, 0)):
            if masks[mask] and poisons[other] is not None and (name != "or" or masks[other]):
                decides = jnp.equal(arrays[mask], name == "or")
                if inputs[mask].poison is not None:
                    decides = lax.bitwise_and(decides, lax.eq(inputs[mask].poison, CLEAN))
                poisons[other] = selected(decides, [poisons[other], None], shape)
    if name in _ELEMENTWISE and len(equation.outvars) == 1:
        poison = earliest(*poisons)
        return [filled(poison, shape) if np.ndim(poison) else poison]
    if name in MOVES and (by_entry or len(inputs) > 1):
        return list(map(compact, apply(equation, list(map(full, range(len(inputs)))))))
    if name == "gather":
        table = apply(equation, [poisons[0], arrays[1]], fill_value=int(CLEAN))[0] if by_entry else poisons[0]
        index = spread(equation, poisons[1].min(-1)) if np.ndim(poisons[1]) else poisons[1]
        return [compact(earliest(table, index))]
    if by_entry and name == "dynamic_slice":
        return [earliest(compact(apply(equation, [poisons[0], *arrays[1:]])[0]), *poisons[1:])]
    if by_entry and name == "scatter" and params["update_jaxpr"] is None:
        return [earliest(apply(equation, [poisons[0], arrays[1], full(2)])[0], overall(poisons[1]))]
    if by_entry and name.startswith(("reduce_", "argm")) and "axes" in params:
        return [jnp.min(poisons[0], params["axes"], initial=CLEAN)]
    return [earliest(*map(overall, poisons))] * len(equation.outvars)
