import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from tests.helpers import simulate

POINTS = np.array([[1, 0, 50], [0, 3, 50], [1, 1, 50], [-2, 0, 50.0]])
LOSSES = np.random.default_rng(0).uniform(-1, 2, (600, 3)) * [0.1, 0.05, 0.002]
PROBLEM = jb.FiniteSet(POINTS), jb.LossSequence(LOSSES)


def test_a_trace_of_linear_exp3_follows_the_books_formulas_in_the_users_coordinates():
    steps, data = (
        jb.trace(jb.LinearExp3(), *PROBLEM, run=5),
        simulate(jb.LinearExp3(), *PROBLEM, runs=33).data,
    )
    actions, chances, theta = steps.action.values, steps.probabilities.values, steps.theta.values
    np.testing.assert_array_equal(actions, POINTS[steps["index"]])
    np.testing.assert_allclose(steps.mean_losses, LOSSES, atol=1e-6)
    np.testing.assert_allclose(steps.loss, (actions * LOSSES).sum(axis=1), atol=1e-6)
    np.testing.assert_allclose(steps.Q, np.einsum("tk,ki,kj->tij", chances, POINTS, POINTS), atol=2e-3)
    estimates = np.linalg.solve(steps.Q, actions[..., None])[..., 0] * steps.loss.values[:, None]
    np.testing.assert_allclose(steps.estimate, estimates, atol=1e-4)
    np.testing.assert_allclose(
        theta[1:], data.learning_rate.item() * estimates.cumsum(axis=0)[:-1], atol=1e-4
    )
    weights, gamma = np.exp(-theta @ POINTS.T), data.exploration.item()
    explored = (chances - (1 - gamma) * weights / weights.sum(axis=1, keepdims=True)) / gamma
    np.testing.assert_allclose(explored, np.tile(explored[0], (600, 1)), atol=1e-3)
    np.testing.assert_allclose(steps.regret.sel(round=data["round"]), data.regret_path[0, 5], atol=1e-3)


def test_q_is_the_second_moment_of_the_particles_that_are_played():
    losses = jb.LossSequence([[0.5, -0.3, 0.05]], repeat=True)
    steps = jb.trace(jb.ContinuousWeights(0.02, exploration=0), jb.Simplex(3), losses, 100)
    particles = steps.particles.values
    np.testing.assert_allclose(particles.sum(axis=-1), 1, atol=1e-5)
    np.testing.assert_allclose(
        steps.Q, np.einsum("tp,tpi,tpj->tij", steps.weights, particles, particles), atol=1e-5
    )
    assert (np.abs(particles - steps.action.values[:, None]).sum(axis=-1).min(axis=1) < 1e-5).all()


def test_a_users_estimator_sees_the_users_coordinates_and_loses_the_bound():
    def ridge(action, loss, Q):
        return jnp.linalg.solve(Q + 0.5 * jnp.eye(3), action) * loss

    steps = jb.trace(jb.LinearExp3(estimator=ridge), *PROBLEM)
    expected = np.linalg.solve(steps.Q + 0.5 * np.eye(3), steps.action.values[..., None])[..., 0]
    np.testing.assert_allclose(steps.estimate, expected * steps.loss.values[:, None], atol=1e-4)
    assert jb.LinearExp3(estimator=ridge).init(PROBLEM[0], 600).bound is None


@pytest.mark.parametrize(
    ("estimator", "message"),
    [(lambda actoin: actoin, "did you mean 'action'"), (lambda loss: loss, r"shape \(3,\)")],
)
def test_a_wrong_estimator_is_explained(estimator, message):
    with pytest.raises(jb.InputError, match=message):
        simulate(jb.LinearExp3(estimator=estimator), *PROBLEM)


def test_a_trace_that_would_not_fit_is_refused():
    with pytest.raises(jb.InputError, match="trace a shorter horizon"):
        jb.trace(jb.Exp3(), jb.Arms(2), jb.Bernoulli(losses=[0.2, 0.5]), 10**9)
