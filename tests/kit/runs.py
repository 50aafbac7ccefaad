"""Calling a function of one run for many."""

import jax
import numpy as np

from jaxbandit.backends.batches import Stages, run_once
from jaxbandit.backends.keys import round_key
from jaxbandit.engine.match import streams


def for_keys(function, count, *shared):
    """`function(key, *shared)` for so many of the engine's keys, compiled as it would be. Runs come first."""

    def one_run(shared, run):
        return function(round_key(streams(0)[0], run, 0), *shared)

    shared = jax.tree.map(lambda leaf: np.asarray(jax.numpy.asarray(leaf)), shared)  # as 32-bit arrays
    results = run_once(Stages(one_run), shared, np.arange(count, dtype=np.uint32))
    return jax.tree.map(lambda leaf: np.moveaxis(leaf, -1, 0), results)


def under_jit(function, count, *shared):
    """The same with JAX's own keys and compiler."""
    keys = jax.random.split(jax.random.key(0), count)
    return jax.jit(jax.vmap(lambda key, shared: function(key, *shared), (0, None)))(keys, shared)
