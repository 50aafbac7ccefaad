"""Seeded random programs of loops, branches and updates, against `vmap`. They use integers, so are exact."""

import random

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.backends.comparing import NO_AVX512, RUNS, check


def random_step(choose, depth):
    """A function from (arrays, numbers) to the same. Its choices are made now, not as it is traced."""
    (a, b, c), (i, j, k) = ([choose.randrange(3) for _ in range(3)] for _ in range(2))
    inner = [random_steps(choose, depth - 1) for _ in range(3)] if depth else []

    def arrays(new):
        return lambda xs, ns: ([new(xs, ns) if n == a else x for n, x in enumerate(xs)], ns)

    def numbers(new):
        return lambda xs, ns: (xs, [new(xs, ns) if m == i else n for m, n in enumerate(ns)])

    def counted(xs, ns, stop):
        def body(t, state):
            return inner[0](state[0], [t if m == j else n for m, n in enumerate(state[1])])

        return lax.fori_loop(0, stop, body, (xs, ns))

    def scanned(xs, ns):
        def body(state, entry):
            xs, ns = inner[0](state[0], [entry, *state[1][1:]])
            return (xs, ns), xs[c][ns[j]]

        (xs, ns), stacked = lax.scan(body, (xs, ns), xs[b][:3], reverse=k == 0)
        return [xs[0].at[:3].add(stacked), *xs[1:]], ns

    simple = [
        arrays(lambda xs, ns: xs[a].at[ns[i] % 90].add(xs[b][ns[j] % 7])),
        arrays(lambda xs, ns: xs[b].at[ns[i] % 7].set(ns[j])),
        arrays(lambda xs, ns: lax.dynamic_update_slice(xs[a], xs[b][1:4] + 1, [ns[i] % 9])),
        arrays(lambda xs, ns: lax.dynamic_update_slice(xs[a], xs[a][:-1], [ns[i] % 2])),
        arrays(lambda xs, ns: xs[a].at[xs[b][:2] % 5].add(xs[c][2:4])),
        arrays(lambda xs, ns: xs[b] * 3 + xs[c]),
        arrays(lambda xs, ns: xs[a] ^ ns[i]),
        arrays(lambda xs, ns: (xs[a] + 1).at[1].add(xs[b][0]) * (xs[a] + 1)),
        arrays(lambda xs, ns: xs[b][::-1]),
        arrays(lambda xs, ns: xs[a][::-1] - xs[b]),
        arrays(lambda xs, ns: xs[b]),
        arrays(lambda xs, ns: jnp.cumsum(xs[b])),
        arrays(lambda xs, ns: jnp.full_like(xs[a], ns[i])),
        arrays(lambda xs, ns: xs[b].reshape(2, -1).at[1, ns[i] % 2].add(5).ravel()),
        numbers(lambda xs, ns: xs[a][ns[j] % 11]),
        numbers(lambda xs, ns: xs[a].sum() >> 1),
        numbers(lambda xs, ns: ns[j] * 5 + ns[k] + 1),
        lambda xs, ns: ([xs[1], xs[2], xs[0]], [ns[1], ns[0], ns[2]]),
    ]
    control = [
        lambda xs, ns: counted(xs, ns, 2),
        lambda xs, ns: counted(xs, ns, ns[i] % 3),
        lambda xs, ns: lax.cond(ns[i] % 2 == 0, inner[0], lambda *same: same, xs, ns),
        lambda xs, ns: lax.cond(ns[i] % 3 == 0, inner[0], lambda *_: inner[1](xs, ns), xs, ns),
        lambda xs, ns: lax.switch(ns[i] % 5 - 1, inner, xs, ns),
        scanned,
    ]
    return choose.choice(control if depth and choose.random() < 0.5 else simple)


def random_steps(choose, depth):
    steps = [random_step(choose, depth) for _ in range(choose.randint(1, 4))]

    def run(xs, ns):
        for step in steps:
            xs, ns = step(xs, ns)
        return xs, ns

    return run


def check_random_program(seed):
    choose, numbers = random.Random(seed), np.random.default_rng(seed)
    size, parts = choose.choice([4, 12, 30, 70, 70]), [random_steps(choose, depth) for depth in (1, 2, 1)]

    def program(table, m, n, x, y, i):
        state = [x, y, table], [i, m, n]
        for part in parts:
            state = part(*state)
        return state

    shared, own = [(size,), (), ()], [(RUNS, size), (RUNS, size), (RUNS,)]
    shared, own = (
        [numbers.integers(-99, 99, shape, np.int32) for shape in shapes] for shapes in (shared, own)
    )
    check(program, shared, own, others=[choose.choice([{"lanes": 1}, {"lanes": 32}, {"machine": NO_AVX512}])])


@pytest.mark.parametrize("seed", range(12))
def test_random_program(seed):
    check_random_program(seed)
