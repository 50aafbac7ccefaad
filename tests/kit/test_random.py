import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry_2x32
from scipy import stats

from jaxbandit import kit
from jaxbandit.backends.keys import round_key, threefry
from jaxbandit.engine.match import streams
from jaxbandit.kit.chances import uniform
from tests.kit.runs import for_keys


def test_threefry_matches_jax_bit_for_bit():
    words = np.random.default_rng(0).integers(0, 2**32, (3, 2, 100), dtype=np.uint32)
    key, counter = jnp.asarray(words[0, :, 0]), jnp.asarray(words[1])
    np.testing.assert_array_equal(np.stack(threefry(key, counter)), threefry_2x32(key, counter))


def test_uniform_is_never_zero_or_one(monkeypatch):
    monkeypatch.setattr(jax.random, "bits", lambda *_: jnp.array([0, 2**32 - 1], jnp.uint32))
    low, high = uniform(None, (2,))
    assert 0 < low < high < 1


def test_numbers_depend_on_the_run_and_not_on_how_many_there_are():
    narrow, wide = (for_keys(lambda key: uniform(key, (5,)), runs) for runs in (16, 48))
    np.testing.assert_array_equal(narrow, wide[:16])


def test_streams_rounds_seeds_and_instances_are_uniform_and_uncorrelated():
    runs, words = 20_000, np.vstack([streams(0), streams(1)[:2], streams(0, 1)[:2], streams(0)[:1]])
    rounds = np.arange(len(words)) == len(words) - 1

    def numbers(run):
        return jax.vmap(lambda stream, round: uniform(round_key(stream, run, round), (2,)))(words, rounds)

    draws = np.reshape(jax.jit(jax.vmap(numbers))(np.arange(runs)), (runs, -1)).T
    assert min(stats.kstest(row, "uniform").pvalue for row in draws) > 1e-4
    assert np.abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 4 / np.sqrt(runs)


def test_normals_are_standard_and_independent():
    draws = np.asarray(for_keys(lambda key: jax.random.normal(key, (3, 2)), 20_000)).reshape(-1, 6).T
    assert min(stats.kstest(row, "norm").pvalue for row in draws) > 1e-4
    for power in (1, 2):
        assert np.abs(np.corrcoef(draws**power) - np.eye(6)).max() < 4 / np.sqrt(20_000)


def test_indices_and_signs_are_uniform():
    def draw(key):
        return kit.uniform_index(key, 6), *kit.signed_index(key, 6)

    plain, index, sign = map(np.asarray, for_keys(draw, 20_000))
    assert set(sign) == {-1, 1}
    for counts in np.bincount(plain, minlength=6), np.bincount(2 * index + (sign > 0), minlength=12):
        assert stats.chisquare(counts).pvalue > 1e-4
