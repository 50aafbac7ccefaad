import re

import numpy as np
import pytest
from typer.testing import CliRunner

import jaxbandit as jb
from jaxbandit.cli import app
from jaxbandit.design import frank_wolfe
from jaxbandit.errors import SimulationError

QUADRATIC = np.array([[1, x, y, x * x, y * y, x * y] for x in (-1, 0, 1) for y in (-1, 0, 1)])


def largest_leverage(points, design):
    moment = (design.points.T * design.weights) @ design.points
    return ((points @ np.linalg.pinv(moment, rtol=1e-12)) * points).sum(axis=1).max()


def dense(design, count):
    return np.bincount(design.indices, design.weights, count)


def sphere(count, dimension, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, dimension))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("tol", [None, 1e-10])
@pytest.mark.parametrize(
    ("inner", "log_det"),
    [
        ([0], -1.909543),
        ([-0.447214, 0.447214], -5.274601),
        ([-0.654654, 0, 0.654654], -10.054958),
        ([-0.765055, -0.285232, 0.285232, 0.765055], -16.237612),
    ],
)
def test_polynomial_regression(inner, log_det, tol, sparse):
    nodes = np.array([-1, *inner, 1])
    grid = np.union1d(np.linspace(-1, 1, 2001), nodes)
    design = jb.optimal_design(np.vander(grid, len(nodes)), tol, sparse=sparse)
    assert design.log_det == pytest.approx(log_det, abs=5e-7)
    np.testing.assert_allclose(grid[design.indices], nodes, atol=0 if tol else 5e-4)
    np.testing.assert_allclose(design.weights, 1 / len(nodes), atol=1e-7)


@pytest.mark.parametrize("count", [2001, 50_001])
def test_quadratic_regression_has_three_points_on_any_grid(count):
    design = jb.optimal_design(np.vander(np.linspace(-1, 1, count), 3))
    np.testing.assert_allclose(design.points[:, 1], [-1, 0, 1], atol=1e-12)


@pytest.mark.parametrize("degree", [3, 4, 5, 8])
def test_a_node_between_grid_points_takes_at_most_its_two_neighbours(degree):
    grid = np.linspace(-1, 1, 2001)
    points = np.polynomial.legendre.legvander(grid, degree)
    nodes = np.r_[-1, np.polynomial.Legendre.basis(degree).deriv().roots(), 1]
    design = jb.optimal_design(points)
    assert np.abs(grid[design.indices, None] - nodes).min(axis=1).max() < 0.001
    assert design.weights.min() > 1e-3
    assert largest_leverage(points, design) <= (degree + 1) * (1 + 1e-6)
    assert len(jb.optimal_design(points, 1e-4).weights) == degree + 1


def test_a_symmetric_grid_keeps_both_signs():
    """For (x, x^3) the nodes are +-1 and +-1 / sqrt(3)."""
    x = np.linspace(-1, 1, 2001)
    design = jb.optimal_design(np.column_stack([x, x**3]), 1e-5)
    np.testing.assert_allclose(design.points[:, 0], [-1, -0.577, 0.577, 1])
    np.testing.assert_allclose(design.weights, 0.25)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("noise", [0, 1e-12, 1e-7])
def test_near_copies_do_not_enlarge_the_support(noise, sparse):
    random = np.random.default_rng(0)
    points = random.normal(size=(50, 4))
    copies = np.repeat(points, 5, axis=0) + noise * random.normal(size=(250, 4))
    design, expected = jb.optimal_design(copies, sparse=sparse), jb.optimal_design(points)
    np.testing.assert_array_equal(design.indices // 5, expected.indices)
    np.testing.assert_allclose(design.weights, expected.weights, atol=1e-5)


def test_the_quadratic_model():
    design = jb.optimal_design(QUADRATIC)
    expected = np.array([0.096193, 0.080161, 0.145791])[QUADRATIC[:, 3] + QUADRATIC[:, 4]]
    np.testing.assert_allclose(dense(design, 9), expected, atol=5e-7)
    assert design.log_det == pytest.approx(-4.471776, abs=5e-7)
    np.testing.assert_allclose(design.second_moment, (QUADRATIC.T * expected) @ QUADRATIC, atol=5e-6)


def hard_sets(random):
    normal = random.normal(size=(300, 5))
    yield normal
    yield sphere(300, 4, random)
    yield random.standard_cauchy(size=(300, 3))
    yield random.integers(0, 2, size=(200, 6))
    yield np.repeat(normal[:7], 50, axis=0)
    yield np.vstack([normal[:, :2] @ normal[:2], np.zeros((3, 5))])
    yield normal[:3]
    yield normal[:, :1]
    yield np.column_stack([normal, np.zeros(300), np.eye(300)[0]])
    yield jb.Subsets(3, 9).vertices


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("tol", [1e-1, 1e-3, 1e-6, 1e-9, 1e-12])
def test_the_certificate_and_the_support(tol, sparse):
    for points in hard_sets(np.random.default_rng(0)):
        design, rank = jb.optimal_design(points, tol, sparse=sparse), np.linalg.matrix_rank(points)
        assert design.rank == rank
        assert design.g == pytest.approx(largest_leverage(points, design), rel=1e-8)
        assert design.g <= rank * (1 + tol)
        assert design.weights.min() > 1e-5
        assert not sparse or len(design.weights) <= rank * (rank + 1) / 2
        np.testing.assert_array_equal(points[design.indices], design.points)


def test_clusters_of_nearly_tied_points():
    random = np.random.default_rng(0)
    points = random.integers(0, 2, (3000, 6)) + 1e-7 * random.normal(size=(3000, 6))
    assert largest_leverage(points, jb.optimal_design(points, 1e-8)) <= 6 * (1 + 1e-8)


def test_ill_conditioned_images_have_the_same_design():
    random = np.random.default_rng(0)
    points = random.normal(size=(200, 4))
    rotation = np.linalg.qr(random.normal(size=(4, 4)))[0]
    design = jb.optimal_design(points, 1e-9)
    for diagonal, turn in ([1e-6, 1, 1, 1e6], np.eye(4)), ([1, 1, 1e-4, 1e-8], rotation):
        image = jb.optimal_design(points * diagonal @ turn)
        np.testing.assert_allclose(dense(image, 200), dense(design, 200), atol=1e-4)
        assert image.log_det == pytest.approx(design.log_det + 2 * np.log(diagonal).sum(), abs=1e-5)
        whitened = image.points @ image.whitened.dual.T
        np.testing.assert_allclose((whitened.T * image.weights) @ whitened, np.eye(4), atol=1e-6)


def test_a_design_that_did_not_converge_is_not_returned(monkeypatch):
    monkeypatch.setattr(frank_wolfe, "MAX_ROUNDS", 1)
    with pytest.raises(SimulationError, match="did not converge"):
        jb.optimal_design(sphere(500, 6), sparse=True)


@pytest.mark.parametrize("count", [12, 100, 1000])
def test_no_tie_is_broken_arbitrarily(count):
    random = np.random.default_rng(1)
    points, order = sphere(count, 3), random.permutation(count)
    design = jb.optimal_design(jb.FiniteSet(points))
    assert largest_leverage(points, design) <= 3 * (1 + 1e-5)
    image = jb.optimal_design(jb.FiniteSet(points[order] @ random.normal(size=(3, 3))))
    np.testing.assert_allclose(dense(image, count), dense(design, count)[order], atol=1e-5)
    symmetric = jb.optimal_design(jb.FiniteSet(np.vstack([points, -points[order], points[:5]])))
    np.testing.assert_allclose(symmetric.mean, 0, atol=1e-12)


@pytest.mark.parametrize("inside", [0, 1000])
def test_rounding_does_not_break_ties(inside):
    points = np.vstack([sphere(2000, 3), sphere(inside, 3, 1) / 2])
    exact, rounded = jb.optimal_design(points), jb.optimal_design(points.round(6))
    np.testing.assert_allclose(dense(rounded, len(points)), dense(exact, len(points)), rtol=1e-3)
    assert largest_leverage(points.round(6), rounded) == pytest.approx(rounded.g, rel=1e-10)
    assert rounded.g <= 3 * (1 + 1e-5)
    assert jb.optimal_design(points.round(6), 1e-6).g <= 3 * (1 + 1e-6)


def test_the_unit_cube_is_explored_on_its_middle_layers():
    """On {0, 1}^d with d even, the vertices with d / 2 or d / 2 + 1 ones share the optimum equally."""
    vertices = (jb.CubeVertices(10).vertices + 1) / 2
    middle = np.isin(vertices.sum(axis=1), [5, 6])
    np.testing.assert_allclose(dense(jb.optimal_design(vertices), 1024), middle / middle.sum(), atol=1e-8)


def test_a_stack_cannot_be_sparse():
    with pytest.raises(jb.InputError, match="one set of points at a time"):
        jb.optimal_design(np.ones((2, 3, 2)), sparse=True)


def test_uniform_and_given_designs():
    actions = jb.FiniteSet([[1, 0], [1, 0], [1, 0], [0, 1], [0.5, 0.5]])
    assert jb.uniform_design(actions.points[:4]).g == pytest.approx(4)
    design = jb.given_design(actions, [[0.5, 0.5], [0, 1], [1, 0], [0, 1]], [0.5, 0.25, 0, 0.25])
    assert (design.indices.tolist(), design.weights.tolist()) == ([3, 4], [0.5, 0.5])
    assert design.g == pytest.approx(10)  # (1, 0) = 2 (0.5, 0.5) - (0, 1)
    assert jb.given_design(jb.Arms(2), np.eye(2), [0.2, 0.8]).g == pytest.approx(5)


@pytest.mark.parametrize(
    ("points", "weights", "message"),
    [
        ([[1, 0], [0, 2]], None, "point 2 .* is not an action"),
        ([[1, 0], [0, 1]], [1, 0], "spans 1 dimensions but the actions span 2"),
        ([[1, 0], [0, 1]], [1, 1], "sum to 1"),
        ([[1, 0], [0, 1]], [1], "2 points but 1 weights"),
        ([[1, 0, 0]], None, "2 coordinates"),
    ],
)
def test_bad_designs_are_refused(points, weights, message):
    for actions in jb.FiniteSet(np.eye(2)), jb.Ball([0, 0]):
        with pytest.raises(jb.InputError, match=message):
            jb.given_design(actions, points, weights)


def test_the_command_prints_either_design(tmp_path):
    np.savetxt(file := tmp_path / "cube.txt", jb.CubeVertices(4).vertices)
    default, sparse = (CliRunner().invoke(app, ["design", str(file), *flags]) for flags in ([], ["--sparse"]))
    assert "support: 16 points" in default.stdout
    assert int(re.search(r"support: (\d+)", sparse.stdout)[1]) <= 10
