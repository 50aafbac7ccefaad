import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxbandit.numerics.categorical import AliasTable, Urn
from jaxbandit.numerics.rows import Tile
from tests.helpers import PLATFORMS, round_of


def assert_drawn_in_proportion(draws, weights):
    counts = np.bincount(np.ravel(draws), minlength=len(weights))
    assert not counts[weights == 0].any()
    expected = counts.sum() * weights[weights > 0] / weights.sum()
    assert stats.chisquare(counts[weights > 0], expected).pvalue > 1e-4


def some_weights(size):
    weights = np.random.default_rng(size).uniform(0.2, 1, size)
    weights[[0, size // 2, -1]] = 0
    return weights


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("size", [6, 40, 100, 333])
def test_urn_draws_in_proportion_after_a_change(platform, size):
    weights, runs = some_weights(size), 16_000

    @jax.jit
    def draw(weights):
        now = round_of(runs, platform)
        urn = Urn.fill(now.tile.zeros(size) + now.tile.shared(weights))
        urn = urn.scale(jnp.ones(runs, jnp.int32), jnp.full(runs, 20.0))
        return urn.draw(now), urn.total

    draws, total = draw(jnp.float32(weights))
    weights[1] *= 20
    assert_drawn_in_proportion(draws, weights)
    np.testing.assert_allclose(total, weights.sum(), rtol=1e-5)


def test_a_million_actions_most_of_weight_zero():
    weights = np.zeros(10**6)
    weights[[3, 500_000, 999_000]] = 1, 2, 3

    @jax.jit
    def draws(weights):
        tile = Tile(16, "cpu")
        urn = Urn.fill(tile.zeros(len(weights)) + tile.shared(weights))
        return jax.lax.map(lambda index: urn.draw(round_of(16, index=index)), jnp.arange(200))

    assert_drawn_in_proportion(draws(jnp.float32(weights)), weights)


@pytest.mark.parametrize("size", [6, 100])
def test_alias_table_draws_in_proportion(size):
    weights = some_weights(size)
    draws = jax.jit(lambda table: table.draw(round_of(50_000).policy_stream, 0))(AliasTable.build(weights))
    assert_drawn_in_proportion(draws, weights)
