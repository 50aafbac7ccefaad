"""What a policy's and an adversary's methods are given, and what they may keep."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb
from tests.helpers import errors_apart, simulate

ARMS, SECOND_LOSES = jb.Arms(2), jb.LossSequence([[0.0, 1.0]], repeat=True)


def regrets(*problem, **options):
    return simulate(*problem, **options).data.regret.values[0]


class Stateless(jb.SingleRunPolicy):
    def init(self, actions, horizon):
        return ()

    def act(self, state, key, round):
        return 0

    def update(self, state, arm, loss, round):
        return state


def test_start_draws_once_for_each_run():
    class Loyal(Stateless):
        def start(self, state, key):
            return jax.random.bernoulli(key, 0.25).astype(jnp.int32)

        def act(self, arm, key, round):
            return arm

    regret = regrets(Loyal(), ARMS, SECOND_LOSES, 100, 4096)
    assert set(regret) == {0, 100}
    assert stats.binomtest(np.count_nonzero(regret), 4096, 0.25).pvalue > 1e-4


def test_update_gets_this_rounds_memo_and_a_key_unrelated_to_acts():
    class Remembers(Stateless):
        def init(self, actions, horizon):
            return {"wrong": 0.0, "products": 0.0}

        def act(self, state, key, round):
            noise = jax.random.normal(key)
            return jb.Choice(jnp.int32(noise > 0), {"noise": noise, "round": round})

        def update(self, state, arm, loss, round, *, memo, key):
            is_wrong = (memo["round"] != round) | ((memo["noise"] > 0) != arm)
            product = memo["noise"] * jax.random.normal(key)
            return {"wrong": state["wrong"] + is_wrong, "products": state["products"] + product}

        def diagnostics(self, state):
            return state | {"squares": state["products"] ** 2}

    data = simulate(Remembers(), ARMS, SECOND_LOSES, 100, 1024).data
    assert data.wrong == 0
    # Each run's sum of 100 independent products has mean 0 and variance 100.
    assert abs(data.products) < 4 * np.sqrt(100 / 1024)
    assert data.squares.item() == pytest.approx(100, rel=4 * np.sqrt(2 / 1024))


class Resampling(jb.SingleRunPolicy):
    """Follow the perturbed leader, with geometric resampling (Neu and Bartók, 2013)."""

    def init(self, actions, horizon):
        return jnp.zeros(actions.k), np.sqrt(np.log(actions.k) / actions.k / horizon)

    def act(self, state, key, round):
        totals, rate = state
        return jnp.argmin(rate * totals - jax.random.exponential(key, totals.shape))

    def update(self, state, arm, loss, round, *, key):
        totals, rate = state
        hits = jnp.argmin(rate * totals[None] - jax.random.exponential(key, (8, len(totals))), axis=1) == arm
        return totals.at[arm].add(loss * jnp.where(hits.any(), jnp.argmax(hits) + 1, 8)), rate


def test_random_numbers_in_update_give_honest_error_bars():
    problem = Resampling(), ARMS, jb.Bernoulli(losses=[0.45, 0.5]), 500, 256
    runs = np.array([regrets(*problem, seed=seed) for seed in range(12)])
    means, error = runs.mean(axis=1), runs.std(ddof=1) / np.sqrt(256)
    assert 1e-4 < stats.chi2.sf((((means - means.mean()) / error) ** 2).sum(), 11) < 1 - 1e-4

    random, totals, regret = np.random.default_rng(0), np.zeros((1024, 2)), np.zeros(1024)
    for _ in range(500):
        scores = np.sqrt(np.log(2) / 1000) * totals - random.exponential(size=(9, 1024, 2))
        arm, *again = scores.argmin(axis=-1)
        hits = np.array(again) == arm
        loss = random.uniform(size=1024) < 0.45 + 0.05 * arm
        totals[np.arange(1024), arm] += loss * np.where(hits.any(axis=0), hits.argmax(axis=0) + 1, 8)
        regret += 0.05 * arm
    assert abs(errors_apart(runs, regret)) < 4


@dataclass
class KeepsKeys(jb.SingleRunAdversary):
    """The first arm loses when an event of chance 1 / e happens."""

    event: object
    first_key: object = None

    def init(self, actions, horizon):
        return () if self.first_key is None else self.first_key(0)

    def start(self, shared, key):
        return shared, key

    def mean(self, state, round):
        key = state[1] if self.first_key is None else jax.random.fold_in(state[0], jax.random.bits(state[1]))
        return jnp.array([self.event(key), 0.0])

    def update(self, state, arm, key, round):
        return state[0], key


def no_arrival(key):
    return jax.random.poisson(key, 1.0) == 0


def long_wait(key):
    return jax.random.exponential(key) > 1


@pytest.mark.parametrize(
    "adversary",
    [
        KeepsKeys(long_wait),
        KeepsKeys(no_arrival),
        KeepsKeys(long_wait, jax.random.key),
        KeepsKeys(no_arrival, jax.random.PRNGKey),
    ],
)
def test_an_adversary_may_keep_keys_and_use_any_sampler(adversary):
    regret = regrets(Stateless(), ARMS, adversary, 50, 512)
    exact = stats.binom(50, 1 / np.e)
    assert abs(regret.mean() - exact.mean()) < 4 * exact.std() / np.sqrt(512)
    assert regret.var() == pytest.approx(exact.var(), rel=4 * np.sqrt(2 / 512))


def test_a_policy_may_draw_from_a_poisson_distribution():
    class Arrivals(Stateless):
        def act(self, state, key, round):
            return jnp.int32(no_arrival(key))

    regret = regrets(Arrivals(), ARMS, SECOND_LOSES, 50, 512)
    assert stats.binomtest(int(regret.sum()), 50 * 512, 1 / np.e).pvalue > 1e-4


def test_code_that_differs_only_in_a_name_does_not_share_a_program():
    for name in "first", "second":

        class Reports(Stateless):
            def diagnostics(self, state, name=name):
                return {name: 1.0}

        assert simulate(Reports(), ARMS, SECOND_LOSES, 10, 4).data[name] == 1


def test_a_subclass_that_is_defined_again_plays_as_its_new_parent():
    problem = jb.Arms(3), jb.Bernoulli(losses=[0.2, 0.5, 0.6]), 200, 16
    for parent in jb.Exp3, jb.Exp3IX, jb.AnytimeExp3:
        mine = type("Mine", (parent,), {})
        np.testing.assert_array_equal(regrets(mine(), *problem), regrets(parent(), *problem))
