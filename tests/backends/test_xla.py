"""The accelerators' form, played on the CPU, against plain `vmap`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxbandit.backends import xla
from jaxbandit.kit.special import exponential_weights

RUNS = 5
RANDOM = np.random.default_rng(0)
TABLE, OWN = RANDOM.normal(size=(4, 90)).astype("f4"), RANDOM.normal(size=(90, RUNS)).astype("f4")


def halvings(x):
    return lax.while_loop(lambda c: c[0].max() > 0.1, lambda c: (c[0] / 2, c[1] + 1), (x, 0))


def square(x, size):
    return x[: size**2].reshape(size, size) + 4 * jnp.eye(size)


def draws(x):
    first, second = jax.random.split(jax.random.fold_in(jax.random.key(3), x.argmax()))
    return jax.random.normal(first, (3,)), jax.random.uniform(second, (70,))


PROGRAMS = {
    "sums": lambda t, x: (x[:3].sum(), x[:40].cumsum(), x.max(), x.reshape(9, 10).min(0), x[:7].argmin()),
    "products": lambda t, x: (t @ x, x[:4] @ t, t[:, :5] @ x[:5], x.reshape(9, 10).T @ x.reshape(9, 10)),
    "batched products": lambda t, x: jnp.einsum("bij,jbk->bik", x.reshape(2, 9, 5), t[0].reshape(5, 2, 9)),
    "reads": lambda t, x: (x[i := x.argmax()], t[:, i], t[i % 4, :3], x[:9][i % 9], x[jnp.array([i, 95])]),
    "writes": lambda t, x: (x.at[i := x.argmax()].add(1), x[:6].at[i % 8].set(2), t[0, :20].at[i].mul(3)),
    "sorts": lambda t, x: (jnp.sort(x[:6]), jnp.argsort(x), lax.top_k(x[:9], 2)),
    "solves": lambda t, x: (jnp.linalg.solve(square(x, 3), t[0, :3]), jnp.linalg.inv(square(x, 9))),
    "no rule": lambda t, x: (jnp.fft.fft(x[:4]).real, x[:3].astype("float16") * 2, x[:0] + 1),
    "each run's branch": lambda t, x: lax.switch(x.argmax() % 3, [jnp.sin, jnp.cos, lambda _: t[0]], x),
    "a shared branch": lambda t, x: lax.cond(t[0, 0] > 0, lambda: (x[:3] * 2, x), lambda: (t[1, :3], t[2])),
    "each run's loop": lambda t, x: (halvings(x), halvings(x[:2]), halvings(t[0, :3])),
    "scans": lambda t, x: [
        lax.scan(lambda c, row: (c * row[:3] + 1, (c.sum(), row)), x[:3], t, reverse=back)
        for back in (False, True)
    ],
    "maps": lambda t, x: lax.map(lambda row: (halvings(row * x)[1], row[x.argmin()], row[0]), t),
    "keys": lambda t, x: draws(x),
}


def for_runs(program):
    return lambda table, own: xla.for_runs(lambda a, b: jax.tree.leaves(program(*a, *b)), [table], [own])


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_gives_what_vmap_gives(name):
    expected = jax.tree.leaves(jax.jit(jax.vmap(PROGRAMS[name], (None, -1), -1))(TABLE, OWN))
    for got, wanted in zip(jax.jit(for_runs(PROGRAMS[name]))(TABLE, OWN), expected, strict=True):
        got = got.joined() if isinstance(got, xla.Split) else got
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)


def steps_of(program):
    return [equation.primitive.name for equation in jax.make_jaxpr(for_runs(program))(TABLE, OWN).eqns]


def test_short_work_is_elementwise_and_a_map_is_no_loop():
    steps = steps_of(lambda t, x: jnp.linalg.solve(square(x, 2), jax.nn.softmax(x[:2]))[x[:2].argmin()])
    assert not {"reduce_sum", "reduce_max", "argmin", "gather", "lu", "dot_general"} & set(steps)
    assert "scan" not in steps_of(lambda t, x: lax.map(lambda row: row @ x, t))


@pytest.mark.parametrize("size", [3, 90])
def test_costs_are_worked_out_once_before_exp_magnifies_them(size):
    assert "optimization_barrier" in steps_of(lambda t, x: exponential_weights((x[:4] @ t)[:size]))
