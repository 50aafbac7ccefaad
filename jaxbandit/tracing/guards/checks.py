"""The four checks. Those of a scatter read only what it wrote, so the array can still change in place."""

import math
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from jaxbandit.tracing.guards.bounds import limits, range_of, within
from jaxbandit.tracing.guards.poison import spread
from jaxbandit.tracing.guards.sites import Site
from jaxbandit.tracing.guards.values import CALLS, MOVES, SUMS, Value, apply, names

_OVERFLOW = "an integer overflowed. Convert it to a float first, or to uint32 if it is meant to wrap around."
_OUTSIDE = 'an index is out of range. Keep it in range, or choose what happens: x.at[i].get(mode="clip").'
_NAN = "a NaN was ranked among numbers. Look for 0 / 0 or inf - inf, and replace it with jnp.where."
_STALLED = "a float32 count has stopped growing, as it does at 16,777,216. Count in int32."


# Functions that users call. The rest of JAX wraps and clamps on purpose. "" is one that leaves no frame.
_ARITHMETIC = {""} | names("""call add radd sub rsub subtract mul rmul multiply neg negative abs square pow
    rpow power integer_pow lshift rlshift left_shift shift_left sum prod reduce_sum reduce_prod cumsum cumprod
    cumulative_sum cumulative_prod dot matmul rmatmul astype asarray array convert_element_type""")
_INDEXING = names("getitem get set add subtract multiply divide power min max apply take take_along_axis")
_RANKING = names("argmin argmax categorical argsort top_k")


_OVERFLOWING = names("""add sub mul neg abs square integer_pow shift_left reduce_sum reduce_prod cumsum
    cumprod dot_general convert_element_type scatter-add scatter-sub""")
_KEEPING = names("select_n min max convert_element_type scatter dynamic_update_slice cond scan while")
_KEEPING |= CALLS | MOVES | SUMS


def failures(
    equation: core.JaxprEqn,
    inputs: list[Value],
    result: Any,
    site: Site,
    fits: bool,
    kept: bool,
    horizon: int,
) -> Any:
    """The checks of one equation: what each would mean, and where in the result it failed."""
    name, called = equation.primitive.name, site.called
    indexes = called in _INDEXING and bool({"rewriting_take", "scatter_update", "take"} & {*site.calls})
    indexes |= called == "take_along_axis"
    looks_up = indexes and name.startswith(("gather", "dynamic_slice", "scatter"))
    if looks_up and not site.chooses_mode() and (failed := _outside(equation, inputs)) is not None:
        yield _OUTSIDE, failed
    if name in ("argmin", "argmax", "sort", "top_k") and called in _RANKING:
        if jnp.issubdtype(inputs[0].array.dtype, jnp.floating):
            yield _NAN, jnp.any(lax.ne(inputs[0].array, inputs[0].array), equation.params.get("axes"))
    elif called in _ARITHMETIC and (not indexes or name.startswith("scatter")):
        if name in _OVERFLOWING and not fits and all(map(_is_signed, (result, inputs[0].array))):
            yield _OVERFLOW, _overflowed(equation, inputs, result)
        elif name in SUMS and kept and result.dtype == np.float32:
            for failed in _stalled(equation, inputs, result, horizon):
                yield _STALLED, failed


def running_totals(jaxpr: core.Jaxpr) -> set[int]:
    """The variables that may be running totals: `n + 1` as an output is, but not in `sqrt(n + 1)`."""
    stored = set(map(id, jaxpr.outvars))
    differences = [set(map(id, each.invars)) for each in jaxpr.eqns if each.primitive.name == "sub"]
    for equation in reversed(jaxpr.eqns):
        results = set(map(id, equation.outvars))
        if any(results | {id(term)} in differences for term in equation.invars):
            stored -= results  # a compensated sum, which recovers what was rounded away
        if equation.primitive.name in _KEEPING and results & stored:
            stored.update(map(id, equation.invars))
    return stored


def _is_signed(array: Any) -> bool:
    return jnp.issubdtype(jnp.result_type(array), jnp.signedinteger)


def _overflowed(equation: core.JaxprEqn, inputs: list[Value], result: Any) -> Any:
    name, arrays = equation.primitive.name, [value.array for value in inputs]
    if name in ("add", "sub"):
        return _wrapped(arrays[0], inputs[1], result, name == "sub")
    if name in SUMS and (math.prod(np.shape(arrays[1])[:-1]) == 1 or result.size > 1024):
        after, subtracts = _written(equation, arrays, result), name == "scatter-sub"
        before = after + arrays[2] if subtracts else after - arrays[2]
        return jnp.any(_wrapped(before, inputs[2], after, subtracts))
    # A wrapped result is off by a multiple of 2^bits, which is plain even in float32.
    floats = [lax.convert_element_type(array, np.float32) for array in arrays]
    if name == "convert_element_type":
        rough = floats[0]
    elif name == "shift_left":
        rough = floats[0] * lax.exp2(floats[1])
    elif name in SUMS:
        scatter = lax.scatter_add if name == "scatter-add" else lax.scatter_sub
        numbers, mode = equation.params["dimension_numbers"], equation.params["mode"]
        rough = scatter(floats[0], arrays[1], floats[2], numbers, mode=mode)
    else:
        (rough,) = apply(equation, floats, preferred_element_type=None, out_dtype=None)
    return lax.abs(rough - result.astype(np.float32)) > float(limits(result.dtype)[1])


def _wrapped(before: Any, term: Value, after: Any, subtracts: bool) -> Any:
    fell = lax.gt(after, before) if subtracts else lax.lt(after, before)
    return fell if range_of(term)[0] >= 0 else lax.ne(fell, jnp.less(term.array, 0))


def _stalled(equation: core.JaxprEqn, inputs: list[Value], result: Any, horizon: int) -> list[Any]:
    def stalled(count: Any, step: Any, after: Any, compare: Any) -> Any:
        size = lax.abs(step)
        is_whole = lax.eq(size, lax.floor(size)) & (size > 0) & lax.is_finite(count)
        return lax.eq(after, count) & is_whole & compare(lax.abs(count), size * np.float32(horizon))

    name = equation.primitive.name
    if name.startswith("scatter"):  # the next such step would be lost, and the horizon has room for it
        count, step = _written(equation, [value.array for value in inputs], result), inputs[2].array
        return [
            jnp.any(stalled(count, step, count + step if name == "scatter-add" else count - step, lax.lt))
        ]
    return [
        stalled(count.array, step.array, result, lax.le)
        for count, step in ([inputs, inputs[::-1]] if name == "add" else [inputs])
        if count.bounds is None and not isinstance(count.array, np.ndarray)
    ]


def _window(equation: Any) -> list[int]:
    """The shape of the piece that one index of a gather or a scatter refers to."""
    if "slice_sizes" in equation.params:
        return equation.params["slice_sizes"]
    numbers, (operand, _, updates) = equation.params["dimension_numbers"], equation.invars
    sizes = (updates.aval.shape[axis] for axis in numbers.update_window_dims)
    single = *numbers.inserted_window_dims, *numbers.operand_batching_dims
    return [1 if axis in single else next(sizes) for axis in range(operand.aval.ndim)]


def _written(equation: core.JaxprEqn, arrays: list[Any], result: Any) -> Any:
    numbers = lax.GatherDimensionNumbers(*equation.params["dimension_numbers"])
    mode = "clip" if equation.params["mode"] == lax.GatherScatterMode.CLIP else "fill"
    return lax.gather(result, arrays[1], numbers, _window(equation), mode=mode, fill_value=0)


def _outside(equation: core.JaxprEqn, inputs: list[Value]) -> Any:
    def beyond(index: Value, last: Any) -> Any:
        if within(range_of(index), (0, np.min(last))):
            return None
        # As an unsigned number, a negative index is huge.
        unsigned = lax.convert_element_type(index.array, np.uint32)
        limit = np.uint32(last)
        return lax.gt(unsigned, np.broadcast_to(limit, unsigned.shape) if limit.ndim else limit)

    name, room = equation.primitive.name, np.subtract(np.shape(inputs[0].array), _window(equation))
    if name == "dynamic_slice":
        failures = [failed for failed in map(beyond, inputs[1:], room) if failed is not None]
        return reduce(lax.bitwise_or, failures) if failures else None
    last = room[list(equation.params["dimension_numbers"][2])]  # of the axes that the indices refer to
    if not last.size or (failed := beyond(inputs[1], last.squeeze())) is None:
        return None
    if failed.size == 1:
        return failed
    return spread(equation, failed.any(-1)) if name == "gather" else failed.any()
