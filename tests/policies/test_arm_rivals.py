"""Each round of the policies on arms, against its formula in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import jaxbandit as jb
from jaxbandit import kit
from jaxbandit.engine.learner import tuning
from tests.helpers import simulate
from tests.kit.runs import for_keys
from tests.policies.rounds import sums_before, trace

K, N = 3, 150
LOSSES = np.random.default_rng(0).uniform(0, [0.5, 0.8, 1], (N, K))
T = np.arange(1, N + 1)[:, None]
ON_ARMS = [jb.AnytimeExp3, jb.AuerExp3, jb.Exp3IX, jb.Exp3S, jb.TsallisINF, jb.UCB, jb.ThompsonSampling]


def played(policy):
    shown = trace(policy, jb.Arms(K), LOSSES)
    return shown, np.eye(K)[shown["action"]]


@pytest.mark.parametrize(
    ("policy", "rate", "gamma", "beta", "baseline"),
    [
        (jb.AnytimeExp3(), np.sqrt(np.log(K) / (K * T)), 0, 0, 0),
        (jb.Exp3IX(), np.sqrt(2 * np.log(4) / (N * K)), 0, np.sqrt(np.log(4) / (2 * N * K)), 0),
        (jb.AuerExp3(0.3), 0.1, 0.3, 0, 1),
    ],
)
def test_exponential_weights(policy, rate, gamma, beta, baseline):
    shown, chosen = played(policy)
    theta = rate * sums_before(shown["estimate"])
    chances = (1 - gamma) * softmax(-theta, axis=-1) + gamma / K
    np.testing.assert_allclose(shown["probabilities"], chances, rtol=1e-4)
    np.testing.assert_allclose(shown["estimate"], chosen * (LOSSES - baseline) / (chances + beta), rtol=1e-3)
    np.testing.assert_allclose(shown["theta"], theta - theta.min(axis=-1, keepdims=True), atol=1e-4)


def test_exp3s_shares_the_total_from_before_the_update():
    shown, chosen = played(jb.Exp3S(0.3, 0.02))
    weights = np.ones((16, K))
    for t in range(N):
        total = weights.sum(axis=1, keepdims=True)
        chances = 0.7 * weights / total + 0.1
        np.testing.assert_allclose(shown["probabilities"][:, t], chances, rtol=1e-4)
        weights = weights * np.exp(0.1 * chosen[:, t] * (1 - LOSSES[t]) / chances) + np.e * 0.02 / K * total


def test_tsallis_probabilities_have_one_normaliser():
    shown, chosen = played(jb.TsallisINF())
    x = sums_before(chosen * LOSSES / shown["probabilities"]) - np.sqrt(T / shown["probabilities"])
    assert np.ptp(x, axis=-1).max() < 1e-2


def tsallis_at(sums, key):
    """Its choice in the first round, where eta is 2, had it these summed estimates."""
    policy = jb.TsallisINF()
    return policy.act(policy.init(jb.Arms(len(sums)), 1).state.add(sums), key, jnp.int32(0))


@pytest.mark.parametrize("arms", [3, 24, 181])  # the most for each number of steps
def test_tsallis_newton_steps_are_enough(arms):
    gaps = np.append(0, np.geomspace(0.02, 60 * np.sqrt(arms), 30))
    count, near, far = map(np.ravel, np.meshgrid(np.geomspace(1, arms, 6), gaps, gaps))
    theta = np.where(np.arange(arms)[:, None] <= count, near, far) * (np.arange(arms)[:, None] > 0)
    total = jax.jit(jax.vmap(lambda sums: tsallis_at(sums, jax.random.key(0)).drawn_from.urn.total))
    assert abs(np.float64(total(theta.T / 2)) - 1).max() < 1e-5


def test_tsallis_draws_rare_arms_as_often_as_it_should():
    chances = np.float32([2e-4, 0.9997, 1e-4])
    arms = for_keys(lambda key: tsallis_at(jnp.asarray(chances**-0.5), key).action, 2**21)
    assert (abs(np.bincount(arms) - 2**21 * chances) < 4 * np.sqrt(2**21 * chances * (1 - chances))).all()


def test_ucb_tries_the_arms_in_a_random_order_and_then_follows_its_index():
    shown = trace(jb.UCB(0.7), jb.Arms(K), LOSSES, runs=600)
    orders, counts = np.unique(shown["action"][:, :K], axis=0, return_counts=True)
    assert (np.sort(orders) == np.arange(K)).all()
    assert len(orders) == 6
    assert stats.chisquare(counts).pvalue > 1e-3
    chosen = np.eye(K)[shown["action"]]
    pulls, totals = sums_before(chosen)[:, K:], sums_before(chosen * LOSSES)[:, K:]
    index = totals / pulls - np.sqrt(0.7 * np.log(T[K:]) / pulls)
    assert (index.argmin(axis=-1) == shown["action"][:, K:]).all()


def test_thompson_rounds_losses_at_random_and_plays_the_least_draw():
    shown, chosen = played(jb.ThompsonSampling())
    assert (shown["alpha"] + shown["beta"] == 2 + sums_before(chosen)).all()
    assert (shown["draw"].argmin(axis=-1) == shown["action"]).all()
    ones, losses = (shown["alpha"][:, -1] - 1).sum(), shown["loss"][:, :-1]
    assert abs(ones - losses.sum()) < 4 * np.sqrt((losses * (1 - losses)).sum())


def test_ucb_counts_and_sums_past_the_reach_of_float32():
    learner, key = jb.bind(jb.UCB(), jb.Arms(1), 10**8), jax.random.key(0)
    state = learner.start(key)
    total, pending = state.losses  # a compensated sum, as its two parts
    state = state._replace(losses=[total + 3e7, pending], pulls=state.pulls + 10**8)

    @jax.jit
    def play(state, round):
        return learner.update(state, learner.act(state, key, round)[1], 0.25, key, round)

    for round in 63, 127, 191:  # each is followed by a refresh
        state = play(state, round)
    assert state.pulls.item() == 10**8 + 3
    assert sum(part.item() for part in state.losses) == 3e7 + 0.75


@pytest.mark.parametrize(
    ("policy", "arms"),
    [
        (jb.Exp3(0.3), 3),
        (jb.Exp3(0.3, exploration=0.2), 70),
        (jb.Exp3IX(0.3, exploration=0.1), 3),
        (jb.AnytimeExp3(), 3),
        (jb.AuerExp3(0.4), 3),
        (jb.Exp3S(0.4), 3),
    ],
)
def test_control_variate_is_the_centred_first_order_change_in_expected_excess(policy, arms):
    tuned, losses = policy.init(jb.Arms(arms), N), np.linspace(0.9, 0.2, arms, dtype=np.float32)
    learner, key, slopes = jb.bind(policy, jb.Arms(arms), N), jax.random.key(0), losses - np.float32(0.35)

    @jax.jit
    def play():
        state = learner.start(key)
        state = learner.update(state, learner.act(state, key, 0)[1], 0.1, key, 0)
        whole = learner.methods.structure.unflatten(learner.whole(jax.tree.leaves(state)))
        P = policy.act(whole, key, jnp.int32(2)).drawn_from
        assert P.has_control_variate
        means = kit.Means(jnp.asarray(slopes), 0.0, np.float32(0.35))
        each_arm = jax.vmap(
            lambda arm, loss: (P.control_variate(arm, loss, means, means), P.shown(arm, loss))
        )
        return each_arm(jnp.arange(arms), losses)

    (expected, variate), shown = jax.tree.map(np.float64, play())
    chances, gamma = shown["probabilities"][0], tuned.parameters.get("exploration", 0)
    weights = softmax(-shown["theta"][0])
    rate = np.sqrt(np.log(3) / 9) if isinstance(policy, jb.AnytimeExp3) else tuned.parameters["learning_rate"]
    change = shown["estimate"] @ (-rate * (1 - gamma) * weights * (slopes - weights @ slopes))
    np.testing.assert_allclose(expected, chances @ slopes, atol=1e-6)
    np.testing.assert_allclose(variate, change - chances @ change, atol=1e-6)
    assert abs(chances @ variate) < 1e-6 * abs(variate).max()


def test_auer_does_not_overflow():
    row = simulate(jb.AuerExp3(0.5), jb.Arms(2), jb.Bernoulli(rewards=[1, 0]), 10**5, 16).summary().iloc[0]
    assert row["mean"] == pytest.approx(25_000, abs=4 * row["se"])


def test_exp3s_follows_a_switch_within_its_bound():
    losses, policy = np.repeat([[0, 1], [1, 0]], 50_000, axis=0), jb.Exp3S(switches=1)
    regret = simulate(policy, jb.Arms(2), jb.LossSequence(losses), runs=16).data.regret.mean()
    assert 0 < regret + 50_000 < policy.init(jb.Arms(2), 10**5).switching_bound(1) < 7000


@pytest.mark.parametrize(
    ("policy", "bound"),
    [
        (jb.AnytimeExp3(), 2 * np.sqrt(1e5 * np.log(10))),
        (jb.AuerExp3(), 2.6217 * np.sqrt(1e5 * np.log(10))),
        (jb.Exp3IX(), np.sqrt(1e5) * (np.log(10) / np.sqrt(2 * np.log(11)) + np.sqrt(2 * np.log(11)))),
        (jb.Exp3S(), np.e * np.sqrt(1e5) * (np.sqrt(np.log(1e5)) + 1 / np.sqrt(np.log(1e5)))),
        (jb.TsallisINF(), 4 * np.sqrt(1e5)),
        (jb.UCB(), np.sqrt(8 * 9e4 * np.log(1e4)) + 9 * 1.40411),
    ],
)
def test_default_bounds(policy, bound):
    tuned = policy.init(jb.Arms(10), 10**4)
    assert tuned.bound(np.array([10**4])) == pytest.approx(bound, rel=1e-4)
    assert tuned.bound_needs_iid == isinstance(policy, jb.UCB)


@pytest.mark.parametrize("kind", ON_ARMS)
def test_every_size_has_a_valid_tuning_and_other_sets_are_refused(kind):
    for arms, horizon in (1, 1), (1, 100), (2, 1), (100, 10), (10, 2 * 10**9):
        tuned = tuning(kind(), jb.Arms(arms), horizon)
        assert 0 <= tuned.parameters.get("exploration", 0) <= 1
        assert all(np.isfinite(leaf).all() and np.size(leaf) <= arms for leaf in jax.tree.leaves(tuned.state))
        assert tuned.bound is None or (tuned.bound(np.array([1, horizon])) >= 0).all()
    with pytest.raises(jb.InputError, match=f"{kind.__name__} plays Arms, not Ball"):
        kind().init(jb.Ball([0, 0]), 10)


def test_bad_parameters_are_refused():
    with pytest.raises(jb.InputError, match="exploration must be"):
        jb.AuerExp3(0)
    with pytest.raises(jb.InputError, match="not both"):
        jb.Exp3S(0.1, switches=2)
    assert jb.UCB(0.5).init(jb.Arms(2), 10).bound is None
