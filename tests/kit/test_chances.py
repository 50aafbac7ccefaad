"""Chances of 1e-12 cannot be sampled, so these tests count the random words that lead to each outcome."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import kit
from jaxbandit.kit import arms, finite_weights, urn
from jaxbandit.kit.chances import choose, toss
from tests.adversaries.harness import prepare
from tests.helpers import simulate

# The second word matters most where it is small, so its cells grow geometrically.
EDGES = np.unique(np.r_[0, np.geomspace(1, 2**32, 80_000).round()])
SECOND = np.uint32((EDGES[:-1] + EDGES[1:] - 1) // 2)


def first_where(holds, size, end):
    """For `size` conditions at once, the least number below `end` from which each holds."""
    low, high = np.zeros(size, object), np.full(size, end, object)
    while (low < high).any():
        middle = np.minimum((low + high) // 2, end - 1)
        found, is_open = np.asarray(holds(middle)), low < high
        low, high = np.where(is_open & ~found, middle + 1, low), np.where(is_open & found, middle, high)
    return low


@jax.jit
def last_word_before(position, weights, total):
    """For each second word: the last first word that chooses an earlier index, and whether any does."""

    def is_earlier(first):
        return jax.vmap(choose, (1, None, None))(jnp.stack([first, SECOND]), weights, total) < position

    def refine(step, low):
        trial = low | (np.uint32(2**31) >> step.astype(jnp.uint32))
        return jnp.where(is_earlier(trial), trial, low)

    return jax.lax.fori_loop(0, 32, refine, 0 * SECOND), is_earlier(0 * SECOND)


def chances_of_choice(weights, total, positions):
    """Those of the indices between these positions."""
    starts = [sum(map(np.int64, last_word_before(position, weights, total))) for position in positions]
    return np.diff(starts, axis=0) @ np.diff(EDGES) / 2.0**64


@pytest.mark.parametrize(
    "weights",
    [
        [1, 1.02 * 2**-24],
        [0.98 * 2**-24, 1],
        [0, 3e-7, 0.4, 1e-12, 0, 2e-6, 1e-3, 0.6, 1e-9, 0],
        np.r_[1e-12, 1, np.geomspace(1e-12, 1e-5, 15)] * 1e-13,
    ],
)
def test_each_index_is_chosen_with_its_chance_however_rare(weights):
    weights = np.array(weights)
    chances = chances_of_choice(weights, weights.sum(), range(len(weights) + 1))
    np.testing.assert_allclose(chances, weights / weights.sum(), rtol=1e-3)


def chance_of_path(distribution, index, depth, monkeypatch):
    """Steer each choice down the tree toward the index, and multiply the chances of those choices."""
    digits = [index // urn.FAMILY**level for level in reversed(range(depth))]
    digits[1:] = [digit % urn.FAMILY for digit in digits[1:]]
    chances, used = [], set()

    def steered(words, weights, total):
        digit = digits[len(chances)]
        chances.append(chances_of_choice(weights, total, [digit, digit + 1]).item())
        used.update(words.tolist())
        return jnp.int32(digit)

    monkeypatch.setattr(urn, "choose", steered)
    assert distribution.draw(jax.random.key(0)) == index
    assert len(used) == 2 * depth  # each choice has words of its own
    return np.prod(chances)


@pytest.mark.parametrize(("size", "depth"), [(10, 1), (500, 2), (30_000, 4)])
@pytest.mark.parametrize("exploration", [None, 3e-8])
def test_a_rare_arm_has_the_chance_that_its_estimate_divides_by(size, depth, exploration, monkeypatch):
    # One rare arm lies beside the leader, and one in a family of rare arms.
    weights, tossed = np.full(size, 1e-12), []
    weights[[0, 2]] = 0.7, 0.3
    P = jax.jit(lambda sums: kit.ArmSums.of(size, 1).add(sums).softmax(0).mix(exploration))(-np.log(weights))
    monkeypatch.setattr(arms, "coin", lambda key, chance: tossed.append(float(chance)) or False)
    for arm in 1, size - 1:
        chance = chance_of_path(P, arm, depth, monkeypatch)
        if tossed:  # coins are tested below
            chance = (1 - tossed[-1]) * chance + tossed[-1] / size
        assert chance == pytest.approx(1e-12 + (exploration or 0) / size, rel=1e-3, abs=0)
        assert chance * float(P.importance_weight(jnp.int32(arm))) == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(("size", "depth"), [(200, 2), (2000, 3)])
@pytest.mark.parametrize("exploration", [0, 1e-11])
def test_a_rare_point_of_a_finite_set_has_its_chance(size, depth, exploration, monkeypatch):
    # The design is the first point alone, which the weights make the rarest.
    actions, costs, tossed = jb.FiniteSet(np.linspace(-1, 0.9, size)[:, None]), np.linspace(23, 0, size), []
    weights = kit.FiniteWeights.of(actions, jb.optimal_design(actions), 1)
    P = jax.jit(lambda weights, bonus: weights.softmax(0, bonus).mix(exploration))(weights, -costs)
    monkeypatch.setattr(finite_weights, "coin", lambda key, chance: tossed.append(float(chance)) or False)
    chance = chance_of_path(P, 0, depth, monkeypatch) + sum(tossed)
    assert chance == pytest.approx(np.exp(-23) / np.exp(-costs).sum() + exploration, rel=1e-3, abs=0)


def test_a_coin_has_its_chance_near_both_ends():
    rare = np.r_[0, np.geomspace(1e-12, 0.5, 40)]
    chances, complements = np.r_[rare, 1 - rare], np.r_[1 - rare, rare]

    def fails(number):
        words = jnp.asarray(np.uint32([number >> 32, number & (2**32 - 1)]))
        return ~toss(words, np.float32(chances), np.float32(complements))

    heads = first_where(fails, len(chances), 2**64)
    np.testing.assert_allclose(np.float64(heads / 2**64), chances, rtol=1e-3)
    np.testing.assert_allclose(np.float64((2**64 - heads) / 2**64), complements, rtol=1e-3)


MEANS = np.array([1e-12, 0.5, 1 - 1e-9])


@pytest.mark.parametrize(
    ("adversary", "means"),
    [
        (jb.Bernoulli(losses=MEANS), MEANS),
        (jb.Bernoulli(rewards=MEANS), 1 - MEANS),
        (jb.Switching([MEANS, [1, 0, 1], [1, 0, 1]], bernoulli=True), MEANS),
        (jb.Drifting(rewards=[MEANS, [1, 0, 1]], bernoulli=True), 1 - MEANS),
        (jb.StochasticallyConstrained(1e-9), [1 - 1e-9, 1, 1]),
        (jb.LossFunction(rewards=lambda _: jnp.array([1e-12, 0.5, 1]), bernoulli=True), [1 - 1e-12, 0.5, 0]),
        (jb.Adaptive(MEANS, strength=0, bernoulli=True), MEANS),
    ],
)
def test_adversaries_keep_the_digits_of_rare_losses_and_rare_rewards(adversary, means):
    state, round = jax.tree.map(jnp.asarray, prepare(adversary, jb.Arms(3), 100).game.state), jnp.int32(0)
    coins = adversary.draw(state, adversary.mean(state, round), None, round)
    np.testing.assert_allclose([coins.chances, coins.complements], [means, np.subtract(1, means)], rtol=1e-3)


def test_a_reward_below_float32s_steps_comes_as_often_as_it_should():
    chance, horizon, runs = 2.0**-25, 2**18, 2048
    result = simulate(
        jb.Uniform(), jb.Arms(2), jb.Bernoulli(rewards=[chance, 0]), horizon, runs, record="realised_regret"
    )
    # Each reward on the arm that was not played adds 1.
    assert 1 <= result.data.realised_regret.sum() <= 8 + 4 * np.sqrt(8)
