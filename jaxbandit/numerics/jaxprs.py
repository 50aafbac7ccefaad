"""Traced programs that stand alone: nothing that the user does later changes them, and they can be sent."""

import io
import pickle
import sys
from functools import cache
from typing import Any

import numpy as np
from jax.extend import core
from jax.extend.random import threefry_prng_impl

# These hold Python functions for their derivatives, which are never needed once the code has been traced.
_DIFFERENTIABLE = {"custom_jvp_call", "custom_vjp_call"}


def frozen(value: Any) -> Any:
    """A jaxpr with its own copies of the NumPy arrays that it closed over, at every depth."""
    if isinstance(value, core.ClosedJaxpr):
        return core.ClosedJaxpr(_frozen_equations(value.jaxpr), list(map(frozen, value.consts)))
    if isinstance(value, core.Jaxpr):
        return _frozen_equations(value)
    if isinstance(value, core.Literal) and np.ndim(value.val):
        return core.Literal(frozen(value.val), value.aval)
    if isinstance(value, tuple) and any(isinstance(item, core.ClosedJaxpr) for item in value):
        return getattr(type(value), "_make", tuple)(map(frozen, value))
    return np.array(value) if isinstance(value, np.ndarray) else value


def _frozen_equations(jaxpr: core.Jaxpr) -> core.Jaxpr:
    def equation(given: core.JaxprEqn) -> core.JaxprEqn:
        if given.primitive.name in _DIFFERENTIABLE:
            called = {"call_jaxpr": given.params["call_jaxpr"]}
            given = given.replace(primitive=core.primitives.closed_call_p, params=called)
        params = {name: frozen(value) for name, value in given.params.items()}
        return given.replace(invars=list(map(frozen, given.invars)), params=params)

    return jaxpr.replace(eqns=list(map(equation, jaxpr.eqns)), outvars=list(map(frozen, jaxpr.outvars)))


def pickled(jaxpr: core.ClosedJaxpr) -> bytes:
    """A frozen jaxpr, for a worker that has the same version of JAX."""
    import cloudpickle  # comes with Dask

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, core.JaxprEqn):
                parts = value.invars, value.outvars, value.primitive, value.params, value.effects
                return core.new_jaxpr_eqn, parts  # without its traceback
            if isinstance(value, core.Literal):
                return core.Literal, (np.array(value.val, value.aval.dtype), value.aval)  # type: ignore[attr-defined]
            # JAX looks these up by identity, so a copy would not do.
            if isinstance(value, core.Primitive | type(threefry_prng_impl)):
                if id(value) not in (homes := _homes(len(sys.modules))):
                    raise pickle.PicklingError(f"it uses {value}, which no module names")
                return getattr, homes[id(value)]
            return super().reducer_override(value)

    Pickler(file := io.BytesIO()).dump(jaxpr)
    return file.getvalue()


@cache
def _homes(module_count: int) -> dict[int, tuple[Any, str]]:
    """A module and a name for each primitive. It is found again once more modules have been imported."""
    kinds = core.Primitive, type(threefry_prng_impl)
    return {
        id(value): (module, name)
        for title, module in sorted(sys.modules.copy().items(), key=lambda pair: pair[0].startswith("jax."))
        for name, value in list(getattr(module, "__dict__", {}).items())
        if issubclass(type(value), kinds)
    }
