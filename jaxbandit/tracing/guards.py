"""Checks for mistakes that JAX lets pass in users' code, added to its jaxpr.

A failed check poisons the value that it concerns. Poison flows with the value, and is a fault only if it
reaches an output, so code may compute nonsense that `jnp.where` then discards.
"""

import contextlib
import linecache
import math
import os
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core, source_info_util

_OVERFLOW = "an integer overflowed. Convert it to a float first, or to uint32 if it is meant to wrap around."
_OUTSIDE = 'an index is out of range. Keep it in range, or choose what happens: x.at[i].get(mode="clip").'
_NAN = "a NaN was ranked among numbers. Look for 0 / 0 or inf - inf, and replace it with jnp.where."
_STALLED = "a float32 count has stopped growing, as it does at 16,777,216. Count in int32."

# Poison is the number of a message, and the earliest wins a minimum. This is greater than all of them.
_CLEAN = np.int32(2**30)
_JAX = str(Path(jax.__file__).parent) + os.sep
_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_LIBRARY = re.compile(r"_src[/\\](numpy|lax|random|scipy|nn|ops|image|third_party)")


def _names(text: str) -> set[str]:
    return set(text.split())


# Functions that users call. The rest of JAX wraps and clamps on purpose. "" is one that leaves no frame.
_ARITHMETIC = {""} | _names("""call add radd sub rsub subtract mul rmul multiply neg negative abs square pow
    rpow power integer_pow lshift rlshift left_shift shift_left sum prod reduce_sum reduce_prod cumsum cumprod
    cumulative_sum cumulative_prod dot matmul rmatmul astype asarray array convert_element_type""")
_INDEXING = _names("getitem get set add subtract multiply divide power min max apply take take_along_axis")
_RANKING = _names("argmin argmax categorical argsort top_k")

# Primitives.
_CALLS = _names("jit closed_call eval_jaxpr custom_jvp_call custom_vjp_call remat2")
_OVERFLOWING = _names("""add sub mul neg abs square integer_pow shift_left reduce_sum reduce_prod cumsum
    cumprod dot_general convert_element_type scatter-add scatter-sub""")
_ELEMENTWISE = _names("""abs acos acosh add add_any and asin asinh atan atan2 atanh cbrt ceil clamp clz
    convert_element_type copy cos cosh device_put digamma div eq erf erf_inv erfc exp exp2 expm1 floor ge gt
    integer_pow is_finite le lgamma log log1p log2 logistic lt max min mul ne neg nextafter not or
    population_count pow rem round rsqrt shift_left shift_right_arithmetic shift_right_logical sign sin
    one_minus_square sinh sqrt square stop_gradient sub tan tanh xor""")
_MOVES = _names(
    "broadcast_in_dim concatenate pad reshape rev slice split squeeze stack tile transpose unstack"
)
_SUMS = _names("add sub scatter-add scatter-sub")
_KEEPING = _names("select_n min max convert_element_type scatter dynamic_update_slice cond scan while")
_KEEPING |= _CALLS | _MOVES | _SUMS


class _Value(NamedTuple):
    array: Any
    poison: Any = None  # None if there can be none, a scalar for the whole array, or one for each entry
    bounds: tuple[int, int] | None = None  # for integers, and for floats that were converted from them


class _Site(NamedTuple):
    """Where an equation came from."""

    traceback: Any = None
    frame: tuple[Any, int] | None = None  # code and instruction of the innermost caller outside JAX
    calls: tuple[str, ...] = ()  # the functions of JAX below that caller, outermost first

    def of(self, equation: core.JaxprEqn) -> "_Site":
        """The traceback of an equation stops at its own jaxpr, so this site supplies the rest."""
        traceback, calls = equation.source_info.traceback, list[str]()
        frames: Any = traceback.raw_frames() if traceback else ()
        for code, instruction in zip(*frames, strict=True):
            if not code.co_filename.startswith((_JAX, contextlib.__file__)):
                return _Site(traceback, (code, instruction), tuple(calls))
            if _LIBRARY.search(code.co_filename) and code.co_name not in ("op", "meth"):
                calls.insert(0, code.co_name.removeprefix("_operator").strip("_"))
        return self._replace(calls=(*self.calls, *calls))

    @property
    def called(self) -> str | None:
        """The function of JAX that the user called, or None if the caller is this package."""
        if self.frame is None or self.frame[0].co_filename.startswith(_PACKAGE):
            return None
        return self.calls[0] if self.calls else ""

    def source(self) -> tuple[Any, int, str]:
        assert self.frame is not None
        code = self.frame[0]
        first, _, last, _ = self.traceback.code_addr2location(*self.frame)
        lines = linecache.getlines(code.co_filename)[first - 1 : last]
        return code, first, " ".join(map(str.strip, lines))

    def chooses_mode(self) -> bool:
        """A jaxpr does not tell `mode="drop"` from the default. Without source, keywords are constants."""
        code, _, text = self.source()
        keyword = re.search(r"\b(mode|fill_value)\s*[=']", text or repr(code.co_consts))
        return self.called != "getitem" and bool(keyword)


def guarded(
    closed: core.ClosedJaxpr, horizon: int, ignored: Collection[int] = (), *, checks: bool = True
) -> tuple[Callable[..., tuple[list[Any], Any]], list[str]]:
    """A function from flat inputs to (flat outputs, fault), and the messages that tracing it collects.

    The fault is 0, or 1 + the position of a message. Outputs at the positions `ignored` raise none. Calls are
    inlined and NumPy constants are copied, so the function's jaxpr stands alone, with or without `checks`.
    """
    guards = _Guards(horizon, checks)

    def function(*inputs: Any) -> tuple[list[Any], Any]:
        outputs = guards.run(closed, list(map(_Value, inputs)), _Site())
        poison = _first(*(_whole(value.poison) for i, value in enumerate(outputs) if i not in ignored))
        return [value.array for value in outputs], 0 if poison is None else poison & (_CLEAN - 1)

    return function, guards.messages


class _Guards:
    """An interpreter of jaxprs, which carries poison and bounds beside each array."""

    def __init__(self, horizon: int, checks: bool) -> None:
        self.horizon, self.checks, self.messages = horizon, checks, list[str]()

    def run(self, closed: Any, inputs: Sequence[_Value], outer: _Site, kept: bool = True) -> list[_Value]:
        """`kept` says whether the outputs may be stored for the next round."""
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = map(_constant, getattr(closed, "consts", ()), jaxpr.constvars)
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))
        stored = _stored(jaxpr) if kept and self.horizon >= 2**24 else set()

        def read(atom: Any) -> _Value:
            return _constant(atom.val, atom) if isinstance(atom, core.Literal) else values[atom]

        for equation in jaxpr.eqns:
            site, is_stored = outer.of(equation), any(id(var) in stored for var in equation.outvars)
            with source_info_util.user_context(site.traceback), equation.ctx.manager:
                outputs = self.step(equation, list(map(read, equation.invars)), site, is_stored)
            values.update(zip(equation.outvars, outputs, strict=True))
        return list(map(read, jaxpr.outvars))

    def step(self, equation: core.JaxprEqn, inputs: list[_Value], site: _Site, kept: bool) -> list[_Value]:
        name, params = equation.primitive.name, equation.params
        run = partial(self.run, outer=site, kept=kept or name in ("scan", "while"))
        if name in _CALLS:
            return run(params.get("jaxpr") or params["call_jaxpr"], inputs)
        if name == "custom_linear_solve":
            _, _, constants, _, sides = _split(inputs, *params["const_lengths"])
            return run(params["jaxprs"].solve, constants + sides)
        if name in _CONTROL:
            return _CONTROL[name](run, params, inputs)
        alone = {key: _standing_alone(value) for key, value in params.items()}
        arrays = _bind(equation, [value.array for value in inputs], **alone)
        bounds = _bounds(equation, inputs)
        fits = bounds is not None and _within(bounds, _limits(arrays[0].dtype))
        poisons = _flow(equation, inputs)
        if self.checks and site.called is not None and arrays and np.size(arrays[0]):
            for problem, failed in self.failures(equation, inputs, arrays[0], site, fits, kept):
                poison = self.poison(site, problem, failed)
                poisons = [_first(earlier, poison) for earlier in poisons]
        return [_Value(*pair, bounds if fits else None) for pair in zip(arrays, poisons, strict=True)]

    def failures(
        self, equation: core.JaxprEqn, inputs: list[_Value], result: Any, site: _Site, fits: bool, kept: bool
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
            elif name in _SUMS and kept and result.dtype == np.float32:
                for failed in _stalled(equation, inputs, result, self.horizon):
                    yield _STALLED, failed

    def poison(self, site: _Site, problem: str, failed: Any) -> Any:
        code, line, text = site.source()
        message = f"{Path(code.co_filename).name}, line {line}{text and f', `{text}`'}: {problem}"
        if message not in self.messages:
            self.messages.append(message)
        failed = _compact(failed)
        return _select(failed, [_CLEAN, np.int32(self.messages.index(message) + 1)], failed.shape)


def _bind(equation: core.JaxprEqn, arrays: Sequence[Any], **changes: Any) -> list[Any]:
    primitive = equation.primitive
    params = {key: changes.get(key, value) for key, value in equation.params.items()}
    result = primitive.bind(*arrays, **primitive.get_bind_params(params))
    return list(result) if primitive.multiple_results else [result]


def _constant(value: Any, atom: Any) -> _Value:
    if not isinstance(value, jax.Array) and isinstance(atom.aval.dtype, np.dtype):
        value = np.array(value, atom.aval.dtype)
        if value.size and value.dtype.kind in "biu":
            return _Value(value, None, (int(value.min()), int(value.max())))
    return _Value(value)


def _standing_alone(param: Any) -> Any:
    """Inline the calls in a small function that is a parameter, such as the one that `lax.reduce` takes."""
    if not isinstance(param, core.Jaxpr | core.ClosedJaxpr) or getattr(param, "jaxpr", param).constvars:
        return param
    function, _ = guarded(param, 0, checks=False)  # type: ignore[arg-type]
    inputs = [var.aval for var in getattr(param, "jaxpr", param).invars]
    closed = jax.make_jaxpr(lambda *arrays: function(*arrays)[0])(*inputs)
    return closed if isinstance(param, core.ClosedJaxpr) else param if closed.consts else closed.jaxpr


def _split(items: list[Any], *lengths: int) -> list[list[Any]]:
    ends = np.cumsum(lengths).tolist()
    return [items[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


# What is known before the program runs.


def _is_signed(array: Any) -> bool:
    return jnp.issubdtype(jnp.result_type(array), jnp.signedinteger)


def _limits(dtype: Any) -> tuple[Any, Any]:
    if jnp.issubdtype(dtype, jnp.integer):
        return int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max)
    return (0, 1) if dtype == np.bool_ else (-math.inf, math.inf)


def _within(inner: tuple[Any, Any], outer: tuple[Any, Any]) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _range(value: _Value) -> tuple[Any, Any]:
    return value.bounds or _limits(jax.typeof(value.array).dtype)


def _bounds(equation: core.JaxprEqn, inputs: list[_Value]) -> tuple[int, int] | None:
    """The least and greatest that a whole result would be if nothing overflowed, where that is easy."""
    name, params, ranges = equation.primitive.name, equation.params, list(map(_range, inputs))
    if name in ("argmin", "argmax"):
        return 0, np.shape(inputs[0].array)[params["axes"][0]] - 1
    if name == "iota":
        return 0, params["shape"][params["dimension"]] - 1
    if not ranges or any(high == math.inf for _, high in ranges):
        return None
    (low, high), (other_low, other_high) = ranges[0], ranges[-1]
    if name in _MOVES or name in ("select_n", "clamp"):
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


def _stored(jaxpr: core.Jaxpr) -> set[int]:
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


# The checks. Those of a scatter read only what it wrote, so that the array can still be updated in place.


def _overflowed(equation: core.JaxprEqn, inputs: list[_Value], result: Any) -> Any:
    name, arrays = equation.primitive.name, [value.array for value in inputs]
    if name in ("add", "sub"):
        return _wrapped(arrays[0], inputs[1], result, name == "sub")
    if name in _SUMS and (math.prod(np.shape(arrays[1])[:-1]) == 1 or result.size > 1024):
        after, subtracts = _written(equation, arrays, result), name == "scatter-sub"
        before = after + arrays[2] if subtracts else after - arrays[2]
        return jnp.any(_wrapped(before, inputs[2], after, subtracts))
    # A wrapped result is off by a multiple of 2^bits, which is plain even in float32.
    floats = [lax.convert_element_type(array, np.float32) for array in arrays]
    if name == "convert_element_type":
        rough = floats[0]
    elif name == "shift_left":
        rough = floats[0] * lax.exp2(floats[1])
    elif name in _SUMS:
        scatter = lax.scatter_add if name == "scatter-add" else lax.scatter_sub
        numbers, mode = equation.params["dimension_numbers"], equation.params["mode"]
        rough = scatter(floats[0], arrays[1], floats[2], numbers, mode=mode)
    else:
        (rough,) = _bind(equation, floats, preferred_element_type=None, out_dtype=None)
    return lax.abs(rough - result.astype(np.float32)) > float(_limits(result.dtype)[1])


def _wrapped(before: Any, term: _Value, after: Any, subtracts: bool) -> Any:
    fell = lax.gt(after, before) if subtracts else lax.lt(after, before)
    return fell if _range(term)[0] >= 0 else lax.ne(fell, jnp.less(term.array, 0))


def _stalled(equation: core.JaxprEqn, inputs: list[_Value], result: Any, horizon: int) -> list[Any]:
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


def _outside(equation: core.JaxprEqn, inputs: list[_Value]) -> Any:
    def beyond(index: _Value, last: Any) -> Any:
        if _within(_range(index), (0, np.min(last))):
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
    return _spread(equation, failed.any(-1)) if name == "gather" else failed.any()


# How poison flows.


def _compact(poison: Any) -> Any:
    return lax.reshape(poison, ()) if np.ndim(poison) and poison.size == 1 else poison


def _whole(poison: Any) -> Any:
    return jnp.min(poison, initial=None if poison.size else _CLEAN) if np.ndim(poison) else poison


def _first(*poisons: Any) -> Any:
    present = list({id(poison): poison for poison in poisons if poison is not None}.values())
    return reduce(lax.min, present) if present else None


def _full(poison: Any, shape: tuple[int, ...]) -> Any:
    poison = _CLEAN if poison is None else poison
    return poison if np.shape(poison) == shape else jnp.broadcast_to(poison, shape)


def _select(which: Any, poisons: Sequence[Any], shape: tuple[int, ...]) -> Any:
    shape = shape if any(map(np.ndim, (which, *poisons))) else ()
    return lax.select_n(_full(which, shape) if np.ndim(which) else which, *(_full(p, shape) for p in poisons))


def _spread(gather: Any, by_index: Any) -> Any:
    """From one number for each index of a gather to one for each entry of its result."""
    shape, offsets = gather.outvars[0].aval.shape, gather.params["dimension_numbers"].offset_dims
    return lax.broadcast_in_dim(by_index, shape, [axis for axis in range(len(shape)) if axis not in offsets])


def _flow(equation: Any, inputs: list[_Value]) -> list[Any]:
    """The poison that the results of a primitive inherit."""
    name, params = equation.primitive.name, equation.params
    arrays, poisons = [value.array for value in inputs], [value.poison for value in inputs]
    if all(poison is None for poison in poisons) or not equation.outvars:
        return [None] * len(equation.outvars)
    shape, by_entry = equation.outvars[0].aval.shape, np.ndim(poisons[0]) > 0

    def full(position: int) -> Any:
        return _full(poisons[position], np.shape(arrays[position]))

    if name == "select_n":
        cases = poisons[1:]
        is_same = all(case is cases[0] for case in cases)
        return [_first(poisons[0], cases[0] if is_same else _select(arrays[0], cases, shape))]
    if name in ("and", "or", "mul"):  # a mask discards as `where` does, unless it is poisoned itself
        masks = [_within(_range(value), (0, 1)) for value in inputs]
        for mask, other in ((0, 1), (1, 0)):
            if masks[mask] and poisons[other] is not None and (name != "or" or masks[other]):
                decides = jnp.equal(arrays[mask], name == "or")
                if inputs[mask].poison is not None:
                    decides = lax.bitwise_and(decides, lax.eq(inputs[mask].poison, _CLEAN))
                poisons[other] = _select(decides, [poisons[other], None], shape)
    if name in _ELEMENTWISE and len(equation.outvars) == 1:
        poison = _first(*poisons)
        return [_full(poison, shape) if np.ndim(poison) else poison]
    if name in _MOVES and (by_entry or len(inputs) > 1):
        return list(map(_compact, _bind(equation, list(map(full, range(len(inputs)))))))
    if name == "gather":
        table = (
            _bind(equation, [poisons[0], arrays[1]], fill_value=int(_CLEAN))[0] if by_entry else poisons[0]
        )
        index = _spread(equation, poisons[1].min(-1)) if np.ndim(poisons[1]) else poisons[1]
        return [_compact(_first(table, index))]
    if by_entry and name == "dynamic_slice":
        return [_first(_compact(_bind(equation, [poisons[0], *arrays[1:]])[0]), *poisons[1:])]
    if by_entry and name == "scatter" and params["update_jaxpr"] is None:
        return [_first(_bind(equation, [poisons[0], arrays[1], full(2)])[0], _whole(poisons[1]))]
    if by_entry and name.startswith(("reduce_", "argm")) and "axes" in params:
        return [jnp.min(poisons[0], params["axes"], initial=_CLEAN)]
    return [_first(*map(_whole, poisons))] * len(equation.outvars)


# Control flow. The poison that leaves a branch or a loop's body must have one shape, whichever way it went.


class _TooNarrowError(Exception):
    """More poison turned up than there was room for."""


def _with_room(build: Callable[[Any], Any]) -> Any:
    """Trace `build(pack)` until there is room for all poison. `pack` turns values into (array, poison)."""
    shapes: dict[int, tuple[int, ...]] = {}

    def pack(values: Sequence[_Value]) -> list[tuple[Any, Any]]:
        needed = {i: np.shape(value.poison) for i, value in enumerate(values) if value.poison is not None}
        if wider := {i: shape for i, shape in needed.items() if i not in shapes or shape > shapes[i]}:
            shapes.update(wider)
            raise _TooNarrowError
        return [(v.array, _full(v.poison, shapes[i]) if i in shapes else None) for i, v in enumerate(values)]

    while True:
        with contextlib.suppress(_TooNarrowError):
            return build(pack)


def _unpack(pairs: Sequence[tuple[Any, Any]], shared: Any = None) -> list[_Value]:
    return [_Value(array, _first(poison, shared)) for array, poison in pairs]


def _cond(run: Any, params: Any, inputs: list[_Value]) -> list[_Value]:
    def build(pack: Any) -> Any:
        branches = [lambda branch=branch: pack(run(branch, inputs[1:])) for branch in params["branches"]]
        if not (platforms := params.get("branches_platforms")):
            return lax.switch(inputs[0].array, branches)
        pairs = zip(platforms, branches, strict=True)
        return lax.platform_dependent(
            **{name: call for names, call in pairs for name in names or ["default"]}
        )

    return _unpack(_with_room(build), inputs[0].poison)


def _while(run: Any, params: Any, inputs: list[_Value]) -> list[_Value]:
    for_test, for_body, start = _split(inputs, params["cond_nconsts"], params["body_nconsts"])

    def tested(carry: list[_Value], earlier: Any = None) -> list[_Value]:
        (again,) = run(params["cond_jaxpr"], for_test + carry)
        return [_Value(again.array, _first(again.poison, earlier)), *carry]

    def build(pack: Any) -> Any:
        def body(pairs: Any) -> Any:
            return pack(tested(run(params["body_jaxpr"], for_body + _unpack(pairs[1:])), pairs[0][1]))

        return lax.while_loop(lambda pairs: pairs[0][0].any(), body, pack(first))

    first = tested(start)
    (_, poison), *pairs = _with_room(build)
    return _unpack(pairs, poison)


def _scan(run: Any, params: Any, inputs: list[_Value]) -> list[_Value]:
    if "ft_in" in params:  # newer versions of JAX
        constants, start, rows = map(list, params["ft_in"].update(inputs).unpack())
    else:
        constants, start, rows = _split(inputs, params["num_consts"], params["num_carry"])

    def build(pack: Any) -> Any:
        def body(pairs: Any, sliced: Any) -> Any:
            row = [
                _Value(array, whole.poison if poison is None else poison, whole.bounds)
                for whole, (array, poison) in zip(rows, sliced, strict=True)
            ]
            carry, outputs = _split(run(params["jaxpr"], constants + _unpack(pairs) + row), len(start))
            return pack(carry), [value[:2] for value in outputs]

        scanned = [(value.array, value.poison if np.ndim(value.poison) else None) for value in rows]
        return lax.scan(body, pack(start), scanned, params["length"], params["reverse"], params["unroll"])

    carry, stacked = _with_room(build)
    return _unpack(carry) + [
        _Value(
            array, poison if poison is None else lax.broadcast_in_dim(poison, array.shape, range(poison.ndim))
        )
        for array, poison in stacked
    ]


_CONTROL = {"cond": _cond, "while": _while, "scan": _scan}
