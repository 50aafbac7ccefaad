"""Run a function of one run both natively and under `vmap`."""

import jax
import numpy as np

from jaxbandit.backends.graph import trace
from jaxbandit.backends.native import Program, grouped, host, runs_last

RUNS = 37  # more than one group of the widest lanes, and not a whole number of them
NO_AVX512 = host().without("avx512", "avx10", "evex")
NO_AVX = NO_AVX512.without("avx", "fma", "f16c", "vaes", "vpclmul")


def graph_of(function, shared, own):
    """`function(*shared, *own)` may return any pytree. Each own array has the runs first."""
    avals = [jax.ShapeDtypeStruct(np.shape(x), x.dtype) for x in shared]
    own_avals = [jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x in own]
    return trace(lambda shared, own: jax.tree.leaves(function(*shared, *own)), avals, own_avals)


def natively(function, shared, own, lanes=None, machine=None):
    lanes, runs = lanes or (machine or host()).width, len(own[0])
    program = Program(graph_of(function, shared, own), lanes, machine)
    outputs = program(shared, [grouped(np.moveaxis(x, 0, -1), lanes) for x in own], -(-runs // lanes))
    return [np.moveaxis(runs_last(x), -1, 0)[:runs] for x in outputs]


def by_vmap(function, shared, own):
    mapped = jax.vmap(function, [None] * len(shared) + [0] * len(own))
    compiled = jax.jit(mapped).lower(*shared, *own).compile({"xla_backend_optimization_level": 0})
    return [np.asarray(x) for x in jax.tree.leaves(compiled(*shared, *own))]


def assert_agree(got, expected, rtol=0.0, atol=0.0):
    for number, (x, y) in enumerate(zip(got, expected, strict=True)):
        assert (x.shape, x.dtype) == (y.shape, y.dtype), f"output {number}"
        if x.dtype.kind == "f":
            np.testing.assert_allclose(x, y, rtol, atol, err_msg=f"output {number}")
        else:
            np.testing.assert_array_equal(x, y, err_msg=f"output {number}")


def check(function, shared, own, rtol=0.0, atol=0.0, others=({"lanes": 1}, {"machine": NO_AVX512})):
    """The native code agrees with `vmap`, and other lanes and instructions give the very same numbers."""
    got = natively(function, shared, own)
    assert_agree(got, by_vmap(function, shared, own), rtol, atol)
    for options in others:
        assert_agree(natively(function, shared, own, **options), got)
