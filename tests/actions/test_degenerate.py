"""Polytopes with forced zeros, implied equalities and huge bounds, from building them to playing them."""

import itertools

import numpy as np
import pytest
from scipy.linalg import null_space

import jaxbandit as jb
from jaxbandit.actions import polytope as polytope_module
from jaxbandit.geometry.interior import Interior, relative_interior
from tests.actions.degenerate import compare_with_linprog, draw, incidence
from tests.actions.test_polytope import CUBE, assert_same_rows

# Nothing enters node 2, nothing leaves node 5, and the last edge is closed. Three routes are left.
EDGES = [(0, 1), (0, 4), (1, 3), (2, 3), (2, 4), (3, 4), (1, 4), (3, 5), (0, 3)]
ROUTES = np.array([np.eye(9)[edges].sum(axis=0) for edges in ([1], [0, 6], [0, 2, 5])])
UNUSABLE = ~ROUTES.any(axis=0)


def flows(capacity=1.0):
    limits = np.concatenate([np.zeros(9), np.full(8, capacity), [0]])
    return jb.Polytope(np.vstack([-np.eye(9), np.eye(9)]), limits, incidence(EDGES, 6), [1, 0, 0, 0, -1, 0])


@pytest.mark.parametrize("seed", range(45))
def test_dimension_and_best_actions_agree_with_linprog(seed):
    compare_with_linprog(seed)


@pytest.mark.parametrize("capacity", [1, 1e6, 1e9, 1e30, 1e300])
def test_flows_are_the_hull_of_their_routes(capacity):
    body = flows(capacity)
    assert (body.affine_dimension, body.rank, len(body.chart.shape.normals)) == (2, 3, 3)
    assert_same_rows(body.vertices, ROUTES, tolerance=1e-12)
    assert not body.vertices[:, UNUSABLE].any()
    assert body.contains(ROUTES).all()
    assert not body.contains(ROUTES.mean(axis=0) + 1e-4 * np.eye(9)).any()


@pytest.mark.parametrize("seed", [3, 6, 11, 12, 18, 21, 26, 29])
def test_vertices_and_designs(seed):
    problem, arguments, units = draw(seed)
    body, d = jb.Polytope(*arguments), len(units)
    # A vertex is a feasible point at which m bounds, with the balance and what is fixed, leave no freedom.
    low, high = (np.diag(points) for points in problem.extremes())
    fixed, expected = high - low < 1e-7, []
    for held in itertools.combinations(np.flatnonzero(~fixed), body.affine_dimension):
        system = np.vstack([problem.balance, np.eye(d)[fixed], np.eye(d)[list(held)]])
        if np.linalg.matrix_rank(system) == d:
            for ends in itertools.product(*[(low[i], high[i]) for i in held]):
                point = np.linalg.lstsq(system, np.concatenate([problem.supply, low[fixed], ends]))[0]
                if ((low - 1e-7 <= point) & (point <= high + 1e-7)).all():
                    expected.append(point)
    distinct = [p for i, p in enumerate(expected) if all(np.abs(p - q).max() > 1e-6 for q in expected[:i])]
    assert_same_rows(body.vertices / units, distinct, tolerance=1e-6)
    design = jb.optimal_design(body)
    assert design.g == pytest.approx(np.linalg.matrix_rank(distinct, tol=1e-6), rel=1e-6)
    assert body.contains(design.points).all()


def test_draws_are_uniform_over_the_routes_mixtures():
    draws = jb.sample(flows(1e30), 5.0 * UNUSABLE).reshape(-1, 9)
    assert not draws[:, UNUSABLE].any()
    np.testing.assert_allclose(draws.mean(axis=0), ROUTES.mean(axis=0), atol=0.02)
    assert draws[:, 1].var() == pytest.approx(1 / 18, rel=0.1)


def regret(policy, body, loss):
    adversary = jb.LossSequence([loss], repeat=True)
    return (
        jb.simulate(policy, body, adversary, horizon=400, runs=256, progress=False).summary()["mean"].item()
    )


def test_flows_play_like_a_simplex_of_routes_whatever_unusable_edges_cost():
    loss = np.where(UNUSABLE, 1e6, [0.3, 0, 0.3, 0, 0, 0.3, 0.3, 0, 0])  # the routes cost 0, 0.6 and 0.9
    assert regret(jb.Uniform(), flows(1e30), loss) == pytest.approx(0.5 * 400, rel=0.01)
    on_simplex = regret(jb.ContinuousWeights(), jb.Simplex(3), ROUTES @ loss)
    assert regret(jb.ContinuousWeights(), flows(1e30), loss) == pytest.approx(on_simplex, rel=0.03)


@pytest.mark.parametrize("limit", [1e3, 1e9, 1e30])
def test_a_cycle_that_runs_to_a_huge_limit_leaves_the_other_flows_exact(limit):
    # Up to 10 enters and leaves. In between, one edge goes forwards and one back.
    balance = [[1, -1, 1, 0], [0, 1, -1, -1]]
    body = jb.Polytope(np.vstack([-np.eye(4), np.eye(4)]), [0] * 4 + [10] + [limit] * 3, balance, [0, 0])
    assert body.affine_dimension == body.rank == 2
    np.testing.assert_allclose(-body.lowest(-np.eye(4)), [10, limit, limit, 10], rtol=1e-7)


def test_computed_zeros_in_a_row_are_zeros():
    dust = 1e-17 * np.random.default_rng(0).normal(size=CUBE.shape)
    square = jb.Polytope(CUBE + dust, [1, 1, 0, 1, 1, 0])
    assert_same_rows(square.vertices, [[x, y, 0] for x in (-1, 1) for y in (-1, 1)])


@pytest.mark.parametrize("zero", [0.3 - 0.1 - 0.2, -1e-14])
def test_a_limit_that_is_negative_by_rounding_is_zero(zero):
    square = jb.Polytope(CUBE, [1, 1, zero, 0, 0, 0])
    assert square.rank == 2
    assert_same_rows(square.vertices, [[x, y, 0] for x in (0, 1) for y in (0, 1)])


def test_flows_in_the_coordinates_of_a_null_space():
    # The rows of the edges that the balance fixes are pure rounding, and must not cut the body.
    basis, inside = null_space(incidence(EDGES, 6)), ROUTES.mean(axis=0)
    normals, limits = np.vstack([-np.eye(9), np.eye(9)]), np.concatenate([np.zeros(9), np.ones(8), [0]])
    body = jb.Polytope(normals @ basis, limits - normals @ inside)
    assert_same_rows(inside + body.vertices @ basis.T, ROUTES)


def test_a_row_of_rounding_does_not_cut_the_body():
    cube = jb.Polytope(np.vstack([CUBE, [3e-17, 0, -1e-16]]), [1] * 6 + [0])
    assert_same_rows(cube.vertices, list(itertools.product([-1, 1], repeat=3)))


def test_a_small_column_is_not_taken_for_computed_zeros():
    triangle = jb.Polytope([[1e-9, 1e9], [-1, 0], [0, -1]], [1, 0, 0])
    assert_same_rows(triangle.vertices * [1e-9, 1e9], [[0, 0], [1, 0], [0, 1]])


MISTAKES = {
    "a lost dimension": lambda p, basis, rows: Interior(p, basis[:, :1], rows[:, :1]),
    "a single point": lambda p, basis, rows: Interior(p, basis[:, :0], rows[:, :0]),
    "too small": lambda p, basis, rows: Interior(p, 0.999 * basis, rows),
    "too large": lambda p, basis, rows: Interior(p, 1.001 * basis, rows),
    "off the hull": lambda p, basis, rows: Interior(p + 1e-6 * UNUSABLE, basis, rows),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_body_is_refused(mistake, monkeypatch):
    monkeypatch.setattr(
        polytope_module, "relative_interior", lambda *given: MISTAKES[mistake](*relative_interior(*given))
    )
    with pytest.raises(jb.InputError, match="describe reliably"):
        flows(1e30)
