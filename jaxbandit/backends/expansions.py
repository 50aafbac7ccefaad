"""Primitives that stand for other JAX code: calls, and the methods of random keys."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

_CALLS = {"jit", "closed_call", "core_call", "remat2", "checkpoint", "custom_jvp_call", "custom_vjp_call"}


def is_key(aval: Any) -> bool:
    dtype = getattr(aval, "dtype", np.dtype(bool))
    return not isinstance(dtype, np.dtype) and jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)


def expansion(equation: Any) -> tuple[Any, list[Any]] | None:
    """The jaxpr that an equation stands for, with the variables to give it. None if it stands for itself."""
    name, params, variables = equation.primitive.name, equation.params, equation.invars
    if name in _CALLS:
        return params.get("jaxpr") or params["call_jaxpr"], variables
    if name == "custom_linear_solve":
        lengths = params["const_lengths"]
        first = lengths.matvec + lengths.vecmat
        return params["jaxprs"].solve, variables[first : first + lengths.solve] + variables[sum(lengths) :]
    if name not in _FUNCTIONS or params.get("num_streams", 1) != 1 or "order" in params:
        return None
    avals = tuple(variable.aval for variable in variables)
    return _traced(
        equation.primitive, avals, tuple(params.items()), jax.threefry_partitionable.value
    ), variables


@functools.lru_cache(maxsize=256)
def _traced(primitive: Any, avals: tuple[Any, ...], params: tuple[Any, ...], _setting: bool) -> Any:
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        return jax.make_jaxpr(functools.partial(_FUNCTIONS[primitive.name], primitive, **dict(params)))(
            *avals
        )


def _mapped(function: Callable[..., Any], axes: int) -> Callable[..., Any]:
    return jax.vmap(_mapped(function, axes - 1)) if axes else function


def _seed(_: Any, seeds: Any, impl: Any) -> Any:
    return jax.random.wrap_key_data(_mapped(impl.seed, seeds.ndim)(seeds), impl=impl)


def _split(_: Any, keys: Any, shape: tuple[int, ...], **_sharding: Any) -> Any:
    impl = keys.dtype._impl
    words = _mapped(lambda key: impl.split(key, shape), keys.ndim)(jax.random.key_data(keys))
    return jax.random.wrap_key_data(words, impl=impl)


def _fold_in(_: Any, keys: Any, numbers: Any) -> Any:
    impl, (keys, numbers) = keys.dtype._impl, jnp.broadcast_arrays(keys, numbers)
    words = _mapped(impl.fold_in, keys.ndim)(jax.random.key_data(keys), numbers)
    return jax.random.wrap_key_data(words, impl=impl)


def _bits(_: Any, keys: Any, bit_width: int, shape: tuple[int, ...], **_sharding: Any) -> Any:
    draw = keys.dtype._impl.random_bits
    return _mapped(lambda key: draw(key, bit_width, shape), keys.ndim)(jax.random.key_data(keys))


def _counters(_: Any, shape: tuple[int, ...], **_sharding: Any) -> Any:
    return jnp.zeros(shape, np.uint32), lax.iota(np.uint32, math.prod(shape)).reshape(shape)


def _rejection_sampler(primitive: Any, *args: Any, out_sharding: Any = None, **params: Any) -> Any:
    """JAX's own loop, so that the draws are JAX's. Later versions keep it apart from the primitive."""
    from jax._src.random import core

    local = f"_{primitive.name.removeprefix('random_')}_impl_local"
    return getattr(core, local, primitive.impl)(*args, **params)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "random_seed": _seed,
    "random_split": _split,
    "random_fold_in": _fold_in,
    "random_bits": _bits,
    "iota_2x32_shape": _counters,
    "random_gamma": _rejection_sampler,
    "random_poisson": _rejection_sampler,
    "call_hi_primitive": lambda primitive, *args, **params: primitive.to_lojax(*args, **params),
}
