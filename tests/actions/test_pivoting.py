import numpy as np
import pytest
from scipy.optimize import linprog

import jaxbandit as jb
from jaxbandit.geometry.pivoting import pivoted
from jaxbandit.geometry.polyhedra import minimise_over

RANDOM = np.random.default_rng(0)
SUMS = np.vstack([np.kron(np.eye(4), np.ones(4)), np.kron(np.ones(4), np.eye(4))])
POLYTOPES = {
    "random": jb.Polytope(RANDOM.normal(size=(80, 9)), np.ones(80)),
    "many facets at a vertex": jb.Polytope(jb.CubeVertices(5).vertices, np.ones(32)),
    "doubly stochastic": jb.Polytope(-np.eye(16), np.zeros(16), SUMS, np.ones(8)),
}


@pytest.mark.parametrize("name", POLYTOPES)
def test_pivots_agree_with_scipy_even_where_a_whole_face_is_best(name):
    shape = POLYTOPES[name].chart.shape
    m = shape.normals.shape[1]
    directions = np.vstack([np.random.default_rng(1).normal(size=(8, m)), -shape.normals[:8], np.zeros(m)])
    vertices, proven = pivoted(shape.normals, shape.distances, directions)
    assert proven.all()
    assert shape.holds(vertices).all()
    least = [linprog(cost, shape.normals, shape.distances, bounds=(None, None)).fun for cost in directions]
    np.testing.assert_allclose((vertices * directions).sum(axis=1), least, atol=1e-8)


def test_the_library_takes_over_beyond_the_starting_box():
    normals, distances = np.vstack([np.eye(2), -np.eye(2)]), np.array([1e4, 1, 1, 1])
    directions = np.array([[-1.0, 1], [1, 1]])
    assert pivoted(normals, distances, directions)[1].tolist() == [False, True]
    np.testing.assert_allclose(minimise_over(normals, distances, directions), [[1e4, -1], [-1, -1]])


def test_screening_keeps_every_vertex_of_a_hull():
    corners = jb.CubeVertices(6).vertices * [1, 1, 1, 1, 1, 1e-3]
    random = np.random.default_rng(0)
    inner = np.clip(random.normal(scale=0.5, size=(1100, 6)), -1, 1) * corners[-1]  # some lie on faces
    np.testing.assert_array_equal(jb.Hull(np.vstack([corners, inner])).vertices, corners)


def test_the_cheap_bound_holds_with_many_facets():
    normals = np.random.default_rng(0).normal(size=(600, 7))
    body = jb.Polytope(normals, np.linalg.norm(normals, axis=1))
    assert (body.lowest_bound(normals[:100]) <= body.lowest(normals[:100])).all()
