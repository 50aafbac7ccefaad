import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxbandit import kit
from jaxbandit.kit.matrices import divide_by_root, orthonormalise
from jaxbandit.kit.moments import Dense, DiagonalPlusRankOne, packed_products
from jaxbandit.kit.special import cosine_of_turns, decay
from tests.kit.runs import for_keys

RUNS = 16


@pytest.mark.parametrize("size", [1, 5, 17, 67, 1201])
def test_small_operations_agree_with_numpy(size):
    random = np.random.default_rng(size)
    values, matrix = kit.single(random.normal(size=(RUNS, size))), kit.single(random.normal(size=(3, size)))
    index, runs = random.integers(size, size=RUNS, dtype=np.int32), np.arange(RUNS)

    def compute(values, index):
        return kit.pick(values, index), kit.product(matrix, values), kit.add_at(values, index, 1.0)

    changed = values.copy()
    changed[runs, index] += 1
    expected = values[runs, index], values @ matrix.T, changed
    for ours, theirs in zip(jax.jit(jax.vmap(compute))(values, index), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4)


def test_compensated_sum_keeps_ten_million_small_terms():
    def block(total, _):
        return jax.lax.fori_loop(0, 64, lambda _, total: total.add(term), total).settle(), None

    term = jnp.float32(0.1)
    total, _ = jax.lax.scan(block, kit.CompensatedSum.zeros(), length=10**7 // 64)
    assert float(total.value) == pytest.approx(1e6, rel=2e-6)  # a plain sum gives 1.09e6


@pytest.mark.parametrize("size", [1, 4, 9, 17])
def test_dense_solve_agrees_with_lapack(size):
    random = np.random.default_rng(size)
    points, weights = random.normal(size=(30, size)), random.uniform(size=(30, RUNS))
    vectors = random.normal(size=(RUNS, size))
    moments = np.einsum("ki,kj,kr->rij", points, points, weights / weights.sum(0))
    expected = np.linalg.solve(0.9 * moments + 0.1 * np.eye(size), vectors[..., None])[..., 0]
    packed, whole = packed_products(points) @ weights, (moments.T * weights.sum(0)).reshape(-1, RUNS)

    def solve(key, moments, vectors):
        return jax.lax.map(lambda each: each[0].solve(0.9, 0.1, each[1]), (moments, vectors))

    for entries in (packed, whole):
        (solution,), singular = for_keys(solve, 1, Dense(entries.T, weights.sum(0)), vectors)
        np.testing.assert_allclose(solution, expected, rtol=1e-4, atol=1e-5)
        assert not singular.any()


@jax.jit
def solve_without_a_ridge(matrix, vector):
    return Dense(matrix.ravel(), 1.0).solve(1.0, 0.0, vector)


@pytest.mark.parametrize("size", [3, 9])
def test_singular_system_is_solved_on_its_range_and_flagged(size):
    points = np.tile([[1.0, 2.0, 3.0], [0.3, -1.0, 0.7]], size // 3)
    solution, singular = solve_without_a_ridge(points.T @ points, points[0])
    np.testing.assert_allclose(points.T @ points @ solution, points[0], rtol=1e-4)
    assert singular


@pytest.mark.parametrize("size", [2, 9])
def test_a_vanishing_direction_does_not_magnify_the_vector_s_rounding(size):
    rest = np.ones(size - 1)
    solution, singular = solve_without_a_ridge(np.diag(np.r_[1e-21, 2 * rest]), np.r_[1e-8, rest])
    np.testing.assert_allclose(solution, np.r_[0, rest / 2])
    assert singular


def test_rank_one_solve_agrees_with_lapack():
    diagonal, direction, vector = np.random.default_rng(0).uniform(0.1, 1, (3, 5))
    solution, _ = jax.jit(DiagonalPlusRankOne.solve)(
        DiagonalPlusRankOne(diagonal, direction), 0.8, 0.2, vector
    )
    matrix = 0.8 * (np.diag(diagonal) + np.outer(direction, direction)) + 0.2 * np.eye(5)
    np.testing.assert_allclose(solution, np.linalg.solve(matrix, vector), rtol=1e-4)


def test_orthonormalise_agrees_with_lapack():
    matrix = np.random.default_rng(0).normal(size=(2, 7, 3))[1] * [1, 1e3, 1e-3]
    ours, inverse = jax.jit(orthonormalise)(matrix, np.eye(3))
    orthogonal, factor = np.linalg.qr(matrix)
    signs = np.sign(np.diag(factor))
    np.testing.assert_allclose(ours, orthogonal * signs, atol=1e-5)
    np.testing.assert_allclose(inverse, np.linalg.inv(factor) * signs, rtol=1e-3, atol=1e-9)


def test_dividing_by_a_root_agrees_with_lapack():
    matrix = np.random.default_rng(0).normal(size=(7, 3))
    expected = matrix @ np.linalg.inv(np.linalg.cholesky(matrix.T @ matrix).T)
    np.testing.assert_allclose(jax.jit(divide_by_root)(matrix, matrix.T @ matrix), expected, atol=1e-5)


def test_cosine_of_turns():
    turns = np.linspace(-1, 1, 1001, dtype=np.float32)
    np.testing.assert_allclose(cosine_of_turns(turns), np.cos(2 * np.pi * turns.astype(float)), atol=5e-7)


def test_decay_is_exp_to_float32_accuracy_and_ends_at_exactly_zero():
    gaps = np.linspace(0, 80, 100_001, dtype=np.float32)
    error = np.abs(np.asarray(decay(jnp.asarray(gaps))) / np.exp(-gaps.astype(np.float64)) - 1)
    assert (error < 3e-7 + 1.2e-7 * gaps).all()
    np.testing.assert_array_equal(decay(jnp.float32([0, 89, np.inf, np.nan])), [1, 0, 0, np.nan])
