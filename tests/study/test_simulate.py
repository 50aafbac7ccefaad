import json
import os

import jax
import numpy as np
import pytest
import xarray as xr
from timing import Compilations

import jaxbandit as jb
from jaxbandit.engine import tiles
from jaxbandit.jobs import tiling, workers
from jaxbandit.study.experiment import Experiment
from tests.helpers import cube, simulate

ARMS, COINS = jb.Arms(3), jb.Bernoulli(losses=[0.2, 0.5, 0.6])


@pytest.mark.parametrize(("runs", "horizon"), [(1, 1), (1001, 1009), (33, 64)])
def test_gives_exactly_the_sizes_asked_for(runs, horizon):
    result = simulate(jb.Exp3(), ARMS, COINS, horizon, runs)
    assert result.data.regret.shape == (1, runs)
    assert result.data["round"][-1] == horizon
    assert np.isnan(result.summary()["se"].iloc[0]) == (runs == 1)


def test_curves_are_the_statistics_of_the_runs(monkeypatch):
    monkeypatch.setattr(tiling, "LANES", 8)
    data = simulate(jb.Exp3(), ARMS, COINS, 1009, 33).data  # two tiles, the second mostly padding
    np.testing.assert_allclose(data.mean_regret, data.regret_path.mean("path"), rtol=1e-5)
    np.testing.assert_allclose(data.std_regret, data.regret_path.std("path", ddof=1), rtol=1e-4)
    np.testing.assert_array_equal(data.regret_path.isel(round=-1), data.regret)


def test_a_shorter_horizon_is_a_prefix_of_a_longer_one():
    short, long = (simulate(jb.Exp3(0.05), ARMS, COINS, horizon, 33).data for horizon in (100, 300))
    np.testing.assert_allclose(short.regret, long.regret_path.sel(round=100), rtol=1e-6)


def test_same_bits_however_threaded_or_interrupted(monkeypatch):
    expected = simulate(jb.Exp3(), ARMS, COINS, 1009, 1001).data
    monkeypatch.setattr(tiles, "STRETCH_WORK", 1)
    for cores in (1, 5):
        monkeypatch.setattr(workers, "_usable_cores", lambda cores=cores: cores)
        xr.testing.assert_identical(simulate(jb.Exp3(), ARMS, COINS, 1009, 1001).data, expected)


def test_runs_are_distinct_and_depend_on_the_seed_and_their_number():
    few, many = (simulate(jb.Exp3(), ARMS, COINS, 1009, runs).data.regret[0] for runs in (33, 1001))
    other = simulate(jb.Exp3(), ARMS, COINS, 1009, 33, seed=1).data.regret[0]
    assert np.isclose(few, many[:33], rtol=1e-5).mean() > 0.9
    assert np.isclose(few, other, rtol=1e-5).mean() < 0.2
    assert abs(np.corrcoef(many[:400], many[528:928])[0, 1]) < 0.2


def test_other_numbers_of_the_same_shapes_do_not_compile_again():
    def study(seed):
        random, horizon = np.random.default_rng(seed), 500 + seed
        means, losses = random.uniform(size=3), jb.LossSequence(random.uniform(-0.1, 0.1, (1000, 2)))
        simulate(jb.Exp3(0.01 * 100**seed), ARMS, jb.Bernoulli(losses=means), horizon, 33, seed)
        simulate(jb.Exp3(lambda t: 0.1 / (t + 1.0 + seed)), ARMS, COINS, 500, 33, seed)
        simulate(
            jb.LinearExp3(rate_scale=1 + seed), jb.FiniteSet(random.normal(size=(9, 2))), losses, None, 32
        )
        policies = [jb.ContinuousWeights(0.01 + 0.1 * seed, sampler=kind) for kind in ("auto", "langevin")]
        simulate(policies, jb.Box([-1, -1 - seed], [1, 1 + seed]), losses, runs=32, seed=seed)

    with Compilations() as first:
        study(0)
    with Compilations() as second:
        study(1)
    assert first.count > 0
    assert second.count == 0


def test_result_says_how_it_was_made():
    data = simulate([jb.Exp3(0.1), jb.Exp3(rate_scale=2)], ARMS, COINS, 64, 33, seed=5).data
    assert list(data.policy) == ["Exp3 1", "Exp3 2"]
    np.testing.assert_allclose(data.learning_rate, [0.1, 2 * np.sqrt(2 * np.log(3) / (64 * 3))])
    spec = json.loads(data.attrs["spec"])
    assert spec["adversary"] == {"kind": "Bernoulli", "losses": [0.2, 0.5, 0.6]}
    assert (spec["seed"], spec["runs"], spec["horizon"]) == (5, 33, 64)
    assert jax.__version__ in data.attrs["versions"]


def test_fingerprint_sees_every_number_but_not_the_runs():
    losses = np.full((500, 3), 0.5)

    def fingerprint(runs):
        return Experiment(jb.Exp3(), ARMS, jb.LossSequence(losses), runs=runs).fingerprint

    before = fingerprint(1)
    assert fingerprint(2) == before
    losses[250, 1] += 1e-12
    assert fingerprint(1) != before


def test_fingerprint_sees_the_numbers_of_a_specs_schedule():
    table = {"schedule": "linear_schedule", "init_value": 0.1, "transition_steps": 9}
    policies = [jb.Exp3({**table, "end_value": end}) for end in (0.01, 0.02)]
    assert len({Experiment(policy, ARMS, COINS, 10).fingerprint for policy in policies}) == 2


def test_changes_no_global_setting_and_ignores_64_bit_mode():
    settings, environment = dict(jax.config.values), dict(os.environ)
    problem = jb.ContinuousWeights(), cube(2), jb.LossSequence([[0.2, 0.1]], repeat=True), 1000, 32
    expected = simulate(*problem).data.regret
    assert (dict(jax.config.values), dict(os.environ)) == (settings, environment)
    jax.config.update("jax_enable_x64", True)
    try:
        np.testing.assert_array_equal(simulate(*problem).data.regret, expected)
    finally:
        jax.config.update("jax_enable_x64", False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((jb.Exp3(), ARMS, COINS), "give a horizon"),
        ((jb.Exp3(), ARMS, COINS, 0), "horizon must be greater"),
        ((jb.Exp3(), ARMS, COINS, 10**10), "limit is 2,000,000,000"),
        ((jb.Exp3(), ARMS, COINS, 10, 10**12), "8,000.0 GB"),
        ((jb.Exp3(), ARMS, COINS, 10, 1, -1), "seed must be"),
        (([], ARMS, COINS, 10), "at least one policy"),
        ((jb.Exp3, ARMS, COINS, 10), "is not a policy"),
        ((jb.Exp3(), np.eye(3), COINS, 10), "must be an action set"),
        (({"mine": jb.Exp3()}, cube(1), jb.LossSequence([[0.5]])), "'mine': Exp3 plays Arms, not Box"),
        ((jb.ContinuousWeights(), ARMS, COINS, 10), "plays a convex body"),
    ],
)
def test_mistakes_are_refused_before_any_work(arguments, message):
    with Compilations() as compilations, pytest.raises(jb.InputError, match=message):
        simulate(*arguments)
    assert compilations.count == 0
