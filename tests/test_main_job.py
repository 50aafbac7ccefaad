"""The main job on untidy input, through the command, against simulators that share nothing with it."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from tests.test_cli import run

RUNS = 1024

# Two ways lead from home to the bridge, and three from there to work. No route can use the last four roads:
# one is closed, one is a dead end, and two leave a farm that no road enters.
ROADS = [
    *[("home", "bridge"), ("home", "mill"), ("mill", "bridge")],
    *[("bridge", "work"), ("bridge", "park"), ("park", "work"), ("bridge", "dock"), ("dock", "work")],
    *[("home", "work"), ("mill", "quarry"), ("farm", "bridge"), ("farm", "work")],
]
CLOSED = 8
TO_BRIDGE, TO_WORK = (
    np.array([np.eye(len(ROADS))[roads].sum(axis=0) for roads in ways])
    for ways in ([[0], [1, 2]], [[3], [4, 5], [6, 7]])
)
ROUTES = np.array([first + second for first, second in itertools.product(TO_BRIDGE, TO_WORK)])

ROAD_SPEC = """\
runs = {runs}
actions = {{kind = "Polytope", A = "A.csv", b = "b.csv", A_eq = "balance.csv", b_eq = "supply.csv"}}
adversary = {{kind = "LossSequence", losses = "hours.csv"}}
policies = [{{kind = "ContinuousWeights"}}]
"""
RATINGS_SPEC = """\
runs = {runs}
actions = {{kind = "Arms", k = 5}}
adversary = {{kind = "LossSequence", rewards = {table}, rescale = true}}
policies = [{{kind = "Exp3"}}]
"""


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draw(chances, random):
    """One column for each row of `chances`."""
    return (chances.cumsum(axis=1)[:, :-1] < random.random((len(chances), 1))).sum(axis=1)


def continuous_weights_regret(losses, runs):
    """The flows are a prism, a segment times a triangle, and Gauss's rule stands in for its volume."""
    nodes, weights = np.polynomial.legendre.leggauss(7)
    s, u, v = np.array(list(itertools.product((nodes + 1) / 2, repeat=3))).T
    volume = np.prod(list(itertools.product(weights, repeat=3)), axis=1) * (1 - u)
    shares = np.column_stack([s, 1 - s, u, (1 - u) * v, (1 - u) * (1 - v)])
    flows = np.vstack([shares @ np.vstack([TO_BRIDGE, TO_WORK]), ROUTES])
    # By symmetry, the optimal design is uniform on the six routes. Its g is the rank.
    volume, design = np.append(volume, np.zeros(6)), np.append(np.zeros(len(volume)), np.full(6, 1 / 6))
    horizon, dimension, rank = len(losses), 3, 4
    rate = np.sqrt(dimension * (1 + np.log(2 * horizon / dimension)) / (3 * rank * horizon))
    points = flows @ np.linalg.svd(ROUTES)[2][:rank].T
    squares = np.einsum("ki,kj->kij", points, points).reshape(len(points), -1)
    random, estimates, total = np.random.default_rng(0), np.zeros((runs, rank)), np.zeros(runs)
    for loss in losses:
        mass = volume * np.exp(-rate * estimates @ points.T)
        chances = (1 - rate * rank) / mass.sum(axis=1, keepdims=True) * mass + rate * rank * design
        played, moments = draw(chances, random), (chances @ squares).reshape(runs, rank, rank)
        seen = (flows @ loss)[played]
        estimates += seen[:, None] * np.linalg.solve(moments, points[played, :, None])[..., 0]
        total += seen
    return total - (ROUTES @ losses.sum(axis=0)).min()


def exp3_regret(ratings, runs):
    """In stars, with the ratings scaled to losses in [0, 1]."""
    horizon, arms = ratings.shape
    losses, rate = (ratings.max() - ratings) / np.ptp(ratings), np.sqrt(2 * np.log(arms) / (horizon * arms))
    random, estimates, total = np.random.default_rng(0), np.zeros((runs, arms)), np.zeros(runs)
    for loss, stars in zip(losses, ratings, strict=True):
        chances = np.exp(-rate * estimates)
        chances /= chances.sum(axis=1, keepdims=True)
        played = np.arange(runs), draw(chances, random)
        estimates[played] += loss[played[1]] / chances[played]
        total += stars[played[1]]
    return ratings.sum(axis=0).max() - total


def assert_agrees(outcome, expected, uniform):
    assert outcome.exit_code == 0, outcome.output
    summary, error = pd.read_csv(Path("out", "summary.csv")).iloc[0], expected.std() / np.sqrt(len(expected))
    assert summary["mean"] == pytest.approx(expected.mean(), abs=4 * np.hypot(summary["se"], error))
    assert jb.load("out").data.regret.std().item() == pytest.approx(expected.std(), rel=0.1)
    assert summary["uniform"] == pytest.approx(uniform)


def test_continuous_weights_on_a_road_network_with_unusable_roads():
    names = [f"{tail} to {head}" for tail, head in ROADS]
    places = sorted({place for road in ROADS for place in road})
    balance = [[(tail == place) - (head == place) for tail, head in ROADS] for place in places]
    pd.DataFrame(balance, pd.Index(places, name="place"), names).to_csv("balance.csv")
    np.savetxt("supply.csv", [(place == "home") - (place == "work") for place in places])
    np.savetxt("A.csv", np.vstack([-np.eye(12), np.eye(12)]), delimiter=",")
    np.savetxt("b.csv", np.append(np.zeros(12), np.where(np.arange(12) == CLOSED, 0, 1e30)))
    # The unusable roads would be the best by far.
    usual = [0.05, 0.2, 0.15, 0.45, 0.05, 0.05, 0.15, 0.15, -5, -5, -5, -5]
    hours = usual * np.random.default_rng(1).uniform(0.8, 1.2, (300, 12))
    pd.DataFrame(hours, pd.date_range("2024-01-01", periods=300, name="Date"), names).to_csv("hours.csv")

    totals = ROUTES @ hours.sum(axis=0)
    outcome = run(ROAD_SPEC.format(runs=RUNS))
    assert_agrees(outcome, continuous_weights_regret(hours, RUNS), totals.mean() - totals.min())


def test_exp3_on_ratings_with_a_header_of_ids():
    stars = np.random.default_rng(1).normal([3.0, 3.9, 2.4, 3.5, 3.2], 1, (1000, 5))
    ratings = (2 * stars).round().clip(1, 10) / 2
    pd.DataFrame(ratings, columns=[12, 47, 318, 593, 2571]).to_csv("ratings.csv", index=False)
    refusal = run(RATINGS_SPEC.format(runs=RUNS, table='"ratings.csv"'))
    assert refusal.exit_code == 2
    assert "header = true" in refusal.stderr

    totals = ratings.sum(axis=0)
    outcome = run(RATINGS_SPEC.format(runs=4 * RUNS, table='{file = "ratings.csv", header = true}'))
    assert_agrees(outcome, exp3_regret(ratings, 4 * RUNS), totals.max() - totals.mean())
