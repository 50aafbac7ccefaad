"""Send a jaxpr to a worker that has the same version of JAX, and none of the code that it was traced from."""

import io
import pickle
import pkgutil
import sys
from functools import cache
from typing import Any

import numpy as np
from jax.core import ShapedArray
from jax.extend import core
from jax.extend.random import threefry_prng_impl


def pickled(jaxpr: core.ClosedJaxpr) -> bytes:
    import cloudpickle  # comes with Dask

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, core.JaxprEqn):
                parts = value.invars, value.outvars, value.primitive, value.params, value.effects
                return core.new_jaxpr_eqn, parts  # without its traceback
            if isinstance(value, core.Literal):
                return core.Literal, (np.array(value.val, value.aval.dtype), value.aval)  # type: ignore[attr-defined]
            if isinstance(value, ShapedArray):  # a copy of its default layout would equal no other
                return ShapedArray, (value.shape, value.dtype, value.weak_type)
            if isinstance(value, np.ndarray) and type(value) is not np.ndarray:
                return np.asarray, (np.asarray(value),)  # JAX's own subclass does not survive pickling
            # JAX looks these up by identity, so a copy would not do.
            if isinstance(value, core.Primitive | type(threefry_prng_impl)):
                if id(value) not in (homes := _homes(len(sys.modules))):
                    raise pickle.PicklingError(f"it uses {value}, which no module names")
                return pkgutil.resolve_name, (homes[id(value)],)
            return super().reducer_override(value)

    Pickler(file := io.BytesIO()).dump(jaxpr)
    return file.getvalue()


@cache
def _homes(module_count: int) -> dict[int, str]:
    """Where to import each primitive and kind of key. They are sought again once more modules are loaded."""
    homes = {}
    for title, module in sorted(sys.modules.copy().items(), key=lambda pair: pair[0].startswith("jax.")):
        for name, value in list(getattr(module, "__dict__", {}).items()):
            if issubclass(type(value), core.Primitive | type(threefry_prng_impl)):
                homes[id(value)] = f"{title}:{name}"
            elif type(value).__name__ == "PRNGSpec":  # what `define_prng_impl` gives
                homes[id(value._impl)] = f"{title}:{name}._impl"
    return homes
