"""Past a limit, the refusal comes before the memory is asked for."""

import itertools
import tracemalloc

import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.study.experiment import Experiment

ARMS, COINS = jb.Arms(2), jb.Bernoulli(losses=[0.4, 0.5])
MANY = np.zeros(10**5)
COORDINATES = "coordinates, and the limit is 4,096"


def study(actions=ARMS, adversary=COINS, **options):
    return Experiment(jb.Exp3(), actions, adversary, **{"horizon": 1000, "runs": 16} | options)


def refuse(request, message):
    tracemalloc.start()
    try:
        with pytest.raises(jb.InputError, match=message):
            request()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


REQUESTS = {
    "arms": (lambda: jb.Arms(10**12), "the limit is 2,097,152"),
    "box": (lambda: jb.Box(MANY, MANY), COORDINATES),
    "ball": (lambda: jb.Ball(MANY), COORDINATES),
    "ellipsoid": (lambda: jb.Ellipsoid(MANY, MANY[:, None]), COORDINATES),
    "lp ball": (lambda: jb.LpBall(10**6, 3), COORDINATES),
    "simplex": (lambda: jb.Simplex(10**5), COORDINATES),
    "affine": (lambda: jb.Affine(jb.Simplex(1), MANY[:, None]), COORDINATES),
    "finite": (lambda: jb.FiniteSet(MANY[None]), COORDINATES),
    "hull": (lambda: jb.Hull(MANY[None]), COORDINATES),
    "cube": (lambda: jb.CubeVertices(10**12), COORDINATES),
    "subsets": (lambda: jb.Subsets(10**8, 10**9), COORDINATES),
    "facets": (lambda: jb.Polytope(MANY[:, None], MANY), "100,000 constraints"),
    "vertices": (lambda: jb.Hull(np.random.default_rng(0).normal(size=(20_000, 6))).vertices, "FiniteSet"),
    "a view": (lambda: jb.LossSequence(np.broadcast_to(0.5, (10**11, 2))), "1,600.0 GB"),
    "repeated rows": (lambda: jb.LossSequence([[0.5] * 10**5] * 10**5), "80.0 GB"),
    "horizon": (lambda: study(horizon=10**10), "the limit is 2,000,000,000"),
    "runs": (lambda: study(runs=10**12), "8,000.0 GB"),
    "runs beyond a float": (lambda: study(runs=10**400), "runs must be less than"),
    "sweep": (lambda: study(sweep={"horizon": range(1, 10**9)}), "the limit of 16,384"),
    "endless sweep": (lambda: study(sweep={"rate_scale": itertools.count(1)}), "the limit of 16,384"),
    "instances": (lambda: study(None, None, problem=lambda random: (ARMS, COINS), instances=10**6), "16,384"),
    "phases": (lambda: study(jb.Arms(10**6), jb.StochasticallyConstrained(0.1, 1.01)), "2,161 phases"),
    "trace": (lambda: jb.trace(jb.Exp3(100), ARMS, COINS, horizon=2 * 10**9), "shorter horizon"),
    "contract": (lambda: jb.check_policy(jb.Exp3(), ARMS, horizon=10**9), "shorter horizon"),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_requests(name):
    refuse(*REQUESTS[name])


@pytest.mark.parametrize("name", ["losses.csv", "losses.npy"])
def test_a_huge_file_is_not_read(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(10**10)
    refuse(lambda: jb.LossSequence(tmp_path / name), "and the limit")


def test_a_header_cannot_claim_more_than_its_file_holds(tmp_path):
    with (tmp_path / "losses.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**8, 2)}
        )
    refuse(lambda: jb.LossSequence(tmp_path / "losses.npy"), "not a complete .npy file")


def test_comparators_on_many_arms_take_little_memory():
    means = np.random.default_rng(0).uniform(size=(2, 100_000))
    game, rounds = jb.Switching(means).init(jb.Arms(100_000), 320), np.arange(1, 321)
    tracemalloc.start()
    regret = game.comparator.fixed_regret(np.full(100_000, 1e-5), rounds)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * means.shape[1] * len(rounds)
    expected = [np.mean(total) - np.min(total) for total in (160 * means[0], 160 * means.sum(axis=0))]
    np.testing.assert_allclose(regret[[159, -1]], expected)
