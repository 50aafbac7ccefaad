import jax
import numpy as np
import pytest
from scipy import stats

from jaxbandit.kit.beta import beta_log_odds, log_gamma_ratio
from tests.kit.runs import for_keys


def test_gamma_quantiles_have_the_stated_error():
    shapes = np.concatenate([np.arange(1, 300), np.geomspace(300, 1e5, 20).round()])
    normal, shape = np.meshgrid(np.linspace(-5.9, 5.9, 473), shapes)
    draw = shape * np.exp(np.float64(jax.jit(log_gamma_ratio)(shape, normal)))
    tail = np.where(normal < 0, stats.gamma.cdf(draw, shape), stats.gamma.sf(draw, shape))
    exact = stats.norm.sf(abs(normal))
    assert abs(tail - exact).max() < 1e-5
    assert abs(tail / exact - 1)[exact > 1e-6].max() < 0.005


@pytest.mark.parametrize("shapes", [(1, 1), (1, 2), (7, 3), (1, 10**8), (400, 900), (6 * 10**7, 4 * 10**7)])
def test_draws_pass_the_kolmogorov_smirnov_test(shapes):
    log_odds = np.float64(for_keys(beta_log_odds, 2**17, *np.float32(shapes)))
    assert stats.kstest(1 / (1 + np.exp(-log_odds)), stats.beta(*shapes).cdf).pvalue > 1e-3
