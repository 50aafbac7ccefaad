"""Every policy and adversary passes the contract, and the contract catches what it says it does."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from tests.helpers import cube

ARMS, BALL, POINTS = jb.Arms(3), jb.Ball([0, 0]), jb.FiniteSet([[1, 0], [0, 1], [-1, -0.5]])
ON_ARMS = [
    jb.Exp3,
    jb.AnytimeExp3,
    jb.AuerExp3,
    jb.Exp3IX,
    jb.Exp3S,
    jb.TsallisINF,
    jb.UCB,
    jb.ThompsonSampling,
]
POLICIES = [
    *((kind(), ARMS) for kind in ON_ARMS),
    (jb.Uniform(), POINTS),
    (jb.LinearExp3(), POINTS),
    (jb.ContinuousWeights(), jb.Ball([3, 0])),
    (jb.BallFTRL(), BALL),
    (jb.SCRiBLe(), jb.Simplex(3)),
]
ROWS = [[0.1, 0.3], [0.4, 0.0]]
ADVERSARIES = [
    (jb.LossSequence(ROWS, repeat=True), POINTS),
    (jb.Bernoulli(losses=[0.2, 0.5, 0.6]), ARMS),
    (jb.Switching(ROWS), cube(2)),
    (jb.Drifting(ROWS, bernoulli=True), jb.Arms(2)),
    (jb.LossFunction(lambda t: jnp.sin(t / jnp.array([7.0, 11.0])) / 2), POINTS),
    (jb.NoisyLinear([0.1, 0.3]), cube(2)),
    (jb.LowerBound(), cube(2)),
    (jb.StochasticallyConstrained(0.1), ARMS),
    (jb.Adaptive(), POINTS),
]


def name_of(value):
    return type(value).__name__


def test_the_lists_are_complete():
    exported = [kind for name in dir(jb) if inspect.isclass(kind := getattr(jb, name))]
    ours = {
        kind
        for kind in exported
        if issubclass(kind, jb.SingleRunPolicy | jb.SingleRunAdversary) and not inspect.isabstract(kind)
    }
    assert ours == {type(checked) for checked, _ in POLICIES + ADVERSARIES}


@pytest.mark.parametrize(("policy", "actions"), POLICIES, ids=name_of)
def test_policy(policy, actions):
    assert jb.check_policy(policy, actions) is None


@pytest.mark.parametrize(("adversary", "actions"), ADVERSARIES, ids=name_of)
def test_adversary(adversary, actions):
    assert jb.check_adversary(adversary, actions) is None


def playing(act):
    class Stateless(jb.SingleRunPolicy):
        def init(self, actions, horizon):
            return 0.0

        def act(self, state, key, round):
            return act(key)

        def update(self, state, action, loss, round):
            return state

    return Stateless()


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda key: jax.random.randint(key, (), 0, 4), "returned 3, but"),
        (lambda key: jnp.argmax(jax.random.gamma(key, 1.0, (3,))), "depends on data"),
        (lambda key: jnp.argmax(jnp.linalg.cholesky(jnp.eye(9) + jax.random.uniform(key))[0, :3]), "solver"),
        (
            lambda key: jnp.argmax(
                jnp.dot(jnp.eye(3, 99), jax.random.normal(key, (99,)), precision="default")
            ),
            "full",
        ),
    ],
)
def test_a_broken_policy_is_caught(act, message):
    with pytest.raises(jb.ContractError, match=message):
        jb.check_policy(playing(act), ARMS)


def test_noise_that_is_not_centred_is_caught():
    class Loaded(jb.SingleRunAdversary):
        def mean(self, state, round):
            return np.full(3, 0.5)

        def draw(self, state, mean, key, round):
            return jax.random.bernoulli(key, 0.6, (3,))

    with pytest.raises(jb.ContractError, match="not centred"):
        jb.check_adversary(Loaded(), ARMS)
