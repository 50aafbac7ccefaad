import itertools

import numpy as np
import pytest

import jaxbandit as jb

CUBE = np.vstack([np.eye(3), -np.eye(3)])
CORNERS = np.array(list(itertools.product([-1.0, 1.0], repeat=3)))


def assert_same_rows(found, expected, unit=1.0, tolerance=1e-8):
    assert len(found) == len(expected)
    distances = np.abs((found[:, None] - np.asarray(expected)) / unit).max(axis=2)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < tolerance


def test_repeated_redundant_and_zero_rows_are_dropped():
    normals = np.vstack([CUBE, 3 * CUBE[:2], [[1, 1, 1], [1, 1, 0], [0, 0, 0], [0, 0, 0], [1, 2, 3]]])
    polytope = jb.Polytope(normals, [1] * 6 + [3, 3, 3, 50, 0, 1, 1e30])
    assert len(polytope.chart.shape.normals) == 6
    assert polytope.chart.centred
    np.testing.assert_allclose(polytope.chart.shape.distances, 1)
    assert_same_rows(polytope.vertices, CORNERS)


@pytest.mark.parametrize("height", [0.0, 0.3])
def test_opposite_inequalities_make_a_flat_polytope(height):
    polytope = jb.Polytope(CUBE, [1, 1, height, 1, 1, -height])
    assert (polytope.affine_dimension, polytope.rank) == (2, 3 if height else 2)
    assert_same_rows(polytope.vertices, [[x, y, height] for x in (-1, 1) for y in (-1, 1)])


def test_three_groups_that_each_sum_to_one():
    groups = np.kron(np.eye(3), np.ones(3))
    implicit = jb.Polytope(np.vstack([-np.eye(9), groups, -groups]), [0] * 9 + [1] * 3 + [-1] * 3)
    explicit = jb.Polytope(-np.eye(9), np.zeros(9), A_eq=np.vstack([groups, groups]), b_eq=np.ones(6))
    for polytope in implicit, explicit:
        assert (polytope.affine_dimension, polytope.rank) == (6, 7)
        assert_same_rows(polytope.vertices, [np.ravel(v) for v in itertools.product(np.eye(3), repeat=3)])
        assert jb.optimal_design(polytope).g == pytest.approx(7, rel=1e-6)


def test_a_single_point():
    polytope = jb.Polytope([[1, 0], [0, 1], [-1, -1]], [0.1, 0.2, -0.3])
    assert (polytope.affine_dimension, polytope.rank) == (0, 1)
    np.testing.assert_allclose(polytope.minimise(np.ones((2, 2))), [[0.1, 0.2]] * 2)
    assert jb.optimal_design(polytope).g == pytest.approx(1)


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ([0, 0, 0], [1, 1, 1e-9]),
        ([0, 1, 0], [1, 1 + 1e-9, 1]),
        ([-1e-6, -1e6, 0], [1e-6, 1e6, 1]),
        ([0.1, 30, 1e8], [0.6, 700, 1e8 + 1]),
        ([0, 0, 0], [1e-20, 1e-20, 1e-20]),
        ([0, 0, 0], [1e20, 1e20, 1e20]),
    ],
)
def test_thin_and_far_boxes_keep_their_volume(lower, upper):
    box, polytope = jb.Box(lower, upper), jb.Polytope(CUBE, np.r_[upper, np.negative(lower)])
    assert polytope.affine_dimension == polytope.rank == 3
    assert_same_rows(polytope.vertices, box.vertices, box.upper - box.lower, 1e-6)
    for body in box, polytope:
        assert body.contains(box.vertices).all()
        assert jb.optimal_design(body).g == pytest.approx(3, rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_a_badly_scaled_image_has_the_images_of_the_vertices(seed):
    random = np.random.default_rng(seed)
    normals = np.vstack([CUBE, random.normal(size=(8, 3))])
    limits = random.uniform(0.5, 1.5, size=14)
    # Every triple of facets that meets inside the polytope is a vertex.
    triples = [list(rows) for rows in itertools.combinations(range(14), 3)]
    meets = [np.linalg.solve(normals[r], limits[r]) for r in triples if abs(np.linalg.det(normals[r])) > 1e-9]
    vertices = np.array([point for point in meets if (normals @ point <= limits + 1e-9).all()])
    left, right = (np.linalg.qr(random.normal(size=(3, 3)))[0] for _ in range(2))
    image = np.diag([1e-6, 1, 1e6]) @ left @ np.diag([1e3, 1, 1]) @ right
    shift, row_scales = 1000 * random.normal(size=3), 10.0 ** random.uniform(-8, 8, size=14)
    inverse = right.T @ np.diag([1e-3, 1, 1]) @ left.T @ np.diag([1e6, 1, 1e-6])
    polytope = jb.Polytope(row_scales[:, None] * normals @ inverse, row_scales * (limits + normals @ shift))
    assert_same_rows(polytope.vertices @ inverse.T - shift, vertices, tolerance=1e-6)
    assert np.linalg.norm(polytope.chart.shape.vertices(3), axis=1).max() < 3.3
    assert polytope.contains((vertices + shift) @ image.T).all()


def test_a_degenerate_polytope_lists_each_vertex_once():
    signs = np.array(list(itertools.product([-1.0, 1.0], repeat=5)))
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    assert_same_rows(jb.Polytope(signs @ rotation, np.ones(32)).vertices, np.vstack([rotation, -rotation]))


def test_linear_programs_take_over_from_vertices():
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.normal(size=(24, 24)))[0]
    polytope, losses = jb.Polytope(np.vstack([rotation, -rotation]), np.ones(48)), random.normal(size=(9, 24))
    np.testing.assert_allclose(polytope.lowest(losses), -np.abs(losses @ rotation.T).sum(axis=1))
    # Each of these rounds touches the edge of the model, and none may need a linear program.
    polytope.check_losses(random.dirichlet(np.ones(24), size=100_000) @ rotation)
    with pytest.raises(jb.InputError, match=r"needs [\d,]+ points"):
        _ = polytope.vertices


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1], [-1]], [0, -1]), "empty.*constraints 1, 2"),
        (([[1, 0], [-1, 0]], [0, -1e-9]), "empty"),
        (([[1], [-1], [0]], [1, 1, -1]), "empty.*constraints 3"),
        ((CUBE, np.ones(6), [[1, 0, 0]], [2]), "empty"),
        ((CUBE, np.ones(6), [[1, 0, 0], [2, 0, 0]], [0, 1]), "empty"),
        ((np.random.default_rng(0).normal(size=(5, 14)), np.ones(5)), "unbounded"),
        ((CUBE[:5], np.ones(5)), "unbounded"),
        ((-np.eye(2), [0, 0]), "unbounded"),
        (([[0, 0]], [1]), "unbounded"),
        (([[1, 0], [-1, 0]], [0, 0]), "unbounded"),
        ((CUBE, np.ones(5)), "6 rows, but b has 5"),
        ((CUBE, np.ones(6), [[1, 0, 0]]), "both A_eq and b_eq"),
        ((CUBE, np.ones(6), [[1, 0]], [0]), "A_eq has 2"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(jb.InputError, match=message):
        jb.Polytope(*arguments)


def test_a_hull_finds_its_facets_and_vertices():
    permutations = np.array(list(itertools.permutations(range(5))), float)
    hull = jb.Hull(np.vstack([permutations, permutations[:3], permutations[:2].mean(axis=0), np.full(5, 2)]))
    assert len(hull.chart.shape.normals) == 2**5 - 2
    assert_same_rows(hull.vertices, permutations)


def test_a_hull_with_too_many_facets_still_has_a_design():
    hull = jb.Hull(np.vstack([np.eye(40), -np.eye(40)]))
    assert jb.optimal_design(hull).g == pytest.approx(40)
    assert hull.contains(np.array([np.full(40, 1 / 40), np.full(40, 1 / 39)])).tolist() == [True, False]
    with pytest.raises(jb.InputError, match="needs its facets"):
        _ = hull.chart


@pytest.mark.parametrize("thinness", [1e-5, 1e-8])
@pytest.mark.parametrize("flat", [False, True])
def test_a_thin_wedge_that_lies_askew(thinness, flat):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    normals = np.array([[0, -1, 0], [-thinness, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, -1]])
    wedge = jb.Polytope(normals @ rotation, [0, 0, 1, 0 if flat else 1, 0])
    corners = [[x, y, z] for x, y in [(0, 0), (1, 0), (1, thinness)] for z in ([0] if flat else [0, 1])]
    assert_same_rows(wedge.vertices @ rotation.T, corners, [1, thinness, 1], 1e-5)
