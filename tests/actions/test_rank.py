"""Rounding is not a dimension, and a thin direction is."""

import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.actions.centroid import centroid
from tests.actions.degenerate import incidence
from tests.actions.test_degenerate import EDGES, ROUTES, flows
from tests.actions.test_polytope import assert_same_rows

RANDOM = np.random.default_rng(0)
PLANE = RANDOM.normal(size=(9, 2)) @ RANDOM.normal(size=(2, 3))
AXES = np.linalg.qr(RANDOM.normal(size=(3, 3)))[0]
MILLISECONDS = [[1.7e12 + tick, side] for tick in range(3) for side in range(2)]
BALANCE, SUPPLY = incidence(EDGES, 6), np.array([1, 0, 0, 0, -1, 0])


def one_point_off_a_plane():
    points = np.random.default_rng(0).normal(size=(200_000, 2)) @ [[1, 0, 1], [0, 1, 1]]
    points[0, 2] += 1e-9
    return jb.FiniteSet(points)


# name: (how to build it, rank, affine dimension)
CASES = {
    "a coordinate that is always zero": (lambda: jb.Hull(np.column_stack([PLANE, np.zeros(9)])), 2, 2),
    "a far plane": (lambda: jb.Hull(PLANE + 1e9 * np.eye(3)[0]), 3, 2),
    "times in milliseconds": (lambda: jb.Hull(MILLISECONDS), 2, 2),
    "one point off a plane": (one_point_off_a_plane, 3, 3),
    "a far plane moved back": (lambda: jb.Affine(jb.Hull(PLANE + 1e6), np.eye(3), [-1e6] * 3), 2, 2),
    "a far disc moved back": (
        lambda: jb.Affine(jb.Ellipsoid(1e6 * AXES[:, 0], AXES[:, :2]), np.eye(3), AXES @ [-1e6, 1, 0]),
        *(2, 2),
    ),
    "a disc seen edge on": (lambda: jb.Affine(jb.Ellipsoid([0] * 3, AXES[:, :2]), AXES.T[1:]), 1, 1),
    "a thin ellipsoid": (lambda: jb.Ellipsoid([0] * 3, AXES * [1, 1, 1e-10]), 3, 3),
    "a box with a tiny fixed side": (lambda: jb.Box([0, 0, 1e-20], [1e30, 0, 1e-20]), 2, 1),
    "the hull of a polytope's vertices": (lambda: jb.Hull(flows().vertices), 3, 2),
    "what flows conserve": (lambda: jb.Affine(flows(), BALANCE, -SUPPLY), 0, 0),
    "flows beside what they conserve": (lambda: jb.Affine(flows(), np.vstack([np.eye(9), BALANCE])), 3, 2),
    "one edge, and a balance": (lambda: jb.Affine(flows(), [np.eye(9)[1], BALANCE[1]]), 1, 1),
}


@pytest.mark.parametrize("name", CASES)
def test_rank_and_affine_dimension(name):
    build, rank, affine_dimension = CASES[name]
    actions = build()
    assert (actions.rank, actions.affine_dimension) == (rank, affine_dimension)
    assert actions.contains(actions.minimise(np.eye(actions.dimension))).all()


def test_a_constant_coordinate_may_differ_in_its_last_digit():
    corners = np.array([[0, 0, 0.3], [1, 0, 0.1 + 0.2], [0, 1, 0.3], [1, 1, 0.3], [0.5, 2, 0.1 + 0.2]])
    house = jb.Hull(corners)
    assert_same_rows(house.chart.to_actions(house.chart.shape.vertices(2)), corners)
    np.testing.assert_allclose(centroid(house), [1 / 2, 7 / 9, 0.3])


def test_whole_numbers_stay_whole_under_a_map():
    np.testing.assert_array_equal(jb.Affine(jb.Hull(ROUTES), 3 * np.eye(9)).vertices, 3 * ROUTES)


@pytest.mark.parametrize("distance", [0, 1e8])
def test_a_disc_far_along_its_own_plane_keeps_its_design(distance):
    disc = jb.Ellipsoid(distance * AXES[:, 0] + AXES[:, 2], AXES[:, :2])
    design = jb.optimal_design(disc)
    assert design.g == pytest.approx(3)
    np.testing.assert_allclose(design.second_moment, design.points.T @ design.points / 4)
