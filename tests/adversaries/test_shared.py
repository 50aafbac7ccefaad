"""Adversaries whose means all runs share, against tables written out in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.tracing.functions import Traced
from tests.adversaries.harness import play, prepare, some_actions
from tests.helpers import cube, simulate

ROWS = np.array([[0.1, 0.4], [0.45, 0.2], [0.3, 0.35]])
N = 25
T = np.arange(N)


def interpolated(times, rows):
    return np.column_stack([np.interp(T, times, column) for column in rows.T])


def wave(round):
    return jnp.array([0.25, 0.25 + 0.2 * jnp.sin(round / 3)])


WAVE = np.column_stack([np.full(N, 0.25), 0.25 + 0.2 * np.sin(T / 3)])
CASES = {
    "equal shares": (lambda **o: jb.Switching(ROWS, **o), np.repeat(ROWS, [8, 9, 8], axis=0)),
    "shares": (lambda **o: jb.Switching(ROWS, shares=[1, 0, 4], **o), np.repeat(ROWS, [5, 0, 20], axis=0)),
    "lengths": (
        lambda **o: jb.Switching(ROWS, lengths=[3, 12, 99], **o),
        np.repeat(ROWS, [3, 12, 10], axis=0),
    ),
    "repeat": (
        lambda **o: jb.Switching(ROWS, lengths=[1, 2, 0], repeat=True, **o),
        ROWS[np.minimum(T % 3, 1)],
    ),
    "period": (lambda **o: jb.Switching(ROWS, period=4, **o), ROWS[T // 4 % 3]),
    "drift": (lambda **o: jb.Drifting(ROWS, **o), interpolated([0, 12, 24], ROWS)),
    "cycle": (lambda **o: jb.Drifting(ROWS, period=6, **o), interpolated(6 * T[:5], ROWS[[0, 1, 2, 0, 1]])),
    "function": (lambda **o: jb.LossFunction(wave, **o), WAVE),
}


@pytest.mark.parametrize("actions", [jb.Arms(2), jb.Ball([0.3, 0], 1)])
@pytest.mark.parametrize("name", CASES)
def test_losses_and_regret_equal_the_tables(name, actions):
    make, table = CASES[name]
    problem, points = prepare(make(), actions, N), some_actions(actions, N)
    played = play(problem, points)
    losses, lowest = (points * table).sum(axis=1), actions.lowest(table.cumsum(axis=0))
    np.testing.assert_allclose(played.loss[:, 0], losses, atol=1e-6)
    regret = played.excess[:, 0].cumsum() + problem.comparator.hindsight_regret(T + 1)
    np.testing.assert_allclose(regret, losses.cumsum() - lowest, atol=1e-5)
    fixed = table.cumsum(axis=0) @ [0.5, 0.5] - lowest
    np.testing.assert_allclose(problem.comparator.fixed_regret(np.full(2, 0.5), T + 1), fixed, atol=1e-6)
    listed = prepare(jb.LossSequence(table), actions, N)
    assert problem.comparator.switching_advantage(2) == pytest.approx(
        listed.comparator.switching_advantage(2), abs=1e-6
    )
    assert problem.opponent.is_oblivious
    assert not problem.game.iid
    assert not problem.opponent.is_noisy


@pytest.mark.parametrize("actions", [jb.Arms(2), cube(2)])
def test_rescaled_rewards_keep_their_units(actions):
    pairs = [
        (jb.Switching(rewards=50 * ROWS - 9, period=4, rescale=True), CASES["period"][1]),
        (jb.Drifting(rewards=50 * ROWS - 9, rescale=True), CASES["drift"][1]),
        (jb.LossFunction(rewards=lambda round: 50 * wave(round) - 9, rescale=True), WAVE),
    ]
    for adversary, table in pairs:
        problem, points = prepare(adversary, actions, N), some_actions(actions, N)
        played = play(problem, points)
        losses = 9 - 50 * table
        regret = (points * losses).sum() - actions.lowest(losses.sum(axis=0)[None])[0]
        assert problem.game.scale * played.excess[:, 0].sum() == pytest.approx(regret, rel=1e-5)
        assert np.abs(played.loss).max() <= 1 + 1e-6


def test_late_rounds_are_told_apart():
    n, rounds = 10**9, 10**9 - N + T
    switching = prepare(jb.Switching(ROWS, lengths=[n - 10, 1, 9]), jb.Arms(2), n)
    expected = np.repeat(ROWS[:, 0], [15, 1, 9])
    np.testing.assert_allclose(play(switching, 0 * T, rounds).loss[:, 0], expected, atol=1e-7)
    drifting = prepare(jb.Drifting(ROWS, period=6), jb.Arms(2), n)
    expected = CASES["cycle"][1][rounds % 18, 0]
    np.testing.assert_allclose(play(drifting, 0 * T, rounds).loss[:, 0], expected, atol=1e-7)
    crossing = prepare(jb.Drifting(np.eye(2)), jb.Arms(2), n)
    assert crossing.comparator.switching_advantage(0) == 0
    assert crossing.comparator.fixed_regret(np.eye(2)[0], np.array([n // 2])) == pytest.approx(n / 4)


def test_many_phases_are_found_by_bisection():
    rows = np.random.default_rng(0).uniform(size=(1000, 2))
    problem = prepare(jb.Switching(rows, period=7), jb.Arms(2), 10**4)
    np.testing.assert_allclose(
        play(problem, 0 * T, 333 * T).loss[:, 0], rows[333 * T // 7 % 1000, 0], atol=1e-7
    )


def test_the_constrained_means_alternate_and_keep_their_gap():
    problem = prepare(jb.StochasticallyConstrained(0.25, best=1), jb.Arms(3), N)
    played, high = play(problem, T % 3), np.repeat([1, 0, 1, 0, 1, 0, 1], [1, 1, 2, 4, 6, 10, 1])
    np.testing.assert_allclose(played.mean[:, 0], 0.75 * high + 0.25 * (T % 3 != 1), atol=1e-7)
    assert set(played.loss.flat) == {0, 1}
    np.testing.assert_allclose(problem.comparator.fixed_regret(np.full(3, 1 / 3), T + 1), (T + 1) / 6)
    assert problem.comparator.switching_advantage(3) == pytest.approx(0)
    assert not problem.game.iid


def test_a_function_is_summed_over_many_blocks():
    n, rounds = 300_001, np.array([1, 131_072, 131_073, 200_000, 200_001, 300_001])
    problem = prepare(jb.LossFunction(lambda t: jnp.array([t % 2, t % 5 / 4])), jb.Arms(2), n)
    table = np.column_stack([np.arange(n) % 2, np.arange(n) % 5 / 4])
    np.testing.assert_array_equal(problem.comparator.totals(rounds), table.cumsum(axis=0)[rounds - 1])


def test_a_changed_closure_is_seen_and_an_unchanged_one_is_not_compiled_again():
    means = np.array([0.25, 0.75])
    adversary = jb.LossFunction(lambda round: means)

    def structure():
        return jax.tree.structure(prepare(adversary, jb.Arms(2), 1000).opponent)

    assert structure() == structure()
    for _ in range(2):
        first, second = (
            simulate(jb.Exp3(), jb.Arms(2), each, 1000, 32).data.regret
            for each in (adversary, jb.LossSequence([means], repeat=True))
        )
        np.testing.assert_allclose(first, second, rtol=1e-5)
        means[:] = 1.0, 0.0


@pytest.mark.parametrize("as_array", [np.asarray, jnp.asarray])
def test_one_changed_entry_of_a_large_closure_is_seen(as_array):
    table = np.linspace(0, 1, 20_000).reshape(-1, 2)
    tables = [as_array(table), as_array(np.where(table == table[5000, 0], 0, table))]
    first, second = (
        Traced.of_vector("it", lambda t, table=table: jnp.asarray(table)[t], 2, np.int32(0))
        for table in tables
    )
    assert first != second


def test_random_functions_are_not_taken_for_imprecise():
    adversary = jb.LossFunction(lambda t: jax.random.uniform(jax.random.fold_in(jax.random.key(0), t), (2,)))
    totals = prepare(adversary, jb.Arms(2), 40_000).comparator.totals(np.array([40_000]))
    np.testing.assert_allclose(totals / 40_000, 0.5, atol=0.006)


@pytest.mark.parametrize(
    ("adversary", "message"),
    [
        (lambda: jb.Switching([[0, 1], [0, 2]]), "phase 2.*rescale=True"),
        (lambda: jb.Switching(ROWS, period=3, shares=[1, 1, 1]), "at most one"),
        (lambda: jb.Switching(ROWS, lengths=[1, 2]), "3 loss vectors, but 2 lengths"),
        (lambda: jb.Switching(ROWS, lengths=[0.2, 0.3, 0.5]), "use shares"),
        (lambda: jb.Switching(ROWS, shares=[1, -1, 1]), "negative"),
        (lambda: jb.Switching(ROWS, lengths=[1, 2, 3]), "6 rounds.*repeat=True"),
        (lambda: jb.Drifting(ROWS[:1]), "at least two"),
        (lambda: jb.Drifting([[0, 1], [-1, 0]]), "vector 2"),
        (lambda: jb.StochasticallyConstrained(0.1, best=2), "from 0 to 1"),
        (lambda: jb.StochasticallyConstrained(0.1, growth=1), "growth"),
        (lambda: jb.LossFunction(lambda t: jnp.array([0, 2 * (t == 150_000)])), "round 150001.*rescale"),
        (lambda: jb.LossFunction(lambda t: jnp.array([0, (t - 7) / (t - 7)])), "round 8, column 2, is nan"),
        (lambda: jb.LossFunction(lambda t: jnp.zeros(3)), r"shape \(2,\)"),
        (lambda: jb.LossFunction(lambda t: np.sin([t, t])), "jax.numpy"),
        (lambda: jb.LossFunction(lambda t: jnp.array([0, jnp.sin(0.7 * t) ** 2])), "as an integer first"),
    ],
)
def test_mistakes_are_refused(adversary, message):
    with pytest.raises(jb.InputError, match=message):
        prepare(adversary(), jb.Arms(2), 10**6)


def test_coins_need_arms():
    with pytest.raises(jb.InputError, match="Arms, not on Box"):
        prepare(jb.Drifting(ROWS, bernoulli=True), cube(2), N)


def test_a_changed_entry_is_seen_inside_a_jitted_loop():
    def reading(table):
        total = jax.jit(lambda t: jax.lax.fori_loop(0, 2, lambda i, x: x + jnp.asarray(table)[t + i], 0.0))
        return Traced.of_users("it", total, np.int32(0))

    table = np.linspace(0, 1, 20_000)
    assert reading(table) == reading(table.copy())
    assert reading(table) != reading(np.where(table == table[5000], 0, table))
