from dataclasses import dataclass

import jax
import jax.numpy as jnp
import pytest

import jaxbandit as jb
from tests.helpers import cube, errors_apart, simulate

COINS = jb.Bernoulli(losses=[0.2, 0.5, 0.6])


@dataclass
class OneExp3(jb.SingleRunPolicy):
    rate: float

    def init(self, actions, horizon):
        return jnp.zeros(actions.k)

    def act(self, totals, key, round):
        return jax.random.categorical(key, -self.rate * totals)

    def update(self, totals, arm, loss, round):
        return totals.at[arm].add(loss / jax.nn.softmax(-self.rate * totals)[arm])


@dataclass
class Scripted(jb.SingleRunPolicy):
    action: object
    next_state: object = 0.0

    def init(self, actions, horizon):
        return 0.0

    def act(self, state, key, round):
        return jnp.asarray(self.action)

    def update(self, state, action, loss, round):
        return jnp.asarray(self.next_state)


def test_a_textbook_exp3_agrees_with_the_built_in_one():
    textbook, built_in = simulate([OneExp3(0.05), jb.Exp3(0.05)], jb.Arms(3), COINS, 300, 4096).data.regret
    assert abs(errors_apart(textbook, built_in)) < 4
    assert textbook.std() == pytest.approx(built_in.std().item(), rel=0.1)


def test_a_changed_policy_is_not_served_from_the_old_compilation():
    policy, losses = Scripted([1.0, 0.0]), jb.LossSequence([[0.5, 0.25]], repeat=True)
    assert simulate(policy, cube(2), losses, 100, 2).data.regret.mean() == 125
    policy.action = [-1.0, 0.0]
    assert simulate(policy, cube(2), losses, 100, 2).data.regret.mean() == 25


@pytest.mark.parametrize(
    ("policy", "message"), [(Scripted(0.5), "one integer"), (Scripted(0, [1.0]), "state like")]
)
def test_wrong_shapes_are_refused(policy, message):
    with pytest.raises(jb.InputError, match=message):
        simulate(policy, jb.Arms(3), COINS, 10)
