import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import KDTree

import jaxbandit as jb
from jaxbandit.design import CubeDesign
from jaxbandit.design.relaxation import relaxation_bound


def leverages(points, design):
    moment = (design.points.T * design.weights) @ design.points
    return ((points @ np.linalg.inv(moment)) * points).sum(axis=1)


def rotation(dimension):
    return np.linalg.qr(np.random.default_rng(0).normal(size=(dimension, dimension)))[0]


@pytest.mark.parametrize("body", [jb.Box([-1] * 40, [1] * 40), jb.Ball([0] * 40)])
def test_centred_closed_forms_are_whitened_to_their_shape(body):
    image = jb.Affine(body, rotation(40) * np.geomspace(1, 1000, 40))
    design = jb.optimal_design(image)
    assert (design.g, design.g_is_exact) == (pytest.approx(40), True)
    product = design.whitened.dual @ image.chart.matrix
    np.testing.assert_allclose(product, product[0, 0] * np.eye(40), atol=1e-10)
    np.testing.assert_allclose(design.mean, 0, atol=1e-10)


@pytest.mark.parametrize("shift", [0.05, 0.7, 30.0])
def test_the_symmetric_design_on_a_shifted_box(shift):
    centre = shift * np.array([1, -2, 0.5, 3])
    box = jb.Box(centre - 1, centre + 1)
    design = jb.uniform_design(box)
    assert isinstance(design, CubeDesign)
    assert design.g == pytest.approx(jb.uniform_design(box.vertices).g)
    np.testing.assert_allclose(design.second_moment, box.vertices.T @ box.vertices / 16)
    large = jb.optimal_design(jb.Box(np.full(30, shift - 1), np.full(30, shift + 1)))
    assert (large.g, large.g_is_exact) == (31, False)


@pytest.mark.parametrize(("dimension", "count", "fewest"), [(5, 32, 16), (40, 128, 128)])
def test_the_points_of_a_cube_design_have_its_moments(dimension, count, fewest):
    box = jb.Box([-2] * dimension, [2] * dimension)
    for sparse, size in (False, count), (True, fewest):
        design = jb.optimal_design(box, sparse=sparse)
        assert (len(design.points), design.g) == (size, dimension)
        np.testing.assert_allclose(design.weights @ design.points, design.mean, atol=1e-12)
        np.testing.assert_allclose((design.points.T * design.weights) @ design.points, 4 * np.eye(dimension))


def test_g_on_a_ball_is_the_maximum_over_its_boundary():
    random = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 100_000)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for centre in [0, 0], [0.3, 0], [5, -2]:
        ball = jb.Ball(centre)
        for design in jb.given_design(ball, centre + 0.5 * random.random((3, 2))), jb.optimal_design(ball):
            assert design.g == pytest.approx(leverages(centre + circle, design).max(), rel=1e-7)
        assert design.g == pytest.approx(2)


def test_a_rotated_cube_given_as_inequalities_is_certified():
    turn = rotation(32)
    design = jb.optimal_design(jb.Polytope(np.vstack([turn, -turn]), np.ones(64)))
    assert design.g <= 1.01 * 32
    assert np.abs(design.points @ turn.T).max() <= 1 + 1e-9
    assert leverages(np.random.default_rng(0).choice([-1, 1], (2000, 32)) @ turn, design).max() <= design.g
    np.testing.assert_allclose(design.mean, 0, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_the_relaxation_is_a_close_upper_bound(seed):
    random = np.random.default_rng(seed)
    facets = jb.Polytope(random.normal(size=(30, 5)), random.uniform(1, 2, 30)).chart.shape
    centre, matrix = seed * random.normal(size=5), random.normal(size=(5, 5))
    exact = ((centre + facets.vertices(5) @ matrix.T) ** 2).sum(axis=1).max()
    assert exact <= relaxation_bound(centre, matrix, facets) <= 1.3 * exact


def test_a_given_design_on_a_large_cube():
    points = np.vstack([np.eye(24), -np.eye(24)])
    assert 24**2 <= jb.given_design(jb.Box([-1] * 24, [1] * 24), points).g <= 1.001 * 24**2


@pytest.mark.parametrize(("dimension", "p", "slack"), [(3, 1.5, 1.01), (3, 4, 1.01), (10, 4, 10**0.5 * 1.05)])
def test_oracles_alone_give_a_proven_bound(dimension, p, slack):
    known = jb.LpBall(dimension, p)
    body = jb.ConvexBody(
        lambda action: jnp.sum(jnp.abs(action) ** p) <= 1, lambda y: known.minimise(y[None])[0], dimension
    )
    design = jb.optimal_design(body)
    assert jb.given_design(known, design.points, design.weights).g <= 1.05 * dimension
    boundary = known.minimise(np.random.default_rng(0).normal(size=(5000, dimension)))
    assert leverages(boundary, design).max() <= design.g <= slack * dimension


def test_a_known_enclosure_tightens_the_bound():
    def ball(within):
        return jb.ConvexBody(lambda a: jnp.sum(a**2) <= 1, lambda y: -y / np.linalg.norm(y), 10, within)

    assert jb.optimal_design(ball(jb.Ball([0] * 10))).g == pytest.approx(10, rel=0.01)
    with pytest.raises(jb.InputError, match="outside `within`"):
        ball(jb.Ball([0] * 10, 0.9))


@pytest.mark.parametrize(
    ("body", "p"),
    [(jb.Box([-1] * 3, [1] * 3), np.inf), (jb.Ball([0] * 3), 2), (jb.LpBall(3, 1), 1), (jb.Simplex(3), 1)],
)
def test_a_cover_reaches_every_action(body, p):
    """On these bodies, the most that an allowed loss can tell two actions apart is their lp distance."""
    random = np.random.default_rng(0)
    points = jb.cover(body, 0.2)
    assert body.contains(points).all()
    first, second = (body.minimise(random.normal(size=(2000, 3))) for _ in range(2))
    actions = np.vstack([first, first + random.random((2000, 1)) * (second - first)])
    assert KDTree(points).query(actions, p=p)[0].max() <= 0.2


def test_a_cover_that_is_out_of_reach_is_refused():
    for body in jb.Ball([0] * 20), jb.Box([0] * 20, [1] * 20), jb.Simplex(20):
        with pytest.raises(jb.InputError, match=r"needs about 10\^\d+ points"):
            jb.cover(body, 0.1)
    assert jb.cover(jb.Box([1, 2], [1, 2]), 0.1).tolist() == [[1, 2]]


def test_a_shifted_lp_ball_is_solved_like_the_same_ball():
    assert jb.optimal_design(jb.Affine(jb.LpBall(2, 2), np.eye(2), [5, 5])).g == pytest.approx(2, rel=1e-3)


def test_a_ball_shrunk_to_a_point_covers_itself():
    np.testing.assert_array_equal(jb.cover(jb.Ellipsoid([1, 2], np.zeros((2, 2))), 0.2), [[1, 2]])
