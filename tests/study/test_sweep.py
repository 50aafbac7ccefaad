import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from timing import Compilations

import jaxbandit as jb
from jaxbandit.study.experiment import Experiment
from tests.helpers import cube, simulate

ARMS, COINS = jb.Arms(3), jb.Bernoulli(losses=[0.2, 0.5, 0.6])


def mostly_equal(first, second):
    """Rounding depends on the tile, so a rare run may take another arm."""
    return np.isclose(first, second, rtol=1e-4, atol=1e-4).mean() > 0.9


def test_each_point_is_the_experiment_with_those_values():
    rates, means = [0.01, 0.1, 0.3], {"easy": [0.2, 0.5, 0.6], "hard": [0.5, 0.5, 0.45]}
    data = simulate(jb.Exp3(), ARMS, COINS, 200, 33, sweep={"learning_rate": rates, "losses": means}).data
    assert data.regret.dims == ("policy", "learning_rate", "losses", "run")
    assert data.losses.values.tolist() == ["easy", "hard"]
    for rate in rates:
        for name, losses in means.items():
            alone = simulate(jb.Exp3(rate), ARMS, jb.Bernoulli(losses=losses), 200, 33).data
            point = data.sel(learning_rate=rate, losses=name)
            assert mostly_equal(point.regret, alone.regret)
            np.testing.assert_allclose(point.bound, alone.bound)
            np.testing.assert_allclose(point.uniform_regret[-1], 200 * (np.mean(losses) - min(losses)))
    np.testing.assert_allclose(data.default_learning_rate, np.sqrt(2 * np.log(3) / 600))


def test_points_of_one_shape_share_a_tile_and_a_compilation():
    experiment = Experiment(jb.Exp3(), ARMS, COINS, 200, 33, sweep={"rate_scale": [0.5, 1, 2, 3, 4, 5]})
    assert experiment.group(experiment.grid.distinct_cells, "cpu").tiling.cells == 3
    assert experiment.group(experiment.grid.distinct_cells, "gpu").tiling.cells == 6
    experiment.run(progress=False)
    with Compilations() as compilations:
        simulate(jb.Exp3(), ARMS, COINS, 300, 33, sweep={"learning_rate": {"geomspace": [0.01, 0.1, 6]}})
    assert compilations.count == 0


def test_a_policy_without_the_parameter_is_played_once():
    experiment = Experiment([jb.Exp3(), jb.Uniform()], ARMS, COINS, 200, 33, sweep={"rate_scale": [1, 2]})
    assert len(experiment.grid.distinct_cells) == 3
    regret = experiment.run(progress=False).data.regret.sel(policy="Uniform")
    np.testing.assert_array_equal(*regret)


def test_each_horizon_has_its_own_tuning_and_ends_its_own_curve():
    data = simulate(jb.Exp3(), ARMS, COINS, runs=33, sweep={"horizon": [77, 1009]}).data.isel(policy=0)
    np.testing.assert_allclose(data.learning_rate, np.sqrt(2 * np.log(3) / (3 * data.horizon)))
    for horizon in (77, 1009):
        point = data.sel(horizon=horizon)
        np.testing.assert_array_equal(
            point.regret, simulate(jb.Exp3(), ARMS, COINS, horizon, 33).data.regret[0]
        )
        assert point.mean_regret.dropna("round")["round"][-1] == horizon
        assert point.mean_regret.sel(round=horizon) == pytest.approx(point.regret.mean().item())


def test_a_swept_action_set_moves_the_frame_and_the_comparator():
    losses = jb.LossSequence([[0.2, 0.1]], repeat=True)
    sweep = {"actions.upper": [[1, 1], [0.5, 2], [0, 0], [1, 3]], "lower": [[-1, -1]]}
    data = simulate(jb.ContinuousWeights(), cube(2), losses, 1000, 32, sweep=sweep).data
    alone = simulate(jb.ContinuousWeights(), jb.Box([-1, -1], [0.5, 2]), losses, 1000, 32).data
    np.testing.assert_allclose(data.regret.sel(upper="[0.5, 2]")[:, 0], alone.regret, rtol=0.01)


def random_arms(k, random):
    return jb.Arms(k), jb.Bernoulli(losses=random.uniform(size=k))


def test_instances_are_reproducible_and_play_with_their_own_random_numbers():
    study = {"horizon": 200, "runs": 33, "sweep": {"k": [3]}, "instances": 4}
    first, again = (simulate(jb.Exp3(), problem=random_arms, **study) for _ in range(2))
    assert first.data.identical(again.data)
    assert len(np.unique(first.data.uniform_regret[..., -1])) == 4
    means = first.data.regret.mean("run")
    assert first.summary()["se"].item() == pytest.approx(means.std(ddof=1).item() / 2)
    twins = simulate(jb.Exp3(), problem=lambda k, random: (ARMS, COINS), **study).data.regret[0, 0]
    assert not np.isclose(twins[0], twins[1]).mean() > 0.5


def test_a_users_policy_is_swept_and_compiled_once_if_the_parameter_is_in_its_state():
    @dataclasses.dataclass
    class Always(jb.SingleRunPolicy):
        arm: int = 0

        def init(self, actions, horizon):
            return jnp.int32(self.arm)

        def act(self, arm, key, round):
            return arm

        def update(self, arm, action, loss, round):
            return arm

    experiment = Experiment(Always(), ARMS, COINS, 10, 4, sweep={"arm": [0, 1, 2]})
    assert len({cell.learner.methods for cell in experiment.grid.distinct_cells}) == 1
    np.testing.assert_allclose(experiment.run(False).summary()["mean"], [0, 3, 4], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sweep": {"learnin_rate": [1]}}, "did you mean 'learning_rate'"),
        ({"sweep": {"learning_rate": 0.1}}, "expected a list"),
        ({"sweep": {"learning_rate": []}}, "no values"),
        ({"sweep": {"learning_rate": [0.1, 0.1]}}, "comes twice"),
        ({"sweep": {"learning_rate": [0.1, -1]}}, "'Exp3' at learning_rate = -1: .*greater than 0"),
        ({"sweep": {"learning_rate": {"geomspace": [0, 1, 3]}}}, "geomspace takes"),
        ({"sweep": {"k": [3, 4]}}, "at k = 4: .*3 means"),
        ({"sweep": {"horizon": [10, 0]}}, "at horizon = 0"),
        ({"sweep": {"horizon": range(1, 200)}}, "limit is 128"),
        ({"sweep": {"rate_scale": range(1, 200), "exploration": np.linspace(0, 1, 200)}}, "limit is 16,384"),
        ({"instances": 3}, "needs a function `problem`"),
        ({"problem": random_arms}, "give either"),
        ({"record": ["shares"]}, "record must be"),
    ],
)
def test_mistakes_are_refused_with_their_place(options, message):
    with pytest.raises(jb.InputError, match=message):
        simulate(jb.Exp3(), ARMS, COINS, 10, **options)


@pytest.mark.parametrize(
    ("problem", "message"),
    [(random_arms, "missing .*'k'; sweep it"), (lambda: (COINS, ARMS), "in that order")],
)
def test_a_wrong_problem_function_is_explained(problem, message):
    with pytest.raises(jb.InputError, match=message):
        simulate(jb.Exp3(), horizon=10, problem=problem)


def test_a_sweep_warns_once_of_its_tuning_and_names_the_first_point():
    losses, sweep = jb.LossSequence([[0.2, 0.1]] * 100), {"learning_rate": [0.01, 0.3, 0.4, 0.5]}
    with pytest.warns(jb.TuningWarning, match="at learning_rate = 0.3: .* 2 more points") as caught:
        Experiment(jb.LinearExp3(), jb.CubeVertices(2), losses, sweep=sweep)
    assert len(caught) == 1
