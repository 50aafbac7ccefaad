import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.random import threefry_2x32
from scipy import stats

from jaxbandit.numerics.random import make_key, threefry, to_uniform
from jaxbandit.numerics.special import cosine_of_turns
from tests.helpers import PLATFORMS, round_of


def test_threefry_matches_jax_bit_for_bit():
    words = np.random.default_rng(0).integers(0, 2**32, (3, 2, 100), dtype=np.uint32)
    key, counter = words[0, :, 0], jnp.asarray(words[1])
    ours = threefry(make_key(*key), (counter[0], counter[1]))
    np.testing.assert_array_equal(np.stack(ours), threefry_2x32(jnp.asarray(key), counter))


def test_uniform_is_never_zero_or_one():
    low, high = to_uniform(jnp.array([0, 2**32 - 1], jnp.uint32))
    assert 0 < low < high < 1


def test_numbers_depend_on_the_run_and_not_on_the_tile_or_device():
    narrow, wide = round_of(16, "cpu", index=7), round_of(48, "gpu", index=7)
    np.testing.assert_array_equal(narrow.choice_stream.pair(0)[0], wide.choice_stream.pair(0)[0][:16])
    first, second = (now.policy_stream.uniforms(5, 3).array for now in (narrow, wide))
    np.testing.assert_array_equal(first, second[:, :16])


@pytest.mark.parametrize("platform", PLATFORMS)
def test_streams_slots_rounds_and_seeds_are_uniform_and_uncorrelated(platform):
    runs = 20_000
    now = round_of(runs, platform)
    draws = np.vstack(
        [
            now.choice_stream.pair(0)[0],
            now.adversary_stream.pair(0)[0],
            now.policy_stream.uniforms(4, 0).array,
            now.refresh_stream.pair(0)[0],
            round_of(runs, platform, index=1).choice_stream.pair(0)[0],
            round_of(runs, platform, seed=1).choice_stream.pair(0)[0],
        ]
    )
    assert min(stats.kstest(row, "uniform").pvalue for row in draws) > 1e-4
    assert np.abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 4 / np.sqrt(runs)


def test_normals_are_standard_and_independent():
    draws = np.asarray(round_of(20_000).policy_stream.normals((3, 2), 5)).reshape(6, -1)
    assert min(stats.kstest(row, "norm").pvalue for row in draws) > 1e-4
    for power in (1, 2):
        assert np.abs(np.corrcoef(draws**power) - np.eye(6)).max() < 4 / np.sqrt(20_000)


def test_cosine_of_turns():
    turns = np.linspace(-1, 1, 1001, dtype=np.float32)
    np.testing.assert_allclose(cosine_of_turns(turns), np.cos(2 * np.pi * turns.astype(float)), atol=5e-7)
