import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxbandit import kit
from jaxbandit.kit.urn import AliasTable
from tests.kit.runs import for_keys


def assert_drawn_in_proportion(draws, weights):
    counts = np.bincount(np.ravel(draws), minlength=len(weights))
    assert not counts[weights == 0].any()
    expected = counts.sum() * weights[weights > 0] / weights.sum()
    assert stats.chisquare(counts[weights > 0], expected).pvalue > 1e-4


def some_weights(size):
    weights = np.random.default_rng(size).uniform(0.2, 1, size)
    weights[[0, size // 2, -1]] = 0
    return weights


@pytest.mark.parametrize("size", [6, 40, 100, 333])
def test_urn_draws_in_proportion_after_a_change(size):
    def draw(key, weights):
        urn = kit.Urn.fill(weights).multiply_at(jnp.int32(1), jnp.float32(20))
        return urn.draw(key), urn.total

    weights = some_weights(size)
    draws, total = for_keys(draw, 16_000, weights)
    weights[1] *= 20
    assert_drawn_in_proportion(draws, weights)
    np.testing.assert_allclose(total, weights.sum(), rtol=1e-5)


def test_a_million_actions_most_of_weight_zero():
    weights = np.zeros(10**6)
    weights[[3, 500_000, 999_000]] = 1, 2, 3
    assert_drawn_in_proportion(for_keys(kit.draw, 3200, weights), weights)


@pytest.mark.parametrize("size", [6, 100])
def test_alias_table_draws_in_proportion(size):
    weights = some_weights(size)
    draws = for_keys(lambda key, table: table.draw(key), 50_000, AliasTable.build(weights))
    assert_drawn_in_proportion(draws, weights)


@pytest.mark.parametrize("size", [6, 100])
def test_ties_for_the_least_are_broken_uniformly(size):
    is_least = some_weights(size) == 0
    draws = for_keys(kit.least_index, 6000, np.where(is_least, -np.inf, 0.0))
    assert_drawn_in_proportion(draws, 1.0 * is_least)
