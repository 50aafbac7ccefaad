"""Awkward sets and tunings, crossed with the features of a study."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.results.control import controlled
from jaxbandit.study.experiment import Experiment
from jaxbandit.study.spec import read_spec
from tests.helpers import simulate

pytestmark = pytest.mark.filterwarnings("ignore::jaxbandit.TuningWarning")
POINTS = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [1, 1], [0.5, 0.3]])
COLLINEAR = np.array([[1, 1], [1, 1 + 1e-6]])
ARMS, COINS = jb.Arms(2), jb.Bernoulli(losses=[0.4, 0.5])


def recorded(points, losses, noise):
    problem = jb.FiniteSet(points), jb.NoisyLinear(losses, noise=noise)
    return simulate(jb.Uniform(), *problem, horizon=400, runs=32, record=["realised_regret", "action_shares"])


def test_realised_regret_is_exact_on_nearly_collinear_actions():
    data = recorded(POINTS @ COLLINEAR, np.linalg.solve(COLLINEAR, [0.3, -0.2]), noise=0).data
    np.testing.assert_allclose(data.realised_regret, data.regret, atol=1e-3)


def test_action_shares_tell_points_apart_far_from_the_origin():
    near, far = (recorded(POINTS + np.array([shift, 0]), [0, 0.4], 0.1).action_shares() for shift in (0, 1e8))
    np.testing.assert_allclose(near.to_numpy()[0], np.array([1, 1, 1, 2, 0, 1]) / 6, atol=0.02)
    np.testing.assert_array_equal(far, near)


def test_control_variates_keep_the_mean_where_regret_is_scored_at_the_horizon():
    ball = jb.Affine(jb.LpBall(2, 2), np.eye(2))
    policy = jb.LinearExp3(support=[[1, 0], [0, 1], [-1, 0], [0, -1]])
    data = simulate(policy, ball, jb.Adaptive([0.5, 0]), horizon=100, runs=128, control_variates=True).data
    assert np.isnan(data.mean_regret[0, 0])
    assert abs((data.controlled_regret - data.regret).mean()) < 4 * data.regret.std() / np.sqrt(128)


def test_controls_whose_zero_mean_rests_on_rare_draws_are_left_out():
    random = np.random.default_rng(0)
    expected = random.normal(size=1000)
    outlier = (expected + random.normal(size=1000))[:, None]
    outlier[0] = 1e9
    # Its mean would be zero, were it -1000 once in a thousand and one runs.
    uncentred = 1 + 0.1 * expected[:, None]
    for controls in outlier, uncentred:
        np.testing.assert_array_equal(controlled(expected, controls), expected)


def test_a_function_whose_losses_cancel_in_float32_is_refused():
    losses = np.linalg.solve(COLLINEAR, [0.3, -0.2]).astype(np.float32)
    with pytest.raises(jb.InputError, match="32-bit arithmetic cannot follow"):
        jb.LossFunction(lambda round: jnp.asarray(losses)).init(jb.FiniteSet(POINTS @ COLLINEAR), 100)


def test_a_trace_shows_the_losses_given_where_the_set_is_flat():
    steps = jb.trace(jb.Uniform(), jb.FiniteSet([[1, 2]]), jb.LossSequence([[0.1, 0.2], [0.3, -0.1]]))
    np.testing.assert_allclose(steps.mean_losses, [[0.1, 0.2], [0.3, -0.1]])


def test_a_hull_that_cannot_be_sampled_can_still_be_played():
    hull, adversary = (
        jb.Hull(np.random.default_rng(0).normal(size=(200, 9))),
        jb.LossSequence(np.zeros((5, 9))),
    )
    assert np.isnan(Experiment(jb.LinearExp3(), hull, adversary).grid.uniform[()]).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: jb.LinearExp3(support={"resolutio": 0.1}),
            "support: unknown key 'resolutio'; did you mean 'resolution'",
        ),
        (lambda: jb.LinearExp3(design={"weights": [1]}), "design: points is required"),
        (lambda: Experiment(jb.Exp3(), ARMS, COINS, 5, {"se": 1, "max_run": 5}), "did you mean 'max_runs'"),
        (lambda: Experiment(jb.Exp3(), np.eye(2), COINS, 5), r"such as Arms\(k\) or FiniteSet"),
    ],
)
def test_a_mistake_inside_an_argument_is_named(make, message):
    with pytest.raises(jb.InputError, match=message):
        make()


def test_a_spec_can_sweep_bodies(tmp_path):
    (tmp_path / "spec.toml").write_text("""
        horizon = 5
        actions = {kind = "Affine", matrix = [[2]], body = {kind = "Simplex", d = 1}}
        adversary = {kind = "LowerBound"}
        policies = [{kind = "Uniform"}]
        sweep.body = {short = {kind = "Box", lower = [0], upper = [1]}, long = {kind = "Ball", center = [0]}}
    """)
    problems = read_spec(tmp_path / "spec.toml").grid.problems.values()
    assert [problem.actions.lowest([[1]]).item() for problem in problems] == [0, -2]


def test_a_set_takes_lists_and_refuses_other_shapes():
    box = jb.Box([0, 0], [1, 2])
    assert box.lowest([[1, -1]]).tolist() == [-2]
    with pytest.raises(jb.InputError, match=r"shape \(q, 2\), not \(3, 4, 2\)"):
        box.contains(np.zeros((3, 4, 2)))


def test_a_stack_of_point_sets_may_be_a_nested_list():
    with pytest.raises(jb.InputError, match="entry 2, 1, 2 is NaN"):
        jb.optimal_design([[[1, 0], [0, 1]], [[1, np.nan], [0, 1]]])
    np.testing.assert_allclose(
        jb.optimal_design([[[1, 0], [0, 1]], [[2, 0], [1, 1]]]).weights, 0.5, atol=1e-4
    )


class Biased(jb.SingleRunPolicy):
    def __init__(self, odds):
        self.odds, self.chance = odds, odds / (1 + odds)

    def init(self, actions, horizon):
        return self.chance

    def act(self, chance, key, round):
        return jnp.int32(chance > 0.6)

    def update(self, chance, arm, loss, round):
        return chance


class Forgetful(Biased):
    def __init__(self, odds):
        super().__init__(2 * odds)


def test_a_sweep_runs_the_constructor_of_a_users_class_again():
    result = simulate(Biased(1), ARMS, COINS, horizon=100, runs=1, sweep={"odds": [1, 3]})
    np.testing.assert_allclose(result.summary()["mean"], [0, 10], atol=1e-4)
    with pytest.raises(jb.InputError, match="cannot be rebuilt"):
        Experiment(Forgetful(1), ARMS, COINS, 100, sweep={"odds": [1, 3]})


class Problems:
    def __call__(self, k, horizon=5, **unused):
        return jb.Arms(k), jb.LossSequence(np.zeros((horizon, k)))


@pytest.mark.parametrize(
    ("sweep", "labels"),
    [
        ({"k": {"geomspace": [2, 64, 6]}}, [2, 4, 8, 16, 32, 64]),
        ({"horizon": {"geomspace": [1e2, 1e3, 3]}, "k": [2]}, [100, 316, 1000]),
        ({"horizon": {"short": 10, "long": 100}, "k": [2]}, [10, 100]),
        ({"horizon": [1e1, 1e2], "k": np.array([2])}, [10, 100]),
    ],
)
def test_spaced_counts_are_integers(sweep, labels):
    found = Experiment(jb.Exp3(), problem=Problems(), sweep=sweep).axes[0].labels
    assert found == labels
    assert {type(label) for label in found} == {int}


def test_values_without_a_short_text_are_numbered():
    tables = np.random.default_rng(0).uniform(size=(2, 100, 2))
    experiment = Experiment(jb.Exp3(), ARMS, jb.LossSequence(tables[0]), sweep={"losses": tables})
    assert experiment.axes[0].labels == ["value 1", "value 2"]


class Lopsided(jb.SingleRunAdversary):
    def mean(self, state, round):
        return jnp.array([0.5, 0.5])

    def draw(self, state, mean, key, round):
        return mean + jnp.array([0.2, -0.2])


def test_the_contract_sees_biases_that_cancel_between_arms():
    with pytest.raises(jb.ContractError, match="not centred"):
        jb.check_adversary(Lopsided(), ARMS, accelerators=False)
