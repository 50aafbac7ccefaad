import jax.numpy as jnp
import numpy as np
import pytest
from sampler_accuracy import Case, compare
from scipy import stats

import jaxbandit as jb
from jaxbandit.kit import particles
from tests.helpers import simulate

RANDOM = np.random.default_rng(0)
NORMALS = np.vstack([RANDOM.normal(size=(12, 3)), np.eye(3), -np.eye(3)])
L1_BALL = jb.ConvexBody(
    membership=lambda action: jnp.abs(action).sum() <= 1,
    minimiser=lambda loss: -np.sign(loss) * np.eye(3)[np.abs(loss).argmax()],
    d=3,
)


@pytest.mark.parametrize(
    "body",
    [jb.Polytope(NORMALS, np.ones(18)), jb.Hull(RANDOM.uniform(-1, 1, (9, 3))), jb.LpBall(3, 4), L1_BALL],
    ids=["polytope", "hull", "lp ball", "own body"],
)
def test_draws_agree_with_rejection_sampling_in_every_coordinate(body):
    random, theta = np.random.default_rng(1), np.array([2.0, -1.0, 0.0])
    proposals = random.uniform(-1, 1, (400_000, 3))
    proposals = proposals[random.random(len(proposals)) < np.exp(-proposals @ theta - 3)]
    exact, draws = proposals[body.contains(proposals)], jb.sample(body, theta, chains=2000, draws=2)[:, -1]
    assert body.contains(draws).all()
    assert min(stats.ks_2samp(draws[:, axis], exact[:, axis]).pvalue for axis in range(3)) > 1e-4


def test_a_flat_body_is_sampled_on_its_hull_even_by_one_chain():
    draws = jb.sample(jb.Simplex(4), np.zeros(4), chains=1, draws=6000)[0, ::6]
    np.testing.assert_allclose(draws.sum(axis=1), 1, atol=1e-12)
    assert draws.min() >= 0
    assert min(stats.kstest(column, stats.beta(1, 3).cdf).pvalue for column in draws.T) > 1e-4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((jb.Simplex(3), [1, 2]), "2 coordinates, but the body has 3"),
        ((jb.Arms(2), [1, 2]), "must be a convex body"),
        ((jb.Simplex(2), [1e12, 0]), "the limit is"),
        ((jb.Simplex(2), [0, 0], 10**6, 10**6), "16,000.0 GB"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(jb.InputError, match=message):
        jb.sample(*arguments)


@pytest.mark.parametrize(
    "case",
    [Case("stretched cube", 3, 2000, 1, "reverses", 1536), Case("ball", 2, 2000, 3, "reverses", 512)],
    ids=str,
)
def test_default_particles_give_the_closed_forms_regret(case):
    comparison = compare(case)
    assert abs(comparison.bias) < comparison.allowed
    assert comparison.error < comparison.allowed / 2


BAD = Case("cube", 3, 2000, 1, "reverses", 256)


def test_diagnostics_measure_the_bias_of_a_sampler_made_bad_on_purpose():
    comparison = compare(BAD, refresh_interval=128, check_sampler=False)
    assert comparison.bias > 10 * comparison.allowed
    assert comparison.diagnosed == pytest.approx(comparison.bias, rel=0.5)


def test_a_bad_sampler_of_the_users_choice_gives_no_result():
    with pytest.raises(jb.SimulationError, match="did not keep up"):
        compare(BAD, refresh_interval=256)


def test_a_bad_default_is_played_again_finer(monkeypatch):
    monkeypatch.setattr(particles, "LONGEST_INTERVAL", 256)
    for limit in ("MAX_DRIFT", "DRIFT_PER_DIMENSION", "MAX_NOISE"):
        monkeypatch.setattr(particles, limit, 100)
    comparison = compare(BAD)
    assert comparison.interval < 64
    assert abs(comparison.bias) < comparison.allowed + 4 * comparison.error


def test_regret_on_a_polytope_stays_a_steady_share_of_the_bound():
    losses = jb.LossSequence([[0.0, 0.5, 1.0]], repeat=True)
    short, long = (
        simulate(jb.ContinuousWeights(), jb.Simplex(3), losses, n, 32).summary() for n in (1000, 16_000)
    )
    assert (long["mean"] / long["bound"]).item() == pytest.approx(
        (short["mean"] / short["bound"]).item(), rel=0.25
    )
    assert long["mean"].item() / 16_000 < short["mean"].item() / 1000 / 2.5


def test_too_few_particles_for_the_check_give_a_warning():
    with pytest.warns(jb.TuningWarning, match="fewer than 32 particles"):
        jb.ContinuousWeights(particles=8).init(jb.Simplex(3), 10_000)
