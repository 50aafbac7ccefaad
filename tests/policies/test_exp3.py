import numpy as np
import optax
import pytest

import jaxbandit as jb
from tests.helpers import errors_apart, simulate

COINS = jb.Bernoulli(losses=[0.2, 0.5, 0.6])


def textbook_exp3(means, rates, exploration, runs):
    """The algorithm as printed, in float64."""
    random, arms = np.random.default_rng(0), len(means)
    totals, regret, each = np.zeros((runs, arms)), np.zeros(runs), np.arange(runs)
    for rate in rates:
        weights = np.exp(-rate * (totals - totals.min(axis=1, keepdims=True)))
        chances = (1 - exploration) * weights / weights.sum(axis=1, keepdims=True) + exploration / arms
        arm = (chances.cumsum(axis=1)[:, :-1] < random.random((runs, 1))).sum(axis=1)
        totals[each, arm] += (random.random(runs) < means[arm]) / chances[each, arm]
        regret += means[arm] - means.min()
    return regret


@pytest.mark.parametrize(
    ("arms", "rate", "exploration"),
    [(3, 100.0, 0), (3, 1.0, 0), (3, 0.3, 0.4), (20, 0.05, 0), (150, 0.1, 0), (3, "schedule", 0)],
)
def test_agrees_with_the_textbook_algorithm(arms, rate, exploration):
    means, rates = np.linspace(0.1, 0.9, arms), np.linspace(0.5, 0.01, 300)
    if rate == "schedule":
        rate = optax.linear_schedule(0.5, 0.01, 299)
    else:
        rates = np.full(300, rate)
    policy = jb.Exp3(rate, exploration=exploration)
    ours = simulate(policy, jb.Arms(arms), jb.Bernoulli(losses=means), 300, 4096).data.regret
    assert abs(errors_apart(ours, textbook_exp3(means, rates, exploration, 1500))) < 4


def test_default_tuning_and_bound_are_the_theorems():
    data = simulate(jb.Exp3(), jb.Arms(3), COINS, 1009, 33).data
    assert data.learning_rate.item() == pytest.approx(np.sqrt(2 * np.log(3) / (1009 * 3)))
    assert data.bound[0, -1] == pytest.approx(np.sqrt(2 * 1009 * 3 * np.log(3)))
    assert data.bound[0, 0] > data.bound[0, -1] / 2  # a line, not the square-root curve


def test_a_schedule_has_a_bound_only_if_it_never_rises():
    anytime = jb.Exp3(lambda count: (np.log(3) / (3 * (count + 1))) ** 0.5).init(jb.Arms(3), 10**4)
    assert anytime.bound(np.array([10**4])) == pytest.approx(2 * np.sqrt(10**4 * 3 * np.log(3)), rel=0.01)
    rising = {"schedule": "linear_schedule", "init_value": 0.1, "end_value": 0.2, "transition_steps": 9}
    assert jb.Exp3(rising).init(jb.Arms(3), 10).bound is None


def test_regret_grows_as_the_square_root_of_the_horizon():
    def regret(horizon):
        hardest = jb.Bernoulli(losses=[0.5, 0.5 + 3 / np.sqrt(horizon)])
        return simulate(jb.Exp3(), jb.Arms(2), hardest, horizon, 8192).data.regret.mean().item()

    assert regret(16_000) / regret(1000) == pytest.approx(4, rel=0.04)


def test_full_exploration_is_uniform_play():
    row = simulate(jb.Exp3(exploration=1), jb.Arms(3), COINS, 300, 4096).summary().iloc[0]
    assert row["mean"] == pytest.approx(300 * 0.7 / 3, abs=4 * row["se"])


def test_one_arm_has_no_regret():
    data = simulate(jb.Exp3(), jb.Arms(1), jb.Bernoulli(losses=[0.3]), 100, 2).data
    assert not data.regret.any()
    assert not data.bound.any()


def test_ten_million_rounds_lose_nothing_to_float32():
    # With a small rate the log-odds fall at the rate of the gap, so regret is near log(2) / eta.
    adversary = jb.LossSequence([[0.5, 0.52]], repeat=True)
    row = simulate(jb.Exp3(2e-5), jb.Arms(2), adversary, 10**7, 16).summary().iloc[0]
    assert row["mean"] == pytest.approx(np.log(2 / (1 + np.exp(-4))) / 2e-5, rel=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learning_rate": -1}, "learning_rate must be greater than 0"),
        ({"learning_rate": 0.1, "rate_scale": 2}, "not both"),
        ({"exploration": 1.5}, "exploration must be"),
        ({"learning_rate": lambda count: count**-0.5}, "in round 1 it is inf.*counts from 0"),
        ({"learning_rate": lambda count: float(count)}, "written with jax.numpy"),
        ({"learning_rate": {"schedule": "linear_shedule"}}, "did you mean 'linear_schedule'"),
        ({"learning_rate": {"schedule": "linear_schedule"}}, "init_value"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(jb.InputError, match=message):
        jb.Exp3(**options).init(jb.Arms(3), 10)
