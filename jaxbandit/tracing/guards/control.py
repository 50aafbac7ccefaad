"""Branches and loops. The poison that leaves one must have the same shape, whichever way it went."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax

from jaxbandit.tracing.guards.poison import (
    earliest,
    filled,
)
from jaxbandit.tracing.guards.values import Value, cut


class _TooNarrowError(Exception):
    """More poison turned up than there was room for."""


def _with_room(build: Callable[[Any], Any]) -> Any:
    """Trace `build(pack)` until there is room for all poison. `pack` turns values into (array, poison)."""
    shapes: dict[int, tuple[int, ...]] = {}

    def pack(values: Sequence[Value]) -> list[tuple[Any, Any]]:
        needed = {i: np.shape(value.poison) for i, value in enumerate(values) if value.poison is not None}
        if wider := {i: shape for i, shape in needed.items() if i not in shapes or shape > shapes[i]}:
            shapes.update(wider)
            raise _TooNarrowError
        return [(v.array, filled(v.poison, shapes[i]) if i in shapes else None) for i, v in enumerate(values)]

    while True:
        with contextlib.suppress(_TooNarrowError):
            return build(pack)


def _unpack(pairs: Sequence[tuple[Any, Any]], shared: Any = None) -> list[Value]:
    return [Value(array, earliest(poison, shared)) for array, poison in pairs]


def _cond(run: Any, params: Any, inputs: list[Value]) -> list[Value]:
    def build(pack: Any) -> Any:
        branches = [lambda branch=branch: pack(run(branch, inputs[1:])) for branch in params["branches"]]
        if not (platforms := params.get("branches_platforms")):
            return lax.switch(inputs[0].array, branches)
        pairs = zip(platforms, branches, strict=True)
        return lax.platform_dependent(
            **{name: call for names, call in pairs for name in names or ["default"]}
        )

    return _unpack(_with_room(build), inputs[0].poison)


def _while(run: Any, params: Any, inputs: list[Value]) -> list[Value]:
    for_test, for_body, start = cut(inputs, params["cond_nconsts"], params["body_nconsts"])

    def tested(carry: list[Value], earlier: Any = None) -> list[Value]:
        (again,) = run(params["cond_jaxpr"], for_test + carry)
        return [Value(again.array, earliest(again.poison, earlier)), *carry]

    def build(pack: Any) -> Any:
        def body(pairs: Any) -> Any:
            return pack(tested(run(params["body_jaxpr"], for_body + _unpack(pairs[1:])), pairs[0][1]))

        return lax.while_loop(lambda pairs: pairs[0][0].any(), body, pack(first))

    first = tested(start)
    (_, poison), *pairs = _with_room(build)
    return _unpack(pairs, poison)


def _scan(run: Any, params: Any, inputs: list[Value]) -> list[Value]:
    if "ft_in" in params:  # newer versions of JAX
        constants, start, rows = map(list, params["ft_in"].update(inputs).unpack())
    else:
        constants, start, rows = cut(inputs, params["num_consts"], params["num_carry"])

    def build(pack: Any) -> Any:
        def body(pairs: Any, sliced: Any) -> Any:
            row = [
                Value(array, whole.poison if poison is None else poison, whole.bounds)
                for whole, (array, poison) in zip(rows, sliced, strict=True)
            ]
            carry, outputs = cut(run(params["jaxpr"], constants + _unpack(pairs) + row), len(start))
            return pack(carry), [value[:2] for value in outputs]

        scanned = [(value.array, value.poison if np.ndim(value.poison) else None) for value in rows]
        return lax.scan(body, pack(start), scanned, params["length"], params["reverse"], params["unroll"])

    carry, stacked = _with_room(build)
    return _unpack(carry) + [
        Value(
            array, poison if poison is None else lax.broadcast_in_dim(poison, array.shape, range(poison.ndim))
        )
        for array, poison in stacked
    ]


CONTROL = {"cond": _cond, "while": _while, "scan": _scan}
