"""A bound policy plays as it does in `simulate`: in a user's own loop, and inside another policy."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from tests.engine.test_protocol import Resampling
from tests.helpers import cube, errors_apart, simulate
from tests.study.test_contract import ARMS, ON_ARMS, POINTS

pytestmark = pytest.mark.filterwarnings("ignore::jaxbandit.TuningWarning")

HORIZON, RUNS = 300, 256
TRIANGLE = jb.Hull([[0, 0], [2, 0], [0.5, 1]])


class Hesitant(jb.SingleRunPolicy):
    """It uses every part of the protocol: it learns only at a refresh, from a start of its own."""

    def init(self, actions, horizon):
        self.rate = 20 / horizon
        return {"learnt": np.zeros(actions.k), "recent": np.zeros(actions.k), "spread": 0.5}

    def start(self, state, key):
        return state | {"learnt": state["spread"] * jax.random.normal(key, (3,))}

    def act(self, state, key, round):
        arm = jax.random.categorical(key, -state["learnt"])
        return jb.Choice(arm, jax.nn.softmax(-state["learnt"])[arm])

    def update(self, state, arm, loss, round, *, memo):
        return state | {"recent": state["recent"].at[arm].add(self.rate * loss / memo)}

    def refresh(self, state, key, round):
        return state | {"learnt": state["learnt"] + state["recent"], "recent": 0 * state["recent"]}


CASES = [
    *((kind(), ARMS) for kind in (*ON_ARMS, Resampling, Hesitant)),
    (jb.Uniform(), POINTS),
    (jb.LinearExp3(), POINTS),
    (jb.LinearExp3(), cube(2)),
    (jb.ContinuousWeights(), jb.Ball([1, 0])),
    (jb.ContinuousWeights(check_sampler=False), TRIANGLE),
    (jb.BallFTRL(), jb.Ball([0, 0])),
    (jb.SCRiBLe(), TRIANGLE),
]


def losses_on(actions):
    return np.array([0.2, 0.5, 0.8] if actions is ARMS else [0.3, -0.3])


def simulated(policy, actions, seed=0):
    adversary = jb.LossSequence([losses_on(actions)], repeat=True)
    return simulate(policy, actions, adversary, HORIZON, RUNS, seed).data.regret.values


def one_run(learner, actions, key):
    losses = losses_on(actions)

    def one_round(state, round):
        first, second = jax.random.split(jax.random.fold_in(playing, round))
        action, memo = learner.act(state, first, round)
        if action.ndim:
            loss = action @ losses
        else:
            loss = jnp.asarray(losses if actions is ARMS else actions.vertices @ losses)[action]
        return learner.update(state, memo, loss, second, round), loss

    starting, playing = jax.random.split(key)
    total = jax.lax.scan(one_round, learner.start(starting), jnp.arange(HORIZON))[1].sum()
    return total - HORIZON * actions.lowest(losses[None])[0]


def name_of(value):
    return type(value).__name__


@pytest.mark.parametrize(("policy", "actions"), CASES, ids=name_of)
def test_a_users_own_loop_agrees_with_simulate(policy, actions):
    play = jax.jit(jax.vmap(lambda learner, key: one_run(learner, actions, key), (None, 0)))
    own = np.array(play(jb.bind(policy, actions, HORIZON), jax.random.split(jax.random.key(0), RUNS)))
    if isinstance(policy, jb.UCB):  # only ties are random
        assert own.mean() == pytest.approx(simulated(policy, actions).mean(), rel=0.01)
    else:
        assert abs(errors_apart(own, simulated(policy, actions))) < 4


@pytest.mark.parametrize("policy", [jb.Exp3(), Hesitant()], ids=name_of)
def test_it_may_be_bound_under_jit_and_legacy_keys_give_the_same_runs(policy):
    play = jax.jit(jax.vmap(lambda key: one_run(jb.bind(policy, ARMS, HORIZON), ARMS, key)))
    typed, legacy = (play(jax.random.split(make(0), 8)) for make in (jax.random.key, jax.random.PRNGKey))
    np.testing.assert_array_equal(typed, legacy)
    assert len(set(typed.tolist())) > 4


@dataclass
class Wrapper(jb.SingleRunPolicy):
    inner: jb.SingleRunPolicy
    kept: str

    def init(self, actions, horizon):
        self.problem = actions, horizon
        learner = jb.bind(self.inner, actions, horizon)
        self.learner = learner if self.kept == "on self" else None
        return learner if self.kept == "in the state" else None

    def bound(self, in_state):
        return in_state or self.learner or jb.bind(self.inner, *self.problem)

    def start(self, learner, key):
        return learner, self.bound(learner).start(key)

    def act(self, state, key, round):
        return jb.Choice(*self.bound(state[0]).act(state[1], key, round))

    def update(self, state, action, loss, round, *, memo, key):
        return state[0], self.bound(state[0]).update(state[1], memo, loss, key, round)


@pytest.mark.parametrize(
    ("policy", "actions", "kept"),
    [
        *(
            (each, ARMS, kept)
            for each in (jb.Exp3(), Hesitant())
            for kept in ("on self", "in the state", "nowhere")
        ),
        (jb.LinearExp3(), POINTS, "nowhere"),
        (jb.ContinuousWeights(), jb.Ball([1, 0]), "on self"),
        (jb.ContinuousWeights(check_sampler=False), TRIANGLE, "in the state"),
    ],
    ids=lambda value: value if isinstance(value, str) else name_of(value),
)
def test_a_wrapped_policy_plays_as_it_does_alone(policy, actions, kept):
    assert abs(errors_apart(simulated(Wrapper(policy, kept), actions, 1), simulated(policy, actions))) < 4


def test_what_is_not_a_policy_and_a_problem_is_refused():
    for arguments in (jb.Exp3, ARMS, 10), (jb.Exp3(), 3, 10), (jb.Exp3(), ARMS, 0), (jb.Exp3(), ARMS, 1.5):
        with pytest.raises(jb.InputError):
            jb.bind(*arguments)
