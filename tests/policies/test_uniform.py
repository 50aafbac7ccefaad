import numpy as np
import pytest

import jaxbandit as jb
from tests.helpers import simulate

LOSS = np.array([0.1, -0.2, 0.3])
POINTS = np.array([[1, 0, 0], [1, 0, 0], [0, 2, 1], [0, -1, -1]])
CENTRE = np.array([0.5, 0, 0])
# An action set, and the mean and variance of a uniform action's loss.
CASES = {
    "rows": (jb.FiniteSet(POINTS), (POINTS @ LOSS).mean(), (POINTS @ LOSS).var()),
    "box": (jb.Box(CENTRE - 1, CENTRE + 1), 0.05, LOSS @ LOSS / 3),
    "ball": (jb.Ball(CENTRE), 0.05, LOSS @ LOSS / 5),
    "simplex": (jb.Simplex(3), LOSS.mean(), LOSS.var() / 4),
    "point": (jb.Box(CENTRE, CENTRE), 0.05, 0),
}


@pytest.mark.parametrize("name", CASES)
def test_regret_has_the_mean_and_spread_of_independent_uniform_draws(name):
    actions, mean, variance = CASES[name]
    regret = simulate(jb.Uniform(), actions, jb.LossSequence([LOSS], repeat=True), 64, 512).data.regret
    expected = 64 * (mean - actions.lowest(LOSS[None])[0])
    assert regret.mean() == pytest.approx(expected, abs=4 * np.sqrt(64 * variance / 512) + 1e-9)
    assert regret.var() == pytest.approx(64 * variance, rel=4 * np.sqrt(2 / 512))


@pytest.mark.parametrize(
    ("body", "variance"),
    [
        (jb.Simplex(8), 7 / 576),
        (jb.Polytope(np.vstack([-np.eye(6), np.kron(np.eye(2), np.ones(3))]), [0] * 6 + [1, 1]), 3 / 80),
        (jb.LpBall(4, 1), 1 / 15),
    ],
)
def test_the_spread_is_that_of_independent_draws_over_many_turns_of_each_chain(body, variance):
    losses = jb.LossSequence(np.eye(body.dimension)[:1], repeat=True)
    regret = simulate(jb.Uniform(), body, losses, 384, 768).data.regret
    assert regret.var() == pytest.approx(384 * variance, rel=4 * np.sqrt(2 / 768))


def test_arms():
    row = simulate(jb.Uniform(), jb.Arms(3), jb.Bernoulli(losses=[0.2, 0.5, 0.6]), 300).summary().iloc[0]
    assert row["mean"] == pytest.approx(300 * 0.7 / 3, abs=4 * row["se"])
