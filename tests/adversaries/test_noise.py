import numpy as np
import pytest

import jaxbandit as jb
from tests.adversaries.harness import check_realised, play, prepare, some_actions
from tests.helpers import cube, simulate

N, RUNS = 200, 256
MEANS = np.array([0.2, 0.3, 0.45])
SKEW = np.array([[2, 1, 0], [0, 1, 0], [1, 0, 3]])


@pytest.mark.parametrize("adversary", [jb.Bernoulli(losses=MEANS), jb.NoisyLinear(MEANS)])
def test_arms_have_independent_noise(adversary):
    problem, points = prepare(adversary, jb.Arms(3), N), some_actions(jb.Arms(3), N)
    played = play(problem, points, runs=RUNS)
    np.testing.assert_allclose(played.mean[:, 0], points @ MEANS, atol=1e-6)
    check_realised(jb.Arms(3), points, played, np.tile(MEANS[:, None], RUNS))
    assert problem.game.iid
    assert problem.opponent.is_noisy
    assert played.realised.min() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("actions", "options"),
    [
        (jb.Ball([0, 0, 0]), {}),
        (jb.Simplex(3), {"noise": 0.55}),
        (jb.Box([1, 2, -5], [3, 4, 0]), {"noise": 2, "rescale": True}),
    ],
)
def test_linear_noise_fills_the_model_and_keeps_the_mean(actions, options):
    problem, points = prepare(jb.NoisyLinear(MEANS, **options), actions, N), some_actions(actions, N)
    played = play(problem, points, runs=RUNS)
    check_realised(actions, points, played, np.tile(MEANS[:, None], RUNS) / problem.game.scale)
    regret = points @ MEANS - actions.lowest(MEANS[None])
    np.testing.assert_allclose(problem.game.scale * played.excess[:, 0], regret, atol=1e-5)
    assert np.abs(played.loss).max() > 0.9


def test_each_run_hides_its_own_arm():
    problem, arms = prepare(jb.LowerBound(), jb.Arms(3), 50), np.arange(N) % 3
    played = play(problem, arms, runs=RUNS)
    means = played.mean[:3]
    np.testing.assert_allclose(np.sort(means, axis=0).T, [[0.4, 0.5, 0.5]] * RUNS, atol=1e-6)
    assert np.abs(np.bincount(means.argmin(axis=0)) - RUNS / 3).max() < 4 * np.sqrt(RUNS * 2 / 9)
    check_realised(jb.Arms(3), np.eye(3)[arms], played, means)
    assert problem.comparator.fixed_regret(np.eye(3)[0], np.array([50])) == pytest.approx(50 * 0.1 * 2 / 3)


@pytest.mark.parametrize(
    ("actions", "regret"),
    [
        (cube(3), 3 / 4),
        (jb.CubeVertices(3), 3 / 4),
        (jb.FiniteSet(2 * cube(3).vertices), 3 / 4),
        (jb.Affine(cube(3), SKEW), 3 / 4),
        (jb.Box([0, 0, 0], [1, 2, 3]), 3 / 8),
        (jb.Box([-1, -1, 0.5], [1, 1, 0.5]), 2 / 4),
        (jb.Ellipsoid([0, 0, 0], SKEW), np.sqrt(3) / 16),
    ],
)
def test_each_run_hides_its_own_signs(actions, regret):
    problem, points = prepare(jb.LowerBound(), actions, 16), some_actions(actions, N)
    played = play(problem, points, runs=RUNS)
    means = np.linalg.lstsq(points, played.mean)[0]
    np.testing.assert_allclose(played.excess, points @ means - actions.lowest(means.T), atol=1e-5)
    check_realised(actions, points, played, means)
    assert len(np.unique(means.round(3) + 0.0, axis=1).T) == 2**actions.affine_dimension
    assert problem.comparator.fixed_regret(points[0], np.array([1])) == pytest.approx(regret)
    assert abs(played.excess[0].mean() - regret) < 4 * played.excess[0].std() / np.sqrt(RUNS)


def test_exp3_learns_a_wide_gap_but_not_the_tuned_one():
    def share_of_uniform_regret(adversary, gap):
        return simulate(jb.Exp3(), jb.Arms(2), adversary, 1000, 32).data.regret.mean() / (1000 * gap / 2)

    tuned = np.sqrt(1 / 4000)
    assert share_of_uniform_regret(jb.LowerBound(), tuned) > 0.6
    assert share_of_uniform_regret(jb.LowerBound(gap_scale=20), 20 * tuned) < 0.3


@pytest.mark.parametrize(
    ("actions", "adversary", "message"),
    [
        (cube(2), lambda: jb.NoisyLinear([0.5, 0.5]), "no room"),
        (cube(2), lambda: jb.NoisyLinear([0.25, 0.25], noise=0.6), "lower it to 0.5"),
        (jb.Arms(2), lambda: jb.NoisyLinear([0.1, 0.5], noise=0.2), "lower it to 0.1"),
        (cube(2), lambda: jb.NoisyLinear([1, 1, 1], noise=1, rescale=True), "2 coordinates"),
        (cube(2), lambda: jb.NoisyLinear([1, 1], rescale=True), "give `noise`"),
        (cube(4), lambda: jb.LowerBound(0.3), "at most 0.25"),
        (cube(4), lambda: jb.LowerBound(0.1, gap_scale=2), "not both"),
        (jb.Simplex(3), lambda: jb.LowerBound(), "no instance for this Simplex"),
        (jb.FiniteSet([[0, 0], [0, 1], [1, 1]]), lambda: jb.LowerBound(), "no instance"),
    ],
)
def test_mistakes_are_refused(actions, adversary, message):
    with pytest.raises(jb.InputError, match=message):
        prepare(adversary(), actions, 100)
