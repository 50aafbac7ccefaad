"""Each round of BallFTRL and SCRiBLe, against its formula in float64 and in the user's coordinates."""

import numpy as np
import pytest

import jaxbandit as jb
from tests.helpers import cube, simulate
from tests.policies.rounds import sums_before, trace

N = 400
LOSSES = np.random.default_rng(0).uniform(-0.05, 0.2, (N, 3))
CENTRE, AXES = np.array([0.5, -1.2, 0]), np.array([[1, 0.3, 0], [0, 0.5, 0], [0.2, 0, 0.8]])
NORMALS, LIMITS = np.vstack([np.eye(3), -np.eye(3), [[1, 1, 1]]]), np.array([2, 1, 1, -0.5, 1, 0, 3])


def ellipsoid_barrier(point):
    form = np.linalg.inv(AXES @ AXES.T)
    slack, pull = 1 - (point - CENTRE) @ form @ (point - CENTRE), 2 * form @ (point - CENTRE)
    return pull / slack, 2 * form / slack + np.outer(pull, pull) / slack**2


def facet_barrier(normals, limits):
    def barrier(point):
        scaled = normals / (limits - normals @ point)[:, None]
        return scaled.sum(axis=0), scaled.T @ scaled

    return barrier


def assert_unbiased(errors):
    errors = errors.reshape(-1, errors.shape[-1])
    assert (abs(errors.mean(axis=0)) < 4 * errors.std(axis=0) / np.sqrt(len(errors))).all()


@pytest.mark.parametrize(
    ("body", "barrier", "tolerance"),
    [
        (jb.Ellipsoid(CENTRE, AXES), ellipsoid_barrier, 1e-3),
        (jb.Box(-LIMITS[3:6], LIMITS[:3]), facet_barrier(NORMALS[:6], LIMITS[:6]), 1e-3),
        (jb.Polytope(NORMALS, LIMITS), facet_barrier(NORMALS, LIMITS), 0.025),
    ],
)
def test_scrible_probes_the_dikin_ellipsoid_of_the_leader(body, barrier, tolerance):
    tuned, shown = jb.SCRiBLe().init(body, N), trace(jb.SCRiBLe(), body, LOSSES, runs=128)
    assert body.contains(shown["action"].reshape(-1, 3)).all()
    assert_unbiased(shown["estimate"] - LOSSES)
    theta = tuned.parameters["learning_rate"] * sums_before(shown["estimate"])
    np.testing.assert_allclose(shown["theta"], theta, rtol=1e-3, atol=1e-3)
    for t in range(N):
        leader, action, loss = (shown[name][0, t] for name in ("mean_action", "action", "loss"))
        gradient, hessian = barrier(leader)
        residual, probe = theta[0, t] + gradient, action - leader
        assert residual @ np.linalg.solve(hessian, residual) < tolerance**2
        assert probe @ hessian @ probe == pytest.approx(1, abs=1e-3)
        np.testing.assert_allclose(shown["estimate"][0, t], 3 * loss * hessian @ probe, rtol=1e-2, atol=1e-3)


def test_ball_ftrl_on_a_shifted_ellipsoid():
    shown = trace(jb.BallFTRL(0.05), jb.Ellipsoid(CENTRE, AXES), LOSSES, runs=256)
    theta = 0.05 * sums_before(shown["estimate"]) @ AXES
    length = np.linalg.norm(theta, axis=-1, keepdims=True)
    leader = CENTRE - theta / np.maximum(1 + length, length / 0.7) @ AXES.T
    np.testing.assert_allclose(shown["mean_action"], leader, atol=1e-4)
    np.testing.assert_allclose(
        np.linalg.norm((shown["action"] - CENTRE) @ np.linalg.inv(AXES).T, axis=-1), 1, 1e-5
    )
    assert_unbiased(shown["action"] - leader)
    assert_unbiased(shown["estimate"] - LOSSES)


@pytest.mark.parametrize(
    ("policy", "body"), [(jb.BallFTRL(), jb.Ball(np.zeros(3))), (jb.SCRiBLe(0.25), jb.Simplex(3))]
)
def test_a_long_run_learns_and_stays_under_the_bound(policy, body):
    data = simulate(policy, body, jb.LossSequence([[0.8, -0.5, 0.3]], repeat=True), 200_000, 16).data
    assert (data.mean_regret <= data.bound).all()
    assert 0 < data.regret.min() < data.regret.max() < 20_000


def test_default_bounds():
    at_horizon = np.array([10**6])
    ball = jb.BallFTRL().init(jb.Ball(np.zeros(4)), 10**6).bound(at_horizon)
    assert 0.5 < ball / (2 * np.sqrt(3 * 4e6 * np.log(1e6))) <= 1
    box = jb.SCRiBLe().init(cube(4), 10**6).bound(at_horizon)
    assert box == pytest.approx(4 * np.sqrt(2 * 4e6 * np.log(1e6)), rel=0.01)
    assert jb.BallFTRL(0.1, exploration=0.1).init(jb.Ball([0, 0]), 100).bound is None
    with pytest.warns(jb.TuningWarning, match="explore in at least 100%"):
        assert jb.BallFTRL().init(jb.Ball(np.zeros(4)), 1).bound(np.array([1])) >= 1


@pytest.mark.parametrize(
    ("policy", "actions", "message"),
    [
        (jb.BallFTRL(), cube(2), "plays a ball or an ellipsoid"),
        (jb.SCRiBLe(), jb.Arms(2), "plays a convex body"),
        (jb.SCRiBLe(), jb.LpBall(3, 3), "membership"),
        (jb.SCRiBLe(100), cube(2), "the limit is 0.25"),
    ],
)
def test_refusals(policy, actions, message):
    with pytest.raises(jb.InputError, match=message):
        policy.init(actions, 100)
