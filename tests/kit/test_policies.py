"""A policy that a user makes from the kit gets all that the built-in ones do."""

import jax
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import kit
from jaxbandit.protocols import Tuned
from tests.helpers import cube, errors_apart, simulate

RATE, GAMMA = 0.03, 0.1
POINTS = np.random.default_rng(0).uniform(-1, 1, (12, 3))


class OnArms(jb.SingleRunPolicy):
    def init(self, actions, horizon):
        return kit.ArmSums.of(actions.k, RATE)

    def act(self, sums, key, round):
        P = sums.softmax(round).mix(GAMMA)
        arm = P.draw(key)
        return jb.Choice(arm, P.probability(arm), P)

    def update(self, sums, arm, loss, round, *, memo):
        return sums.add_at(arm, loss / memo)


class OnPoints(jb.SingleRunPolicy):
    def init(self, actions, horizon):
        return kit.FiniteWeights.of(actions, jb.optimal_design(actions), RATE)

    def act(self, weights, key, round):
        P = weights.softmax(round).mix(GAMMA)
        action = P.draw(key)
        return jb.Choice(action, P.solve(action), P)

    def update(self, weights, action, loss, round, *, memo):
        return weights.add(memo * loss)


class OnBody(OnPoints):
    def init(self, actions, horizon):
        return Tuned(kit.BodyWeights.of(actions, jb.optimal_design(actions), RATE), frame=actions.chart)


NOISY = jb.NoisyLinear([0.2, -0.1, 0.1])
CASES = {
    "arms": (OnArms(), jb.Exp3, jb.Arms(3), jb.Bernoulli(losses=[0.3, 0.5, 0.6])),
    "many arms": (OnArms(), jb.Exp3, jb.Arms(70), jb.Bernoulli(losses=np.linspace(0, 1, 70))),
    "points": (OnPoints(), jb.LinearExp3, jb.FiniteSet(POINTS), NOISY),
    "closed form": (OnBody(), jb.ContinuousWeights, cube(3), NOISY),
    "particles": (OnBody(), jb.ContinuousWeights, jb.Simplex(3), NOISY),
}


@pytest.mark.parametrize("name", CASES)
def test_its_trace_is_the_built_in_ones(name):
    own, kind, actions, adversary = CASES[name]
    ours, theirs = (
        jb.trace(policy, actions, adversary, 30) for policy in (own, kind(RATE, exploration=GAMMA))
    )
    assert {"estimate", "theta"} < set(theirs) <= set(ours)
    for variable in theirs:
        np.testing.assert_allclose(ours[variable], theirs[variable], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_control_variates_narrow_its_interval_and_keep_its_mean(name):
    own, _, actions, adversary = CASES[name]
    plain, controlled = (
        simulate(own, actions, adversary, 300, 512, control_variates=wanted).summary().iloc[0]
        for wanted in (False, True)
    )
    assert controlled["se"] < 0.7 * plain["se"]
    assert controlled["mean"] == pytest.approx(plain["mean"], abs=4 * plain["se"])


def test_it_plays_the_same_in_the_users_own_scan():
    means, learner = np.float32([0.3, 0.5, 0.6]), jb.bind(OnArms(), jb.Arms(3), 300)

    def one_run(key):
        def one_round(state, round):
            first, second = jax.random.split(jax.random.fold_in(key, round))
            arm, memo = learner.act(state, first, round)
            return learner.update(state, memo, kit.pick(means, arm), second, round), kit.pick(means, arm)

        return jax.lax.scan(one_round, learner.start(key), np.arange(300))[1].sum() - 300 * means.min()

    own = jax.jit(jax.vmap(one_run))(jax.random.split(jax.random.key(0), 1024))
    engine = simulate(OnArms(), jb.Arms(3), jb.LossSequence([means], repeat=True), 300, 1024).data.regret
    assert abs(errors_apart(own, engine)) < 4
