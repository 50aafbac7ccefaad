import itertools

import numpy as np
import pytest

import jaxbandit as jb
from tests.adversaries.harness import prepare
from tests.helpers import cube

TRIANGLE = [[0, 1], [1, 0], [-1, -1]]


def by_brute_force(actions, losses, switches):
    def loss(cuts):
        return sum(actions.lowest(piece.sum(axis=0)[None])[0] for piece in np.split(losses, cuts))

    return loss([]) - min(map(loss, itertools.combinations_with_replacement(range(len(losses)), switches)))


@pytest.mark.parametrize(
    "actions",
    [jb.Arms(2), jb.FiniteSet(TRIANGLE), jb.Hull(TRIANGLE), cube(2), jb.Ball([0, 0]), jb.Simplex(2)],
)
@pytest.mark.parametrize("rows", [[0, 1, 2, 3, 4, 5, 6, 7, 8], [0, 0, 1, 2, 0], [0, 0, 0, 1, 1], [0]])
def test_the_advantage_equals_brute_force(actions, rows):
    table = np.random.default_rng(3).uniform(0 if isinstance(actions, jb.Arms) else -0.5, 0.5, (9, 2))[rows]
    problem = prepare(jb.LossSequence(table, repeat=True), actions, 9)
    losses = np.resize(table, (9, 2))
    for switches in range(4):
        assert problem.comparator.switching_advantage(switches) == pytest.approx(
            by_brute_force(actions, losses, switches)
        )
    assert problem.comparator.switching_advantage(50) == pytest.approx(
        actions.lowest(losses.sum(axis=0)[None])[0] - actions.lowest(losses).sum()
    )


def test_a_long_sequence_is_taken_in_blocks():
    losses = np.random.default_rng(0).uniform(size=(3000, 200))
    best = np.zeros((4, 200))  # the least loss with so many switches, ending on each arm
    for row in losses:
        best[1:] = np.minimum(best[1:], best[:-1].min(axis=1, keepdims=True))
        best += row
    advantage = prepare(jb.LossSequence(losses), jb.Arms(200), 3000).comparator.switching_advantage(3)
    assert advantage == pytest.approx(best[0].min() - best[3].min())


@pytest.mark.parametrize(
    ("actions", "limit"), [(jb.Arms(2), "1,000,000,000"), (jb.Ball([0, 0]), "at most 1,000")]
)
def test_too_much_work_is_refused(actions, limit):
    with pytest.raises(jb.InputError, match=limit):
        prepare(jb.LossSequence(np.eye(2), repeat=True), actions, 10**9).comparator.switching_advantage(5)
