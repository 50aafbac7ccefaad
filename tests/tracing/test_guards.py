import itertools
import math
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend import core

import jaxbandit
from jaxbandit.tracing.guards import guarded

TOP = 2**31 - 1
EDGES = [-TOP - 1, -TOP, -46341, -216, -2, -1, 0, 1, 2, 215, 216, 46340, 46341, 2**16, 2**30, TOP - 1, TOP]
TABLE = np.arange(10.0, 15.0, dtype=np.float32)


def table():
    return jnp.asarray(TABLE)


def traced(function, *examples, horizon=1000, **options):
    checked, messages = guarded(jax.make_jaxpr(function)(*examples), horizon, **options)
    return jax.make_jaxpr(checked)(*examples), messages


def faults(function, *columns, **options):
    """The message for each row of the columns, or "". Outputs must be those of the function itself."""
    columns = [
        column if isinstance(column, jax.Array) else jnp.asarray(np.array(column)) for column in columns
    ]
    jaxpr, messages = traced(function, *(column[0] for column in columns), **options)
    *outputs, fault = jax.jit(jax.vmap(core.jaxpr_as_fun(jaxpr)))(*columns)
    for got, wanted in zip(outputs, jax.tree.leaves(jax.jit(jax.vmap(function))(*columns)), strict=True):
        assert got.dtype == wanted.dtype
        np.testing.assert_allclose(got, wanted, rtol=1e-5 if got.dtype == np.float32 else 0)
    return [["", *messages][number] for number in fault]


def fired(word, function, *columns, **options):
    messages = faults(function, *columns, **options)
    assert all(word in message for message in messages if message), messages
    return list(map(bool, messages))


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from equations(inner)


def pair(a, b):
    return jnp.stack([a, b])


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (lambda a, b: a + b, None),
        (lambda a, b: a - b, None),
        (lambda a, b: a * b, None),
        (lambda a, b: 1 + a, None),
        (lambda a, b: a - 1, None),
        (lambda a, b: -a, None),
        (lambda a, b: abs(a), None),
        (lambda a, b: a**4, None),
        (lambda a, b: a << 15, None),
        (lambda a, b: jnp.multiply(a, b), lambda a, b: a * b),
        (lambda a, b: jnp.square(a), lambda a, b: a * a),
        (lambda a, b: pair(a, b).sum(), lambda a, b: a + b),
        (lambda a, b: jnp.cumsum(pair(a, b)), lambda a, b: a + b),
        (lambda a, b: jnp.prod(pair(a, b)), lambda a, b: a * b),
        (lambda a, b: pair(a, b) @ pair(b, 0), lambda a, b: a * b),
        (lambda a, b: pair(a, a).at[a & 1].add(b), lambda a, b: a + b),
        (lambda a, b: pair(a, a).at[a & 1].subtract(b), lambda a, b: a - b),
        (lambda a, b: pair(a, a).at[jnp.zeros(2, int)].add(b), lambda a, b: a + 2 * b),
        (lambda a, b: a.astype(jnp.int16), lambda a, b: a * 2**16),
        (lambda a, b: jnp.int8(a), lambda a, b: a * 2**24),
    ],
)
def test_overflow_agrees_with_python_integers(function, exact):
    rows = list(itertools.product(EDGES, EDGES))
    wanted = [not -TOP - 1 <= (exact or function)(*row) <= TOP for row in rows]
    assert fired("overflowed", function, *zip(*rows, strict=True)) == wanted


def test_overflow_of_a_traced_exponent():
    rows = list(itertools.product(range(-3, 4), range(64)))
    wanted = [not -TOP - 1 <= a**b <= TOP for a, b in rows]
    assert fired("overflowed", lambda a, b: a**b, *zip(*rows, strict=True)) == wanted


def test_a_message_names_the_line_of_the_first_mistake():
    @jax.jit
    def bonus(round):
        return (round + 1) ** 4

    silent, message = faults(lambda round: jnp.argmin(jnp.log(bonus(round)) * table()), [214, 215])
    line = bonus.__wrapped__.__code__.co_firstlineno + 2
    assert not silent
    assert message.startswith(
        f"test_guards.py, line {line}, `return (round + 1) ** 4`: an integer overflowed"
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda i: table()[i],
        lambda i: table()[pair(i, 0)],
        lambda i: table().at[i].get(),
        lambda i: table().at[i].add(1),
        lambda i: table().at[pair(0, i)].set(1),
        lambda i: table().at[i].max(1),
        lambda i: table().take(i),
        lambda i: jnp.take(table(), i),
        lambda i: jnp.take_along_axis(table(), i[None], 0),
        lambda i: jnp.ones((9, 5))[8, i],
        lambda i: jnp.ones((9, 5))[:, i],
        lambda i: jnp.ones((9, 5)).at[pair(8, 0), pair(i, 0)].add(1),
        lambda i: jax.vmap(lambda j: table()[j])(pair(i, 0)),
        lambda i: jax.vmap(jax.jit(lambda j: table()[j]))(pair(i, 0)),
        lambda i: jax.value_and_grad(lambda x: x[i])(table()),
        lambda i: jax.checkpoint(lambda j: table()[j])(i),
        lambda i: lax.cond(i == 0, lambda: 0.0, lambda: table()[i]),
        lambda i: lax.cond(table()[i] > 0, lambda: 0.0, lambda: 1.0),
        lambda i: lax.fori_loop(0, 3, lambda _, c: (c[1], c[2], table()[i]), (0.0, 0.0, 0.0))[0],
        lambda i: lax.map(lambda j: table()[j], pair(i, 0)),
        lambda i: lax.scan(lambda c, x: (c + x, None), 0.0, table()[pair(i, 0)])[0],
        lambda i: lax.while_loop(lambda x: x < table()[i], lambda x: x + 4, 0.0),
        lambda i: lax.while_loop(lambda x: x < 20, lambda x: x + table()[i], 0.0),
        lambda i: jnp.linalg.solve(jnp.eye(2), table()[pair(i, 0)]),
        lambda i: (table()[i] < 0) & (table()[i] < 1),
    ],
)
def test_indices_are_in_range_where_numpy_accepts_them(function):
    indices = [-TOP - 1, *range(-12, 8), TOP]
    assert fired("out of range", function, indices) == [not -5 <= i < 5 for i in indices]


def test_a_constant_index_past_the_end():
    assert fired("out of range", lambda x: x[5], [TABLE]) == [True]


@pytest.mark.parametrize(
    "function",
    [
        lambda i: table().at[i].get(mode="clip"),
        lambda i: table().at[i].add(1, mode="drop"),
        lambda i: jnp.take(
            table(),
            i,
            mode="fill",
        ),
        eval("lambda i: table().at[i].set(0, mode='drop')"),
        lambda i: lax.dynamic_slice(table(), [i], [2]),
        lambda i: lax.switch(i, [lambda: 1, lambda: 2]),
        lambda i: table()[i % 5] + table()[jnp.clip(i, 0, 4)] + i // 3,
        lambda i: i.astype(jnp.uint32) * jnp.uint32(2654435761),
        lambda i: jnp.where(i < 5, table()[i], 0),
        lambda i: jnp.where(i < 200, i**4, 0),
        lambda i: (i < 5) * table()[i],
        lambda i: (i < 5) & (table()[i] > 11),
        lambda i: (i >= 5) | (table()[i] > 11),
        lambda i: jnp.where((pair(i, 0) < 5)[:, None], jnp.ones((5, 3))[pair(i, 0)], 0).sum(),
        lambda i: jnp.where(pair(i, 0) < 5, lax.map(lambda j: table()[j], pair(i, 0)), 0),
        lambda i: table()[pair(i, 0)][1],
        lambda i: table()[pair(i, 0)].at[0].set(0),
        lambda i: lax.cond(i < 5, lambda: table()[i], lambda: 0.0),
        lambda i: lax.fori_loop(0, 2, lambda _, c: (c[1], 0.0), (table()[i], table()[i])),
    ],
)
def test_what_is_chosen_or_discarded_is_no_fault(function):
    assert not any(faults(function, [0, 4, 5, 216, TOP]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jnp.argmin(x),
        lambda x: jnp.argsort(x),
        lambda x: x.argmax(),
        lambda x: lax.top_k(x, 2),
        lambda x: jax.random.categorical(jax.random.key(0), x),
    ],
)
def test_nan_is_not_ranked(function):
    rows = np.float32([[0, 1, 2], [np.inf, -np.inf, 0], [np.nan, 1, 2], [0, 1, np.nan]])
    assert fired("NaN", function, rows) == np.isnan(rows).any(1).tolist()


@pytest.mark.parametrize("function", [lambda x, c: x + c, lambda x, c: jnp.where(c > -9, c + x, 0)])
def test_a_count_that_has_stopped(function):
    horizon = 4 * 10**7
    counts = np.float32([0, 2**24 - 1, 2**24, 2**25, horizon, horizon + 4, 2**26, np.inf])
    x, c = np.array(list(itertools.product(counts, np.float32([0, 0.5, 1, -1, 3, np.inf])))).T
    wanted = (x + c == x) & np.isin(c, [1, -1, 3]) & (x <= abs(c) * horizon)
    assert fired("stopped growing", function, x, c, horizon=horizon) == wanted.tolist()
    assert not traced(function, x[0], c[0], horizon=2**24 - 1)[1]


@pytest.mark.parametrize(("horizon", "wanted"), [(2**24, [0, 0, 0]), (2**24 + 2, [0, 1, 1])])
def test_a_scattered_count_is_caught_as_it_fills(horizon, wanted):
    counts = np.float32([[2**24, 2**24 - 2], [0, 2**24 - 1], [0, 2**24]])
    assert fired("stopped growing", lambda x: x.at[1].add(1), counts, horizon=horizon) == wanted


def test_a_count_that_adds_a_mask():
    def update(pulls, arm):
        return pulls + (jnp.arange(2) == arm)

    pulls = np.float32([[2**24, 2**24 - 1]] * 2)
    assert fired("stopped growing", update, pulls, [0, 1], horizon=4 * 10**7) == [True, False]


def test_sums_that_are_not_counts():
    def update(total, error, round):
        step = 1 - error
        after = total + step
        return after, (after - total) - step, lax.rsqrt(total + 1), round + 1.0

    assert faults(update, [2.0**24], [0.0], [2**24], horizon=10**8) == [""]


def ucb(totals, pulls, key, round):
    arm = jnp.argmin(totals / pulls - jnp.sqrt(2 * jnp.log(round + 1) / pulls))
    return jnp.where(round < 5, round, arm)


def thompson(totals, pulls, key, round):
    arm = jnp.argmin(jax.random.beta(key, 1 + totals, 1 + pulls - totals))
    return totals.at[arm].add(0.5), pulls.at[arm].add(1)


def greedy(totals, pulls, key, round):
    coin, die = jax.random.split(jax.random.fold_in(key, round))
    best = jnp.nanargmin(totals / pulls) % 5
    return totals[jnp.where(jax.random.bernoulli(coin), jax.random.randint(die, (), 0, 5), best)]


def perturbed(totals, pulls, key, round):
    return jax.nn.one_hot(jnp.argmin(totals - jax.random.exponential(key, (5,)) * jnp.sqrt(round)), 5)


def ring(totals, pulls, key, round):
    return jnp.roll(totals.at[round % 5].set(1), round), jnp.median(totals), totals[jnp.argsort(pulls)]


def linear(totals, pulls, key, round):
    matrix = jnp.eye(5) + jnp.outer(totals, totals) / 1e4
    arm = jax.random.choice(key, 5, p=jax.nn.softmax(-totals))
    row = jnp.searchsorted(jnp.cumsum(pulls), round)
    return jnp.linalg.solve(matrix, totals)[arm], jnp.diag(jnp.linalg.cholesky(matrix)), row


@pytest.mark.parametrize("policy", [ucb, thompson, greedy, perturbed, ring, linear])
def test_sound_policies_are_silent(policy):
    rounds = np.arange(40)
    pulls = (rounds[:, None] + 4 - np.arange(5)) // 5
    totals = np.float32(pulls * np.random.default_rng(0).random(pulls.shape))
    keys = jax.random.split(jax.random.key(0), 40)
    assert not any(faults(policy, totals, pulls, keys, rounds, horizon=10**8))


def test_the_package_is_not_checked_but_passes_poison_on():
    inside = eval(compile("lambda x: x * x", Path(jaxbandit.__file__).with_name("part.py"), "eval"))
    assert fired("`", lambda x: inside(x + 1), [2**20, TOP]) == [False, True]


def test_no_checks():
    assert faults(lambda x: x + 1, [TOP], checks=False) == [""]


def test_idle_checks_are_left_out():
    def act(weights, counts, uniform):
        arm = jnp.sum(jnp.cumsum(weights)[:-1] <= uniform)
        return weights[arm], weights[-1], weights.at[jnp.argmin(counts)].add(1), 2 * arm + (uniform > 0)

    examples = TABLE, np.arange(5, dtype=np.int32), np.float32(0)
    function, messages = guarded(jax.make_jaxpr(act)(*examples), 1000)
    fault = function(*examples)[1]
    assert (type(fault), fault, messages) == (int, 0, [])


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_a_large_state_gains_only_scalar_work(dtype):
    jaxpr, messages = traced(lambda x, i: x.at[i].add(1), np.zeros(10**5, dtype), 0, horizon=10**8)
    large = [each for each in equations(jaxpr.jaxpr) if math.prod(each.outvars[0].aval.shape) > 1]
    assert [each.primitive.name for each in large] == ["scatter-add"]
    assert len(messages) == 2


@pytest.mark.parametrize("checks", [True, False])
def test_the_new_jaxpr_stands_alone(checks):
    weights, scale = np.ones(3, np.float32), np.array(2, np.float32)

    @jax.custom_vjp
    def scaled(x):
        return x * weights * scale

    scaled.defvjp(lambda x: (scaled(x), None), lambda _, g: (g,))

    def function(x):
        body = jax.checkpoint(jax.jit(lambda y: jax.nn.relu(scaled(y))))
        return lax.fori_loop(0, 2, lambda _, y: body(y), x).at[0].apply(jax.nn.relu)

    jaxpr, _ = traced(function, np.ones(3, np.float32), checks=checks)
    weights[:], scale[...] = 7, 7
    np.testing.assert_array_equal(core.jaxpr_as_fun(jaxpr)(np.ones(3, np.float32))[0], [4, 4, 4])
    assert not [
        each for each in equations(jaxpr.jaxpr) if each.primitive.name.startswith(("custom", "remat"))
    ]


def test_arrays_that_were_made_outside_the_trace_are_guarded_too():
    numbers, large = jnp.arange(5.0), jnp.int32(TOP)
    for look_up in lambda i: numbers[i], lambda i: numbers.at[i].add(1), lambda i: numbers.take(i):
        assert fired("index", look_up, [4, 5]) == [False, True]
    for combine in lambda x: large + x - 1, lambda x: large * x, lambda x: large**x, lambda x: x * large:
        assert fired("overflow", combine, [0, 2]) == [False, True]
