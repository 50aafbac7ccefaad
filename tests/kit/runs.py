"""Calling a function of one run for many."""

import jax
import jax.numpy as jnp

from jaxbandit.backends.keys import round_key
from jaxbandit.engine.match import streams


def for_keys(function, count, *shared):
    """`function(key, *shared)` for so many of the engine's keys, under `jit`. The runs come first."""

    def one_run(run, shared):
        return function(round_key(streams(0)[0], run, 0), *shared)

    return jax.jit(jax.vmap(one_run, (0, None)))(jnp.arange(count, dtype=jnp.uint32), shared)
