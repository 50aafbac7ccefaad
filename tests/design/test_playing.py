import pickle

import jax
import numpy as np
import pytest

import jaxbandit as jb

POINTS = np.random.default_rng(0).normal(size=(30, 3))
PENTAGON = np.column_stack([np.cos(0.4 * np.pi * np.arange(5)), np.sin(0.4 * np.pi * np.arange(5))])
TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]

FINITE = {
    "arms": lambda: jb.Arms(5),
    "points": lambda: jb.FiniteSet(POINTS),
    "repeated and flat": lambda: jb.FiniteSet(np.tile(PENTAGON @ POINTS[:2], (2, 1))),
    "cube's vertices": lambda: jb.CubeVertices(4),
    "subsets": lambda: jb.Subsets(2, 6),
}
POLYTOPES = {
    "box": lambda: jb.Box([-1] * 5, [1] * 5),
    "shifted box": lambda: jb.Box([0] * 5, [1] * 5),
    "flat box": lambda: jb.Box([1, -1, 0], [1, 1, 2]),
    "large shifted box": lambda: jb.Box([0] * 13, [1] * 13),
    "simplex": lambda: jb.Simplex(4),
    "hull": lambda: jb.Hull(np.vstack([PENTAGON / 2, PENTAGON])),
    "hull with tied points inside": lambda: jb.Hull(np.vstack([PENTAGON, (1 - 3e-6) * PENTAGON])),
    "inequalities": lambda: jb.Polytope(np.vstack([TURN, -TURN]), np.ones(6)),
}
UNLISTED = {
    "cube in 40 dimensions": lambda: jb.Box([-1] * 40, [1] * 40),
    "ball": lambda: jb.Ball([0] * 4),
    "shifted ellipsoid": lambda: jb.Ellipsoid([1, 2, 3], POINTS[:3]),
    "lp ball": lambda: jb.LpBall(3, 4),
    "shifted lp ball": lambda: jb.Affine(jb.LpBall(2, 3), np.eye(2), [1, 2]),
}


def assert_same_plan(first, second, actions):
    plans = [policy.init(actions, 10**7) for policy in (first, second)]
    assert plans[0].parameters == pytest.approx(plans[1].parameters, rel=1e-12)
    (leaves, structure), (others, other_structure) = (jax.tree.flatten(plan.state) for plan in plans)
    assert structure == other_structure
    for leaf, other in zip(leaves, others, strict=True):
        np.testing.assert_allclose(leaf, other, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("policy", "make"),
    [
        pytest.param(policy, make, id=f"{policy.__name__}, {name}")
        for policy, sets in [
            (jb.LinearExp3, FINITE | POLYTOPES),
            (jb.ContinuousWeights, POLYTOPES | UNLISTED),
        ]
        for name, make in sets.items()
    ],
)
def test_the_public_design_is_the_default(policy, make):
    design = pickle.loads(pickle.dumps(jb.optimal_design(make())))
    assert_same_plan(policy(), policy(design=design), make())


def test_the_public_design_plays_the_same_runs():
    actions, losses = jb.CubeVertices(4), jb.LossSequence([[0, -0.5, 0.3, 0.2]], repeat=True)
    policies = {"default": jb.LinearExp3(), "public": jb.LinearExp3(design=jb.optimal_design(actions))}
    regret = jb.simulate(policies, actions, losses, 500, runs=16, progress=False).data.regret
    np.testing.assert_array_equal(regret.sel(policy="default"), regret.sel(policy="public"))


def test_a_support_is_explored_with_its_own_design():
    disc, box = jb.Ball([0, 0]), jb.Box([-1] * 4, [1] * 4)
    for body, support, design in (disc, PENTAGON, PENTAGON), (box, jb.cover(box, 0.5), box):
        given = jb.LinearExp3(support=support, design=jb.optimal_design(design))
        assert_same_plan(jb.LinearExp3(support=support), given, body)
    with pytest.raises(jb.InputError, match="not an action that can be played"):
        jb.LinearExp3(support=PENTAGON, design=jb.optimal_design(disc)).init(disc, 1000)


@pytest.mark.parametrize("dimension", [3, 13])
def test_a_design_from_a_smaller_set_gets_its_g_on_the_larger(dimension):
    small, large = (jb.Box([-side] * dimension, [side] * dimension) for side in (1, 2))
    policy = jb.ContinuousWeights(design=jb.optimal_design(small))
    assert policy.init(large, 10**7).parameters["g"] == pytest.approx(4 * dimension)
    policy = jb.LinearExp3(design=jb.optimal_design(np.eye(2)))
    assert policy.init(jb.FiniteSet([[1, 0], [0, 1], [1, 2]]), 10**7).parameters["g"] == pytest.approx(10)


def test_a_design_cannot_be_changed_in_place():
    with pytest.raises(ValueError, match="read-only"):
        jb.optimal_design(POINTS).weights[0] = 0
