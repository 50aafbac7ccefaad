import jax
import numpy as np
import pytest
from scipy import integrate, stats

import jaxbandit as jb
from jaxbandit.kit.closed_form import TiltedBall, TiltedCube

STRENGTHS = np.array([0, 1e-6, 1e-3, 0.1, 0.49, 0.51, 1, 3, 10, 40, 300, 1e4, 1e6])


def depth_integral(strength, m, function, upper=2.0):
    """The integral of a function of t = 1 + x_1 against exp(-strength x_1) on the unit ball of R^m."""
    unit = 1 / max(strength, 1)

    def integrand(scaled):
        return (
            function(scaled * unit)
            * np.exp(-strength * scaled * unit)
            * (scaled * (2 - scaled * unit)) ** ((m - 1) / 2)
        )

    return integrate.quad(integrand, 0, min(upper / unit, 200), epsabs=0, epsrel=1e-10, limit=200)[0]


def expectation(strength, m, function):
    return depth_integral(strength, m, function) / depth_integral(strength, m, np.ones_like)


def moments(on_shape, m):
    """Means, diagonals and rank-one directions, for tilts of each strength along the first axis."""
    mean, moment = jax.jit(jax.vmap(on_shape.moments))(on_shape(np.outer(STRENGTHS, np.eye(m)[0])))
    return [np.float64(rows).T for rows in (mean, *moment)]


def test_interval_moments_agree_with_quadrature():
    mean, variance, _ = moments(TiltedCube, 1)
    depth = np.array([expectation(strength, 1, lambda t: t) for strength in STRENGTHS])
    square = np.array([expectation(strength, 1, np.square) for strength in STRENGTHS])
    np.testing.assert_allclose(mean[0], depth - 1, rtol=2e-5, atol=1e-9)
    np.testing.assert_allclose(variance[0], square - depth**2, rtol=2e-5)


@pytest.mark.parametrize("m", [2, 7, 32])
def test_ball_moments_agree_with_quadrature(m):
    mean, diagonal, direction = moments(TiltedBall, m)
    along, across = diagonal[0] + direction[0] ** 2, diagonal[1]
    for ours, function in [(mean[0] + 1, lambda t: t), (along, lambda t: (t - 1) ** 2)]:
        np.testing.assert_allclose(ours, [expectation(each, m, function) for each in STRENGTHS], atol=1e-6)
    expected = [expectation(each, m, lambda t: t * (2 - t) / (m + 1)) for each in STRENGTHS]
    np.testing.assert_allclose(across, expected, rtol=1e-5)


@pytest.mark.parametrize("sampler", ["auto", "langevin"])
@pytest.mark.parametrize("theta", [[0, 0, 0], [3, -0.01, 1e9], [2e4, 1e-3, 0]])
def test_box_draws_have_the_right_distribution_in_every_coordinate(sampler, theta):
    lower, upper = np.array([0.1, 30, 0]), np.array([0.6, 700, 1e-9])
    draws = jb.sample(jb.Box(lower, upper), theta, chains=2000, draws=2, sampler=sampler)[:, -1]
    assert ((lower <= draws) & (draws <= upper)).all()
    for values, low, high, tilt in zip(draws.T, lower, upper, theta, strict=True):
        depths, width = values - low if tilt >= 0 else high - values, high - low
        exact = stats.truncexpon(abs(tilt) * width, scale=1 / abs(tilt)) if tilt else stats.uniform(0, width)
        assert stats.kstest(depths, exact.cdf).pvalue > 1e-4


def test_an_enormous_tilt_gives_the_exact_mean_and_stays_inside():
    draws = jb.sample(jb.Box([0.1, 30], [0.6, 700]), [1e6, 0], chains=2000, draws=10)
    assert draws[..., 0].min() >= 0.1
    assert (draws[..., 0] - 0.1).mean() == pytest.approx(1e-6, rel=0.03)


@pytest.mark.parametrize("sampler", ["auto", "langevin"])
@pytest.mark.parametrize("strength", [0, 4, 1000])
def test_ball_draws_have_the_right_distribution_in_every_coordinate(sampler, strength):
    m, rotation = 3, stats.ortho_group.rvs(3, random_state=0)
    draws = (
        jb.sample(jb.Ball(np.zeros(m)), strength * rotation[0], 2000, 2, sampler=sampler)[:, -1] @ rotation.T
    )
    assert np.linalg.norm(draws, axis=1).max() <= 1
    edges = np.quantile(1 + draws[:, 0], np.linspace(0.05, 0.95, 19))
    below = [depth_integral(strength, m, np.ones_like, edge) for edge in edges]
    shares = np.divide(below, depth_integral(strength, m, np.ones_like))
    assert np.abs(shares - np.linspace(0.05, 0.95, 19)).max() < 0.05
    # Given the first coordinate, the others are uniform on a disc.
    for column in (draws[:, 1:] / np.sqrt(1 - draws[:, :1] ** 2)).T:
        assert stats.kstest(column, stats.semicircular.cdf).pvalue > 1e-4
