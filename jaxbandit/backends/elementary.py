"""JAX's elementwise primitives in a processor's operations, with XLA's answers at the edges.

Multiplications are fused only where `fma` says so, so a result has the same bits in any lane of any program.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxbandit.backends.keys import threefry
from jaxbandit.backends.scalars import BOOL, COMPARISONS, DOUBLE, FLOAT, INT, Value

_ROUNDER = 1.5 * 2**23  # adding this rounds to an integer, which is then the sum's low bits
_LOG_2 = 0.693359375, -2.12194440e-4  # in two parts, so that small multiples of the first are exact
_EXPM1 = [1 / math.factorial(n) for n in range(2, 8)]
# Giles (2012), "Approximating the erfinv function": the centre and the tails, highest power first.
_ERF_INV = (
    (2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087, -0.00125372503,
     -0.00417768164, 0.246640727, 1.50140941),
    (-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773, -0.0076224613,
     0.00943887047, 1.00167406, 2.83297682),
)  # fmt: skip
_FROM_LIBM = ("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cosh", "erf", "erfc")


def _op(op: str, *args: Any, **options: Any) -> Value:
    return next(arg for arg in args if type(arg) is Value).builder.op(op, *args, **options)


def fma(a: Any, b: Any, c: Any) -> Value:
    return _op("fma", a, b, c)


def _libm(name: str, *args: Value) -> Value:
    """The C library's function, called for one lane at a time."""
    return _op("call", *args, detail=f"{name}f")


def _series(x: Value, coefficients: Sequence[Any]) -> Value:
    return functools.reduce(lambda total, term: fma(total, x, term), reversed(coefficients))


def _extreme(op: str, a: Value, b: Value) -> Value:
    """The larger or the smaller, or NaN if either is."""
    if a.dtype.kind != "f":
        return _op(op, a, b) if a.dtype != BOOL else a | b if op == "max" else a & b
    a, b = (b, a) if b.op == "const" else (a, b)
    return a.ne(a).where(a, (a > b if op == "max" else a < b).where(a, b))


maximum, minimum = functools.partial(_extreme, "max"), functools.partial(_extreme, "min")


def _clip(x: Value, low: float, high: float) -> Value:
    x = (x < low).where(low, x)
    return (x > high).where(high, x)


def _with_sign(x: Value, sign: Value) -> Value:
    return (x.view(INT) | (sign.view(INT) & -(2**31))).view(FLOAT)


def _reduced(x: Value) -> tuple[Value, Value]:
    """n and e, where exp(x) = 2^n (1 + e). n is the low bits of the first."""
    rounded = fma(x, math.log2(math.e), _ROUNDER)
    power = rounded - _ROUNDER
    rest = fma(power, -_LOG_2[1], fma(power, -_LOG_2[0], x))
    return rounded, fma(rest * rest, _series(rest, _EXPM1), rest)


def _scaled(x: Value, rounded: Value) -> Value:
    return _op("ldexp", x, rounded - _ROUNDER)


def exp(x: Value) -> Value:
    rounded, excess = _reduced(_clip(x, -100, 100))
    return _scaled(excess + 1, rounded)


def _expm1(x: Value) -> Value:
    rounded, excess = _reduced(_clip(x, -100, 100))
    half = _scaled(x.builder.const(0.5, FLOAT), rounded)  # 2^n itself may overflow where the result does not
    return rounded.eq(_ROUNDER).where(excess, (x > 89).where(np.inf, fma(half, excess, half - 0.5) * 2))


def _exp2(x: Value) -> Value:
    """Of a float32, or a float64 whose fraction would be lost in one."""
    x = _clip(x, -150, 150)
    rounded = x.astype(FLOAT) + _ROUNDER
    rest = (x - (rounded - _ROUNDER).astype(x.dtype)).astype(FLOAT) * math.log(2)
    return _scaled(fma(rest * rest, _series(rest, _EXPM1), rest) + 1, rounded)


def _split(x: Value) -> tuple[Value, Value]:
    """n and f, where x = 2^n (1 + f), and 1 + f is within a factor sqrt(2) of 1."""
    power = (x.view(INT) - 0x3F3504F3) >> 23
    return power, (x.view(INT) - (power << 23)).view(FLOAT) - 1


def _near_log(f: Value, terms: int = 4) -> Value:
    """log(1 + f), as 2 atanh(s). Only a small correction to f is rounded."""
    s = f / (f + 2)
    return fma(s, fma(s * s, _series(s * s, [2 / (2 * n + 3) for n in range(terms)]), -f), f)


def _log_edges(x: Value, usual: Value) -> Value:
    return (x > 0).where(
        (x < np.inf).where(usual, np.inf), x.eq(0).where(x.builder.const(-np.inf, usual.dtype), np.nan)
    )


def log(x: Value) -> Value:
    power, f = _split(x)
    return _log_edges(x, fma(power.astype(FLOAT), math.log(2), _near_log(f)))


def _log2(x: Value, dtype: np.dtype = FLOAT) -> Value:
    power, f = _split(x)
    near = _near_log(f.astype(dtype), 4 if dtype == FLOAT else 6)
    return _log_edges(x, fma(near, math.log2(math.e), power.astype(dtype)))


def _log1p(x: Value) -> Value:
    power, f = _split(x + 1)
    return _log_edges(x + 1, fma(power.astype(FLOAT), math.log(2), _near_log(power.eq(0).where(x, f))))


def log_add_exp(a: Value, b: Value) -> Value:
    return (a - b).ne(a - b).where(a + b, maximum(a, b) + _log1p(exp(-abs(a - b))))


def _pow(x: Value, y: Value) -> Value:
    y = y.astype(FLOAT)
    size = _exp2(_log2(abs(x), DOUBLE) * y.astype(DOUBLE))
    size = (y.eq(0) | abs(x).eq(1)).where(1, size)
    is_whole = _op("floor", y).eq(y)
    is_odd = is_whole & _op("floor", y * 0.5).ne(y * 0.5)
    return ((x < 0) & (x > -np.inf) & ~is_whole).where(np.nan, is_odd.where(_with_sign(size, x), size))


def _integer_pow(x: Value, y: int) -> Value:
    if y < 0:
        return 1 / _integer_pow(x, -y)
    if y < 2:
        return x if y else x.builder.const(1, x.dtype)
    return x * _integer_pow(x, y - 1) if y % 2 else _integer_pow(x * x, y // 2)


def _tanh(x: Value) -> Value:
    grown = _expm1(2 * _clip(abs(x), 0, 20))
    return _with_sign(grown / (grown + 2), x)


def _wave(name: str, x: Value) -> Value:
    """The sine or the cosine, from the nearest of its zeros. Huge angles are left to the C library."""
    shift = 0.5 * (name == "cos")
    rounded = fma(x.astype(DOUBLE), 1 / math.pi, shift) + 1.5 * 2**52
    turns = rounded - 1.5 * 2**52 - shift
    high = float(np.float32(math.pi))
    low = math.pi - high + math.sin(math.pi)
    rest = fma(turns, -low, fma(turns, -high, x.astype(DOUBLE))).astype(FLOAT)
    terms = [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 7)]
    sine = _clip(fma(rest * rest * rest, _series(rest * rest, terms), rest), -1, 1)
    sign = rounded.view(np.dtype("int64")).astype(INT) << 31
    return x.builder.when(abs(x) > 2**24, lambda: [_libm(name, x)], [(sine.view(INT) ^ sign).view(FLOAT)])[0]


def _erf_inv(x: Value) -> Value:
    w = -_log1p(-x * x)
    is_central = w < 5
    terms = [is_central.where(x.builder.const(a, FLOAT), b) for a, b in zip(*_ERF_INV, strict=True)]
    ratio = _series(is_central.where(w - 2.5, _op("sqrt", w) - 3), terms[::-1])
    return x * abs(x).eq(1).where(np.inf, ratio)


def _divide(op: str, a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        return a / b if op == "div" else _libm("fmod", a, b)
    would_trap = b.eq(0) | (b.eq(-1) & a.eq(np.iinfo(a.dtype).min)) if a.dtype.kind == "i" else b.eq(0)
    if b.op == "const" and b.detail > 0:
        return _op(op, a, b)
    return b.eq(0).where(~a.dtype.type(0) if op == "div" else a, _op(op, a, would_trap.where(1, b)))


def _shift(op: str, kind: str, x: Value, by: Value) -> Value:
    bits, unsigned = 8 * x.dtype.itemsize, np.dtype(f"u{x.dtype.itemsize}")
    working = np.dtype(f"{kind}{x.dtype.itemsize}")
    shifted = _op(
        op, x.view(working), minimum(by.view(unsigned), x.builder.const(bits - 1, unsigned)).view(working)
    )
    return (shifted if kind == "i" else (by.view(unsigned) < bits).where(shifted, 0)).view(x.dtype)


def convert(x: Value, new_dtype: Any, **_: Any) -> Value:
    dtype = np.dtype(new_dtype)
    if dtype == BOOL:
        return x if x.dtype == BOOL else x.ne(0)
    if x.dtype.kind != "f" or dtype.kind == "f":
        return x.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    inside = ((x > low) & (x < high + 1)).where(x, 0).astype(dtype)
    return (x >= high + 1).where(high, (x <= low).where(low, inside))


def _sign(x: Value) -> Value:
    return (x > 0).where(1, x if x.dtype.kind == "u" else (x < 0).where(-1, x))


def _round(x: Value, rounding_method: int) -> Value:
    if rounding_method:
        return _op("rint", x)
    below = _op("floor", abs(x))
    return _with_sign((abs(x) - below >= 0.5).where(below + 1, below), x)


def _select(which: Value, *cases: Value) -> Value:
    if which.dtype == BOOL:
        return which.where(cases[-1], cases[0])
    return functools.reduce(
        lambda chosen, i: (which >= i).where(cases[i], chosen), range(1, len(cases)), cases[0]
    )


def sort_key(x: Value) -> Value:
    """An integer that orders floats as their signs and bits do, with NaNs at the ends."""
    return x.view(INT) ^ ((x.view(INT) >> 31) & (2**31 - 1)) if x.dtype == FLOAT else x


def _ignoring_params(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **_: function(*args)


_PLAIN: dict[str, Callable[..., Any]] = {
    **{op: functools.partial(_op, op) for op in (*COMPARISONS, "add", "sub", "neg", "and", "or", "xor")},
    **{op: functools.partial(_op, op) for op in ("abs", "fma", "sqrt", "floor", "ceil")},
    **{op: functools.partial(_libm, op) for op in (*_FROM_LIBM, "lgamma", "nextafter", "sinh", "tan")},
    **{op: functools.partial(_divide, op) for op in ("div", "rem")},
    **{op: functools.partial(_wave, op) for op in ("sin", "cos")},
    **{"exp": exp, "exp2": _exp2, "expm1": _expm1, "log": log, "log2": _log2, "log1p": _log1p, "pow": _pow},
    **{
        "max": maximum,
        "min": minimum,
        "sign": _sign,
        "select_n": _select,
        "tanh": _tanh,
        "erf_inv": _erf_inv,
    },
    "add_any": operator.add,
    "fmuladd": lambda a, b, c: fma(a, b, c) if a.dtype == FLOAT else a * b + c,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "not": operator.invert,
    "clamp": lambda low, x, high: minimum(maximum(x, low), high),
    "eq_to": lambda a, b: sort_key(a).eq(sort_key(b)),
    "le_to": lambda a, b: sort_key(a) <= sort_key(b),
    "lt_to": lambda a, b: sort_key(a) < sort_key(b),
    "is_finite": lambda x: abs(x) < np.inf,
    "logistic": lambda x: 1 / (1 + exp(-x)),
    "polynomial": lambda x, *coefficients: _series(x, coefficients),
    "population_count": functools.partial(_op, "ctpop"),
    "clz": functools.partial(_op, "ctlz"),
    "rsqrt": lambda x: 1 / _op("sqrt", x),
    "square": lambda x: x * x,
    "shift_left": functools.partial(_shift, "shl", "u"),
    "shift_right_logical": functools.partial(_shift, "shr", "u"),
    "shift_right_arithmetic": functools.partial(_shift, "shr", "i"),
    "threefry2x32": lambda *words: threefry(words[:2], words[2:]),
}
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: _ignoring_params(function) for name, function in _PLAIN.items()},
    "bitcast_convert_type": lambda x, new_dtype: x.view(np.dtype(new_dtype)),
    "convert_element_type": convert,
    "integer_pow": _integer_pow,
    "mul": lambda a, b, out_dtype=None: convert(a, out_dtype or a.dtype) * convert(b, out_dtype or a.dtype),
    "round": _round,
}
# Roughly how many operations each takes, where that is more than a few.
COSTS = {
    **dict.fromkeys(("exp", "exp2", "expm1", "log", "log2", "log1p", "logistic", "tanh", "sin", "cos"), 20),
    **dict.fromkeys((*_FROM_LIBM, "lgamma", "nextafter", "sinh", "tan", "pow", "erf_inv"), 50),
    "threefry2x32": 75,
}
