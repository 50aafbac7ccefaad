"""The rules of array primitives against JAX: unrolled and looped, on shared and on per-run operands."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.backends.comparing import NO_AVX512, RUNS, check, natively

SHAPES = [(3, 4), (9, 11)]


def normal(*shape, seed=0):
    return np.float32(np.random.default_rng(seed).normal(size=shape))


def awkward(*shape):
    """With ties, and in some runs NaNs and infinities."""
    random = np.random.default_rng(1)
    x = np.round(2 * normal(*shape)) / 2
    for special in np.nan, np.inf, -np.inf:
        x[random.random(shape) < 0.3 / np.prod(shape[1:])] = special
    return x


def indices(*shape, reach=14):
    i = np.random.default_rng(2).integers(-reach, reach, shape, np.int32)
    i.flat[:2] = 2**31 - 1, -(2**31)
    return i


@pytest.mark.parametrize("shape", SHAPES)
def test_moves(shape):
    def moves(table, x):
        both = jnp.stack([x, table], 1)
        return [
            *(
                x.T,
                x[::-1],
                x[1:, ::2],
                x.T.reshape(shape),
                lax.reshape(x, shape, (1, 0)),
                (x + 1).ravel()[3:],
            ),
            *(
                both,
                both.transpose(2, 0, 1),
                jnp.concatenate([table, x[:, :0], 2 * x], 1),
                jnp.tile(x, (2, 3)),
            ),
            *(
                jnp.split(x, [1], 1),
                jnp.unstack(table),
                jnp.broadcast_to(x[:, None], (shape[0], 7, shape[1])),
            ),
            *(lax.pad(x, x[0, 0], [(1, 2, 1), (-1, -2, 2)]), jnp.tril(x), jnp.diag(x[0]), jnp.roll(x, 2, 1)),
            *(jnp.arange(70.0), x[:0], x[:0].sum(), lax.optimization_barrier(x), x > table, table),
        ]

    check(moves, [normal(*shape, seed=3)], [normal(RUNS, *shape)])


@pytest.mark.parametrize("shape", [*SHAPES, (2, 70), (2, 1100)])
def test_reductions(shape):
    def reductions(x, finite):
        whole = (4 * finite).astype(np.int32)
        return [
            *(f(x, axis) for f in (jnp.max, jnp.min, jnp.argmin, jnp.argmax, jnp.sum) for axis in (0, 1)),
            *(
                x.sum(),
                (x > 0).any(0),
                (x > -2).all(1),
                whole.prod(1),
                whole.view(np.uint32).argmax(1),
                whole.min(),
            ),
            *(jnp.cumsum(x, 1), lax.cummax(finite, 0, reverse=True), lax.cumsum(whole, 1, reverse=True)),
            *(
                lax.cumprod(whole, 0),
                jax.nn.softmax(finite),
                jax.nn.logsumexp(x, 1),
                lax.cumlogsumexp(finite[0]),
            ),
        ]

    check(reductions, [], [awkward(RUNS, *shape), normal(RUNS, *shape)], 1e-5, 1e-6, [{"lanes": 1}])


def test_long_sums_keep_their_small_terms():
    x = np.full((1, 100_000), 0.1, np.float32)
    for total in natively(lambda x: [x.sum(), jnp.cumsum(x)[-1], x @ jnp.ones_like(x)], [], [x]):
        assert total[0] == pytest.approx(10_000, rel=1e-5)


@pytest.mark.parametrize("shape", [(2, 7), (3, 37)])
def test_sorts(shape):
    def sorts(table, x, finite):
        return [
            *(jnp.sort(x), jnp.argsort(x), jnp.argsort(x, 0, descending=True), lax.top_k(finite, 3)),
            *(lax.sort([x, finite], num_keys=2), jnp.searchsorted(jnp.sort(table), x[0]), jnp.median(finite)),
        ]

    check(sorts, [normal(20)], [awkward(RUNS, *shape), normal(RUNS, *shape)], 1e-6, others=[{"lanes": 1}])


@pytest.mark.parametrize("shape", [*SHAPES, (3, 100), (140, 2)])
@pytest.mark.parametrize("kind", ["own", "shared", "constant", "shared index"])
def test_indexing_in_and_out_of_range(shape, kind):
    table = normal(*shape, seed=4)

    def indexing(shared, shared_i, x, i, many):
        x = {"shared": shared, "constant": jnp.asarray(table)}.get(kind, x)
        i, j = shared_i if kind == "shared index" else i
        results = [
            x[i],
            x[:, j],
            x[i, j],
            (x > 0)[i, j],
            (2 * x)[:, j],
            x[many[0], many[1]],
            x[i.view(np.uint32)],
        ]
        results += [lax.dynamic_slice(x, (i, j), (2, 2)), lax.dynamic_update_slice(x, x[:2, :2] + 1, (i, j))]
        results += [x.at[i, j].set(7), x.at[i].mul(3), x.at[:, j].max(0), x.at[many[0], 1].min(-1)]
        for mode in "clip", "fill":
            results += [x.at[many[0]].get(mode=mode), x.round().at[many[0], many[1]].add(1, mode=mode)]
        return [*results, jnp.take_along_axis(x, many[:1, :1].repeat(shape[0], 0), 1), jax.nn.one_hot(i, 5)]

    reach = max(shape) + 3
    own = [normal(RUNS, *shape), indices(RUNS, 2, reach=reach), indices(RUNS, 2, 3)]
    others = [{"lanes": 1}] if kind == "own" else [{"machine": NO_AVX512, "lanes": 16}]
    check(indexing, [table, np.int32([-2, 50])], own, others=others)


def test_a_scatter_of_many_updates_and_a_gather_of_a_triangle():
    def function(x, i):
        rows, columns = np.tril_indices(12)
        return (
            jnp.bincount(i, length=5),
            x[rows, columns],
            jnp.zeros_like(x).at[rows, columns].set(x.ravel()[:78]),
        )

    check(function, [], [normal(RUNS, 12, 12), indices(RUNS, 90, reach=7)])


@pytest.mark.parametrize(
    ("formula", "left", "right"),
    [
        ("k,k", (5,), (5,)),
        ("k,k", (1300,), (1300,)),
        ("ik,k", (4, 20), (20,)),
        ("ik,k", (37, 100), (100,)),
        ("ik,k", (100, 8), (8,)),
        ("ik,k", (15, 1500), (1500,)),
        ("kij,k", (30, 4, 5), (30,)),
        ("ik,kj", (8, 64), (64, 8)),
        ("ki,jk", (19, 13), (17, 19)),
        ("bik,kbj->bij", (3, 5, 7), (7, 3, 6)),
        ("ikl,lk", (3, 9, 10), (10, 9)),
        ("i,j", (9,), (11,)),
    ],
)
def test_products(formula, left, right):
    def products(table, x, y):
        whole = jnp.einsum(formula, (3 * x).astype(np.int32), (3 * y).astype(np.int32))
        return jnp.einsum(formula, table, y), jnp.einsum(formula, x, y), whole

    own = [normal(RUNS, *left), normal(RUNS, *right, seed=1)]
    check(products, [normal(*left, seed=2)], own, 1e-5, 2e-4, [{"machine": NO_AVX512, "lanes": 16}])


@pytest.mark.parametrize("size", [1, 4, 11])
def test_factorisations(size):
    def solves(table, a, y):
        positive, triangle = a @ a.T + jnp.eye(size), a / size + 2 * jnp.eye(size)
        turned = triangle[::-1]  # so that rows must be exchanged
        results = [
            jnp.linalg.solve(turned, y[0]),
            jnp.linalg.inv(turned),
            lax.linalg.lu(a),
            jnp.linalg.slogdet(turned),
        ]
        results += [jnp.linalg.cholesky(jnp.stack([positive, -positive])), jnp.linalg.solve(table, y[0])]
        for left, lower, flipped in (1, 0, 0), (1, 1, 1), (0, 1, 0), (0, 0, 1):
            options = {"left_side": bool(left), "lower": bool(lower), "transpose_a": bool(flipped)}
            results.append(lax.linalg.triangular_solve(triangle, y.T if left else y, **options))
        return results

    table = normal(size, size) + np.float32(5 * np.eye(size))
    check(
        solves, [table], [normal(RUNS, size, size), normal(RUNS, 2, size, seed=1)], 2e-4, 2e-5, [{"lanes": 1}]
    )
