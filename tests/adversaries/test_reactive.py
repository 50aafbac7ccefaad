import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.engine.scorers import scorer_for
from tests.adversaries.harness import check_realised, play, prepare, some_actions
from tests.helpers import cube, simulate

N = 40
FIXED = np.array([0.1, 0.05, 0.2])
POINTS = np.random.default_rng(0).uniform(-1, 1, (7, 3))


def punishments(points, likeness, strength, memory):
    average, means = np.zeros(3), []
    for point in points:
        means.append(FIXED + strength * likeness @ average)
        average += (point - average) / memory
    return np.array(means)


@pytest.mark.parametrize(
    ("actions", "likeness"),
    [
        (jb.Arms(3), np.eye(3)),
        (cube(3), np.eye(3) / 3),
        (jb.Ball([0, 0, 0], 2), np.eye(3) / 4),
        (jb.Simplex(3), np.eye(3)),
        (jb.LpBall(3, 1.5), np.eye(3)),
        (jb.LpBall(3, 1), np.eye(3)),
        (jb.FiniteSet(POINTS), np.linalg.inv(jb.optimal_design(POINTS).second_moment) / 3),
        (jb.Affine(jb.LpBall(3, 1.5), np.eye(3) / 2), 4 * np.eye(3)),
    ],
)
def test_the_comparator_is_taken_afresh_in_every_round(actions, likeness):
    problem, points = (
        prepare(jb.Adaptive(FIXED, memory=3, strength=0.5), actions, N),
        some_actions(actions, N),
    )
    played = play(problem, points)
    means = punishments(points, likeness, 0.5, 3)
    losses = (points * means).sum(axis=1)
    np.testing.assert_allclose(played.loss[:, 0], losses, atol=1e-4)
    if isinstance(actions, jb.Affine):
        np.testing.assert_allclose(played.excess[:, 0], losses, atol=1e-4)
        np.testing.assert_allclose(played.unscored[:, 0] @ actions.span.dual, means.sum(axis=0), atol=1e-3)
    else:
        regret = losses.cumsum() - actions.lowest(means.cumsum(axis=0))
        np.testing.assert_allclose(played.excess[:, 0].cumsum(), regret, atol=1e-3)
        assert played.unscored is None
    assert not problem.opponent.is_oblivious
    assert problem.comparator.fixed_regret(points[0], np.array([N])) is None


def test_a_long_game_keeps_a_small_lead():
    n = 400_000
    problem = prepare(jb.Adaptive([0.3, 0.3001, 0.4], strength=0.3), jb.Arms(3), n)
    # The arms take turns, so each is punished equally and never when it is played.
    regret = n * np.mean([0.3, 0.3001, 0.4]) - n * (0.3 + 0.3 / 3)
    assert play(problem, np.arange(n) % 3).excess[:, 0].sum() == pytest.approx(regret, abs=0.5)


def test_rescaling_keeps_the_units():
    problem = prepare(jb.Adaptive(10 * FIXED - 7, memory=3, strength=5, rescale=True), jb.Arms(3), N)
    points = some_actions(jb.Arms(3), N)
    played, means = play(problem, points), 10 * punishments(points, np.eye(3), 0.5, 3)
    regret = (points * means).sum() - means.sum(axis=0).min()
    assert problem.game.scale * played.excess[:, 0].sum() == pytest.approx(regret, abs=1e-3)
    assert 0 <= played.loss.min() <= played.loss.max() <= 1


class Echo(jb.SingleRunAdversary):
    """`Adaptive` with a memory of one round, on arms or on the unit ball."""

    strength = 0.5

    def init(self, actions, horizon):
        return jnp.zeros(actions.dimension)

    def mean(self, last, round):
        return FIXED[: len(last)] + self.strength * last

    def update(self, last, action, key, round):
        return action if action.ndim else jax.nn.one_hot(action, len(last))


def test_an_adversary_of_ones_own_sees_the_users_coordinates():
    ball = jb.Ball([0, 0.1, 0])
    points = some_actions(ball, N)
    played, means = play(prepare(Echo(), ball, N), points), punishments(points, np.eye(3), 0.5, 1)
    regret = (points * means).sum(axis=1).cumsum() - ball.lowest(means.cumsum(axis=0))
    np.testing.assert_allclose(played.excess[:, 0].cumsum(), regret, atol=1e-4)


def test_it_plays_like_the_built_in_one_until_an_edit_leaves_the_model():
    echo = Echo()
    own, built_in = (
        simulate(jb.Exp3(), jb.Arms(2), adversary, 1000, 32).data.mean_regret
        for adversary in (echo, jb.Adaptive(FIXED[:2], strength=0.5))
    )
    np.testing.assert_allclose(own, built_in, atol=1e-3)
    echo.strength = 0.95
    with pytest.raises(jb.SimulationError):
        simulate(jb.Exp3(), jb.Arms(2), echo, 1000, 32)


class RandomCoins(jb.SingleRunAdversary):
    def start(self, state, key):
        return jax.random.uniform(key, (3,))

    def mean(self, means, round):
        return means

    def draw(self, means, mean, key, round):
        return jax.random.bernoulli(key, mean)


def test_instances_and_noise_come_from_keys():
    problem, arms = prepare(RandomCoins(), jb.Arms(3), N), np.arange(N) % 3
    played = play(problem, arms, runs=256)
    assert problem.opponent.is_oblivious
    assert problem.opponent.is_noisy
    assert played.mean[0].std() > 0.25
    check_realised(jb.Arms(3), np.eye(3)[arms], played, played.mean[:3])


@pytest.mark.parametrize("actions", [jb.Arms(3), jb.Box([0, 0, -3], [1, 2, 1]), jb.FiniteSet(POINTS + 1)])
def test_the_model_is_checked_for_every_action(actions):
    losses = np.random.default_rng(0).uniform(-0.5, 1.2, (64, 3))
    low, high = actions.lowest(losses), -actions.lowest(-losses)
    expected = (
        np.maximum(1 - 2 * low, 2 * high - 1) if isinstance(actions, jb.Arms) else np.maximum(-low, high)
    )
    reach = jax.jit(jax.vmap(scorer_for(actions, np.eye(3)).reach))(losses)
    np.testing.assert_allclose(reach, expected, atol=1e-5)


def changed(**members):
    return type("Changed", (Echo,), members)()


@pytest.mark.parametrize(
    ("adversary", "message"),
    [
        (lambda: changed(oblivious=True), "given no action"),
        (lambda: changed(mean=lambda self, last, round: last[0]), r"`mean`.*shape \(3,\)"),
        (lambda: changed(mean=lambda self, last, round: last if round else -last), "Python branches"),
        (lambda: changed(update=lambda self, last, action, key, round: action), "state like the first"),
        (lambda: jb.Adaptive(FIXED, strength=0.9), "strength of 0.8 at most"),
        (lambda: jb.Adaptive([0, 0, 1]), "strength of 0 at most"),
        (lambda: jb.Adaptive(memory=0.5), "memory"),
    ],
)
def test_mistakes_are_refused(adversary, message):
    with pytest.raises(jb.InputError, match=message):
        prepare(adversary(), jb.Arms(3), N)
