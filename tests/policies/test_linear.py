import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxbandit as jb
from tests.helpers import cube, errors_apart, simulate
from tests.kit.runs import for_keys

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.uniform(-1, 1, (12, 3))
LOSSES = RANDOM.uniform(-0.1, 0.3, (1000, 3))


@pytest.mark.parametrize(
    ("policy", "actions"),
    [
        (jb.LinearExp3(), jb.FiniteSet(POINTS)),
        (jb.LinearExp3(design="uniform"), jb.FiniteSet(POINTS[:, :2] @ POINTS[:2])),
        (jb.ContinuousWeights(), cube(3)),
        (jb.ContinuousWeights(), jb.Box([0.1, -0.3, 0.5], [0.6, 1, 0.5])),
        (jb.ContinuousWeights(), jb.Ball([0, 0, 0])),
        (jb.ContinuousWeights(), jb.Ball([0.5, 0, 0], 0.5)),
        (jb.ContinuousWeights(particles=8), jb.Simplex(3)),
    ],
    ids=["finite", "plane", "cube", "flat box", "ball", "shifted ball", "particles"],
)
def test_invariants_of_the_estimate(policy, actions):
    runs, loss, tuned = 20_000, np.array([0.3, -0.2, 0.4]), policy.init(actions, 1000)
    rate = tuned.parameters["learning_rate"]
    sums = np.linspace(2, -1, actions.rank, dtype=np.float32) / np.float32(rate)

    def one_round(key, state):
        first, second = jax.random.split(key)
        state = state._replace(weights=state.weights.started(first).add(sums))
        choice = policy.act(state, second, jnp.int32(1))
        shown = policy.inspect(state, choice.action, jnp.float32(1), jnp.int32(1), memo=choice.memo)
        return choice.action, shown["estimate"]  # Q_t^-1 A_t, in the user's coordinates

    drawn, solved = for_keys(one_round, runs, tuned.state)
    played = tuned.frame.to_actions(drawn) if tuned.frame else actions.vertices[drawn]
    solved = np.float64(solved)
    assert actions.contains(played).all()
    probes = played[:5].T
    estimates = (solved * (played @ loss)[:, None]) @ probes
    assert (np.abs(estimates.mean(axis=0) - loss @ probes) < 4 * estimates.std(axis=0) / np.sqrt(runs)).all()
    leverages = (played * solved).sum(axis=1)
    assert leverages.mean() == pytest.approx(actions.rank, abs=4 * leverages.std() / np.sqrt(runs))
    assert rate * -actions.lowest(np.vstack([solved, -solved])).min() <= 1 + 1e-4


def textbook_linear_exp3(points, losses, rates, explorations, design, runs):
    """The algorithm as printed, in float64 and the user's coordinates."""
    random, sums, total = np.random.default_rng(0), np.zeros((runs, points.shape[1])), np.zeros(runs)
    for loss, rate, exploration in zip(losses, rates, explorations, strict=True):
        weights = np.exp(-rate * sums @ points.T)
        chances = (1 - exploration) * weights / weights.sum(axis=1, keepdims=True) + exploration * design
        action = points[(chances.cumsum(axis=1)[:, :-1] < random.random((runs, 1))).sum(axis=1)]
        moments = np.tensordot(chances, points[:, :, None] * points[:, None], 1)
        sums += np.linalg.solve(moments, action[..., None])[..., 0] * (action @ loss)[:, None]
        total += action @ loss
    return total - (points @ losses.sum(axis=0)).min()


def test_a_schedule_agrees_with_the_textbook_algorithm():
    actions, rates = jb.FiniteSet(POINTS), np.linspace(0.1, 0.005, 1000)
    design = jb.optimal_design(actions)
    weights = np.bincount(design.indices, design.weights, len(POINTS))
    policy = jb.LinearExp3(optax.linear_schedule(0.1, 0.005, 999))
    data = simulate(policy, actions, jb.LossSequence(LOSSES), runs=1024).data
    assert (
        abs(errors_apart(data.regret, textbook_linear_exp3(POINTS, LOSSES, rates, 3 * rates, weights, 400)))
        < 4
    )
    assert (data.mean_regret < data.bound).all()


@pytest.mark.parametrize(
    "matrix",
    [np.diag([1e-6, 1, 1e6]), [[1, 1, 0], [1, 1 + 1e-6, 0], [0, 0, 1]], np.eye(3, 5) + 0.3],
    ids=["scaled", "nearly collinear", "embedded"],
)
def test_regret_is_unchanged_by_a_linear_map(matrix):
    plain = simulate(jb.LinearExp3(), jb.FiniteSet(POINTS), jb.LossSequence(LOSSES), runs=32).data
    losses = jb.LossSequence(LOSSES @ np.linalg.pinv(matrix).T)
    mapped = simulate(jb.LinearExp3(), jb.FiniteSet(POINTS @ matrix), losses, runs=32).data
    assert mapped.g.item() == pytest.approx(3, rel=1e-4)
    assert np.isclose(mapped.regret, plain.regret, rtol=1e-3).mean() > 0.7


def test_default_tunings_and_bounds_are_the_theorems():
    n, rounds = 10_000, np.array([10_000])
    finite, body = jb.LinearExp3().init(cube(4), n), jb.ContinuousWeights().init(cube(4), n)
    assert finite.bound(rounds) == pytest.approx(2 * np.sqrt(3 * 4 * n * np.log(16)), rel=1e-5)
    assert body.bound(rounds) == pytest.approx(2 * 4 * np.sqrt(3 * n * (1 + np.log(2 * n / 4))))
    assert body.parameters["exploration"] == pytest.approx(4 * body.parameters["learning_rate"])


def test_short_horizons_lower_the_default_rate_and_say_so():
    with pytest.warns(jb.TuningWarning, match="explore in 100%"):
        parameters = jb.ContinuousWeights().init(cube(4), 10).parameters
    assert (parameters["learning_rate"], parameters["exploration"]) == pytest.approx((1 / 4, 1))


def test_no_bound_is_shown_where_none_is_proven():
    assert jb.LinearExp3(exploration=0.001).init(cube(3), 1000).bound is None
    assert jb.LinearExp3(support=np.eye(3)).init(cube(3), 1000).bound is None


def test_a_support_is_scored_against_the_whole_body():
    losses = jb.LossSequence([[0.5, 0.25]], repeat=True)
    assert simulate(jb.LinearExp3(support=[[0, 0]]), cube(2), losses, 100, 2).data.regret.mean() == 75


def test_the_users_design_sets_g():
    given = {"points": [[1, 0], [0, 1]], "weights": [0.25, 0.75]}
    for design, g in [(given, 4 + 4 / 3), (np.eye(2), 4), (jb.optimal_design(cube(2)), 2)]:
        assert jb.ContinuousWeights(design=design).init(cube(2), 10**4).parameters["g"] == pytest.approx(g)


def test_no_exploration_stays_finite_and_counts_singular_runs():
    policies = [jb.LinearExp3(100, exploration=0), jb.LinearExp3(0.05, exploration=0), jb.LinearExp3()]
    with pytest.warns(jb.TuningWarning, match="singular in float32"):
        data = simulate(policies, jb.FiniteSet(POINTS), jb.LossSequence(LOSSES), runs=32).data
    assert np.isfinite(data.regret).all()
    assert data.singular_share[0] > 0.9
    assert data.singular_share[2] == 0
    assert data.regret[1].mean() < data.regret[2].mean()


def test_on_arms_it_meets_bernoulli_losses():
    data = simulate(jb.LinearExp3(), jb.Arms(3), jb.Bernoulli(losses=[0.2, 0.5, 0.6]), 3000, 32).data
    assert 0 < data.regret.mean() < data.bound[0, -1] < 3000 * 0.7 / 3


@pytest.mark.parametrize("point", [[0.0, 0.0], [0.5, 1.0]])
def test_a_single_point_has_no_regret(point):
    policies, losses = [jb.LinearExp3(), jb.ContinuousWeights()], jb.LossSequence([[0.1, 0.2]], repeat=True)
    assert not simulate(policies, jb.Box(point, point), losses, 100, 2).data.regret.any()


@pytest.mark.parametrize("policy", [jb.LinearExp3, jb.ContinuousWeights])
def test_regret_is_exact_on_a_set_far_from_the_origin(policy):
    box, losses = (
        jb.Box([1e8, 1e8], [1e8 + 1, 1e8 + 1]),
        jb.LossSequence([[1, 0.5]], repeat=True, rescale=True),
    )
    row = simulate(policy(exploration=1, design="uniform"), box, losses, 1000, 32).summary().iloc[0]
    assert row["mean"] == pytest.approx(750, abs=4 * row["se"])
    assert 0 < row["se"] < 5


def test_a_cover_can_be_asked_for_by_its_resolution():
    disc, losses = jb.Ball([0, 0]), jb.LossSequence(LOSSES[:, :2])
    policies = [jb.LinearExp3(support={"resolution": 0.5}), jb.LinearExp3(support=jb.cover(disc, 0.5))]
    np.testing.assert_array_equal(*simulate(policies, disc, losses, runs=32).data.regret)


def test_a_misspelt_design_gets_a_suggestion():
    with pytest.raises(jb.InputError, match="did you mean 'uniform'"):
        jb.LinearExp3(design="unifrom")
