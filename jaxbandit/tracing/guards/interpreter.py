"""Run a jaxpr with the checks added."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core, source_info_util

from jaxbandit.tracing.guards.bounds import limits, result_bounds, within
from jaxbandit.tracing.guards.checks import failures, running_totals
from jaxbandit.tracing.guards.control import CONTROL
from jaxbandit.tracing.guards.poison import (
    CLEAN,
    compact,
    earliest,
    inherited,
    overall,
    selected,
)
from jaxbandit.tracing.guards.sites import Site
from jaxbandit.tracing.guards.values import CALLS, Value, apply, constant, cut

_MESSAGES: dict[str, Sequence[str]] = {}  # by `name_of_guarded`


def guarded(
    closed: core.ClosedJaxpr, horizon: int, *, checks: bool = True
) -> tuple[Callable[..., tuple[list[Any], Any]], list[str]]:
    """A function from flat inputs to (flat outputs, fault), and the messages that tracing it collects.

    The fault is 0, or 1 + the position of a message. Calls are inlined and NumPy constants are copied,
    so the function's jaxpr stands alone, with or without `checks`.
    """
    guards = _Guards(horizon, checks)

    def function(*inputs: Any) -> tuple[list[Any], Any]:
        outputs = guards.run(closed, list(map(Value, inputs)), Site())
        poison = earliest(*(overall(value.poison) for value in outputs))
        return [value.array for value in outputs], 0 if poison is None else poison & (CLEAN - 1)

    return function, guards.messages


def name_of_guarded(messages: Sequence[str]) -> str:
    """The name for the `jit` of a function that is guarded already, with its fault last if it has messages.

    Guarded code that calls it then passes its faults on, even from inside a loop or a `vmap`.
    """
    name = "guarded_" + hashlib.sha256(repr(messages).encode()).hexdigest()[:16]
    _MESSAGES[name] = messages
    return name


class _Guards:
    """An interpreter of jaxprs, which carries poison and bounds beside each array."""

    def __init__(self, horizon: int, checks: bool) -> None:
        self.horizon, self.checks, self.messages = horizon, checks, list[str]()

    def run(self, closed: Any, inputs: Sequence[Value], outer: Site, kept: bool = True) -> list[Value]:
        """`kept` says whether the outputs may be stored for the next round."""
        jaxpr = getattr(closed, "jaxpr", closed)
        constants = map(constant, getattr(closed, "consts", ()), jaxpr.constvars)
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))
        stored = running_totals(jaxpr) if kept and self.horizon >= 2**24 else set()

        def read(atom: Any) -> Value:
            return constant(atom.val, atom) if isinstance(atom, core.Literal) else values[atom]

        for equation in jaxpr.eqns:
            site, is_stored = outer.of(equation), any(id(var) in stored for var in equation.outvars)
            with source_info_util.user_context(site.traceback), equation.ctx.manager:
                outputs = self.step(equation, list(map(read, equation.invars)), site, is_stored)
            values.update(zip(equation.outvars, outputs, strict=True))
        return list(map(read, jaxpr.outvars))

    def step(self, equation: core.JaxprEqn, inputs: list[Value], site: Site, kept: bool) -> list[Value]:
        name, params = equation.primitive.name, equation.params
        run = partial(self.run, outer=site, kept=kept or name in ("scan", "while"))
        if name == "jit" and params["name"] in _MESSAGES:
            return self.call_guarded(params["jaxpr"], _MESSAGES[params["name"]], inputs, site)
        if name in CALLS:
            return run(params.get("jaxpr") or params["call_jaxpr"], inputs)
        if name == "custom_linear_solve":
            _, _, constants, _, sides = cut(inputs, *params["const_lengths"])
            return run(params["jaxprs"].solve, constants + sides)
        if name in CONTROL:
            return CONTROL[name](run, params, inputs)
        alone = {key: _standing_alone(value) for key, value in params.items()}
        arrays = apply(equation, [value.array for value in inputs], **alone)
        bounds = result_bounds(equation, inputs)
        fits = bounds is not None and within(bounds, limits(arrays[0].dtype))
        poisons = inherited(equation, inputs)
        if self.checks and site.called is not None and arrays and np.size(arrays[0]):
            for problem, failed in failures(equation, inputs, arrays[0], site, fits, kept, self.horizon):
                number, where = self.number(site.message(problem)), compact(failed)
                poison = selected(where, [CLEAN, number], where.shape)
                poisons = [earliest(earlier, poison) for earlier in poisons]
        return [Value(*pair, bounds if fits else None) for pair in zip(arrays, poisons, strict=True)]

    def call_guarded(
        self, closed: Any, messages: Sequence[str], inputs: list[Value], site: Site
    ) -> list[Value]:
        outputs = _Guards(0, checks=False).run(closed, inputs, site)
        if not (self.checks and messages):
            return outputs
        fault = jnp.asarray(outputs[-1].array)
        poison = overall(selected(fault, [CLEAN, *map(self.number, messages)], fault.shape))
        return [value._replace(poison=earliest(value.poison, poison)) for value in outputs]

    def number(self, message: str) -> np.int32:
        if message not in self.messages:
            self.messages.append(message)
        return np.int32(self.messages.index(message) + 1)


def _standing_alone(param: Any) -> Any:
    """Inline the calls in a small function that is a parameter, such as the one that `lax.reduce` takes."""
    if not isinstance(param, core.Jaxpr | core.ClosedJaxpr) or getattr(param, "jaxpr", param).constvars:
        return param
    function, _ = guarded(param, 0, checks=False)  # type: ignore[arg-type]
    inputs = [var.aval for var in getattr(param, "jaxpr", param).invars]
    closed = jax.make_jaxpr(lambda *arrays: function(*arrays)[0])(*inputs)
    return closed if isinstance(param, core.ClosedJaxpr) else param if closed.consts else closed.jaxpr
