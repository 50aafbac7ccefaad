"""Running to a precision, control variates, and what is recorded on request."""

import numpy as np
import pytest
from reference_values import REFERENCES
from scipy.stats import binom

import jaxbandit as jb
from jaxbandit.study.experiment import Experiment
from tests.helpers import cube, simulate

ARMS, COINS = jb.Arms(2), jb.Bernoulli(losses=[0.45, 0.5])
POINTS = jb.FiniteSet([[1, 0, 5], [0, 1, 5], [1, 1, 5], [1, 0, 5]])
SLOPE = jb.LossSequence([[0.5, -0.3, 0.05]], repeat=True)


def test_each_policy_stops_on_a_prefix_once_it_is_precise_enough():
    policies = {"timid": jb.Exp3(0.001), "bold": jb.Exp3(0.2)}
    result = simulate(policies, ARMS, COINS, 200, jb.Precision(0.04, max_runs=50_000))
    summary, whole = result.summary(), simulate(policies, ARMS, COINS, 200, 50_000).data
    assert (summary["se"] <= 0.04).all()
    assert summary.loc["bold", "se"] > 0.03
    assert summary.loc["timid", "runs"] < summary.loc["bold", "runs"] < 50_000
    for name, runs in summary["runs"].items():
        np.testing.assert_array_equal(result.data.regret.loc[name][:runs], whole.regret.loc[name][:runs])


def test_the_cap_holds_and_says_what_the_target_would_take():
    with pytest.warns(jb.TuningWarning, match="stopped at max_runs .* runs would reach 0.001"):
        result = simulate(jb.Exp3(0.2), ARMS, COINS, 200, jb.Precision(0.001, max_runs=50_000))
    assert result.summary()["runs"].item() == 50_000


@pytest.mark.parametrize(
    ("name", "least_gain"),
    [
        ("Exp3, two arms, eta = 0.005", 10),
        ("linear Exp3, quadratic model", 10),
        ("cube, wave, closed form", 5),
    ],
)
def test_control_variates_cut_the_variance_and_keep_the_mean(name, least_gain):
    reference = next(reference for reference in REFERENCES if reference.name == name)
    result = simulate(*reference[1:5], 1024, control_variates=True)
    assert abs(reference.errors_away(result)) < 4
    assert result.data.regret.var() > least_gain * result.data.controlled_regret.var()


@pytest.mark.parametrize(
    "problem",
    [
        (jb.LinearExp3(estimator=lambda estimate: 0.5 * estimate), POINTS, SLOPE),
        (jb.ContinuousWeights(), jb.Simplex(3), SLOPE),
    ],
)
def test_controls_have_mean_zero_on_shifted_sets_with_particles_or_a_biased_estimator(problem):
    experiment = Experiment(*problem, 1024, 256, control_variates=True)
    data = experiment.run(progress=False).data
    final, adjusted = data.regret.values[0], data.controlled_regret.values[0]
    assert adjusted.var() < final.var() / 2
    assert abs((final - adjusted).mean()) < 4 * (final - adjusted).std() / 16


def test_realised_regret_compares_with_the_luckiest_of_independent_arms():
    fair, horizon = jb.Bernoulli(losses=[0.5, 0.5]), 100
    data = simulate(jb.Exp3(), ARMS, fair, horizon, 4096, record="realised_regret").data
    survival = binom.sf(np.arange(horizon), horizon, 0.5)
    expected = horizon / 2 - (survival**2).sum()
    assert (data.regret == 0).all()
    assert abs(data.realised_regret.mean() - expected) < 4 * data.realised_regret.std() / 64


@pytest.mark.parametrize("problem", [(jb.Exp3(), ARMS, COINS), (jb.LinearExp3(), POINTS, SLOPE)])
def test_action_shares_account_for_the_regret_at_every_round(problem):
    data = simulate(*problem, 1000, 33, record=["action_shares", "realised_regret"]).data.isel(policy=0)
    losses = problem[1].vertices @ problem[2].losses.ravel()
    np.testing.assert_allclose(data.action_share.sum("action"), 1)
    excess = data.action_share.values @ (losses - losses.min())
    np.testing.assert_allclose(excess * data["round"], data.mean_regret, rtol=1e-4)
    np.testing.assert_allclose(data.regret, simulate(*problem, 1000, 33).data.regret[0], rtol=1e-4)


def test_switching_regret_adds_what_a_switch_would_have_saved():
    losses = jb.LossSequence(np.repeat([[0, 0.3], [1, 0]], 100, axis=0))
    data = simulate(jb.Exp3(), ARMS, losses, runs=33, switches=1).data
    np.testing.assert_allclose(data.switching_regret - data.regret, 30)


def test_uniform_play_is_exact_where_it_can_be_and_simulated_elsewhere():
    losses = jb.LossSequence([[0.25, 0.25]], repeat=True)
    exact = simulate(jb.ContinuousWeights(), cube(2), losses, 1000, 32).data
    np.testing.assert_allclose(exact.uniform_regret, 0.5 * exact["round"])
    assert exact.uniform_regret_se == 0
    disc = jb.ConvexBody(lambda a: (a**2).sum() <= 1, lambda y: -y / np.linalg.norm(y), d=2)
    simulated = simulate(jb.Uniform(), disc, losses, 1000, 32).data
    assert abs(simulated.uniform_regret[-1] - 250 * np.sqrt(2)) < 4 * simulated.uniform_regret_se


def test_action_shares_are_refused_on_a_body():
    with pytest.raises(jb.InputError, match="finitely many actions"):
        simulate(jb.LinearExp3(), cube(3), SLOPE, 1000, record="action_shares")


@pytest.mark.parametrize(
    ("adversary", "shown"),
    [(COINS, [True, True]), (jb.Switching([[0, 1], [1, 0]]), [True, False]), (jb.Adaptive(), [False, False])],
)
def test_a_bound_is_shown_only_against_adversaries_that_it_covers(adversary, shown):
    summary = simulate([jb.Exp3(), jb.UCB()], ARMS, adversary, 200, 33).summary()
    assert summary["bound"].notna().tolist() == shown
    assert not (summary["mean"] > summary["bound"]).any()
