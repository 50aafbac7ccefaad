"""Chances of 1e-12 cannot be sampled, so these tests count the random words that lead to each outcome."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.numerics.chances import choose, to_turn, toss
from jaxbandit.numerics.rows import Tile
from tests.helpers import PLATFORMS, round_of, simulate


def first_where(holds, size, end):
    """For `size` conditions at once, the least number below `end` from which each holds."""
    low, high = np.zeros(size, object), np.full(size, end, object)
    while (low < high).any():
        middle = np.minimum((low + high) // 2, end - 1)
        found, is_open = np.asarray(holds(middle)), low < high
        low, high = np.where(is_open & ~found, middle + 1, low), np.where(is_open & found, middle, high)
    return low


def chances_of_choice(weights, platform):
    # The second word matters most where it is small, so its cells grow geometrically.
    edges = np.unique(np.r_[0, np.geomspace(1, 2**32, 80_000).round()])
    second, tile = np.uint32((edges[:-1] + edges[1:] - 1) // 2), Tile(len(edges) - 1, platform)

    @jax.jit
    def index(first):
        rows = tile.zeros(len(weights)) + tile.shared(jnp.float32(weights))
        return choose(rows, rows.sum(), (first, second))

    def start_of(position):
        low = np.zeros(len(second), np.int64)  # how many first words give an earlier index
        for bit in range(32, -1, -1):
            trial = low + 2**bit
            low = np.where((trial <= 2**32) & (index(np.uint32(trial - 1)) < position), trial, low)
        return low

    starts = np.array([start_of(position) for position in range(len(weights) + 1)])
    return np.diff(starts, axis=0) @ np.diff(edges) / 2.0**64


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize(
    "weights",
    [
        [1, 1.02 * 2**-24],
        [0.98 * 2**-24, 1],
        [0, 3e-7, 0.4, 1e-12, 0, 2e-6, 1e-3, 0.6, 1e-9, 0],
        np.r_[1e-12, 1, np.geomspace(1e-12, 1e-5, 15)] * 1e-13,
    ],
)
def test_each_index_is_chosen_with_its_chance_however_rare(weights, platform):
    weights = np.array(weights)
    np.testing.assert_allclose(chances_of_choice(weights, platform), weights / weights.sum(), rtol=1e-3)


def test_a_coin_has_its_chance_near_both_ends():
    rare = np.r_[0, np.geomspace(1e-12, 0.5, 40)]
    chances, complements = np.r_[rare, 1 - rare], np.r_[1 - rare, rare]

    def fails(number):
        turn = to_turn((np.uint32(number >> 32), np.uint32(number & (2**32 - 1))))
        return ~toss(turn, np.float32(chances), np.float32(complements))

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
    opponent, now = adversary.prepare(jb.Arms(3), 100).opponent(None), round_of(1)
    chances = opponent.inner.chances(opponent.init(now.tile, now), now)
    np.testing.assert_allclose(
        [each.array[:, 0] for each in chances], [means, np.subtract(1, means)], rtol=1e-3
    )


def test_a_reward_below_float32s_steps_comes_as_often_as_it_should():
    chance, horizon, runs = 2.0**-25, 2**18, 2048
    result = simulate(
        jb.Uniform(), jb.Arms(2), jb.Bernoulli(rewards=[chance, 0]), horizon, runs, record="realised_regret"
    )
    # Each reward on the arm that was not played adds 1.
    assert 1 <= result.data.realised_regret.sum() <= 8 + 4 * np.sqrt(8)
