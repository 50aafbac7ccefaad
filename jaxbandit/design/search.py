"""A design on a body whose vertices cannot be listed: Frank-Wolfe, with a search for far points.

The search finds local maxima of the leverage and so certifies nothing. The caller bounds g afterwards.
"""

from functools import partial

import numpy as np

from jaxbandit.actions import Chart, Facets
from jaxbandit.design.frank_wolfe import frank_wolfe
from jaxbandit.design.newton import whitener
from jaxbandit.design.specks import without_specks
from jaxbandit.geometry.span import span_of, squared_norms
from jaxbandit.inputs.fields import Floats

MAX_ROUNDS = 12


def search(chart: Chart, tol: float) -> tuple[Floats, Floats]:
    """The actions and weights of a nearly optimal design."""
    shape, m = chart.shape, chart.dimension
    centre, matrix = chart.span.dual @ chart.offset, chart.span.dual @ chart.matrix
    minimise = partial(_slide, shape) if isinstance(shape, Facets) else shape.minimise
    # The certificate is looser than this, so more accuracy would be wasted.
    tol = max(tol, 1e-3 if m > 4 else 1e-5)
    random = np.random.default_rng(0)
    starts = min(m * (m + 8), 1500) if isinstance(shape, Facets) else 10 * m
    points = shape.minimise(np.vstack([np.eye(m), -np.eye(m)]))
    points = np.vstack([points, minimise(random.normal(size=(starts, m)))])
    for _ in range(MAX_ROUNDS):
        coordinates = centre + points @ matrix.T
        indices, weights, _, _ = frank_wolfe(coordinates, span_of(coordinates), tol, sparse=True)
        support = points[indices]
        whitening = whitener(coordinates[indices], weights)
        white_centre, white_matrix = centre @ whitening, whitening.T @ matrix
        found = np.vstack([support, minimise(random.normal(size=(starts, m)))])
        for _ in range(3):  # a convex function grows on moving to the maximiser of its linearisation
            found = minimise(-(white_centre + found @ white_matrix.T) @ white_matrix)
        leverage = squared_norms(white_centre + found @ white_matrix.T)
        if isinstance(shape, Facets):  # finish the best few with exact linear programs
            best = white_centre + found[np.argsort(-leverage)[: 2 * m]] @ white_matrix.T
            found = np.vstack([found, shape.minimise(-best @ white_matrix)])
            leverage = squared_norms(white_centre + found @ white_matrix.T)
        if leverage.max() <= 1 + 2 * tol:
            break
        points = np.vstack([points, found[leverage > 1]])
    weights = without_specks(weights)
    support, weights = support[weights > 0], weights[weights > 0] / len(centre)
    actions = chart.to_actions(support)
    if chart.centred and shape.holds(-support).all():
        return np.vstack([actions, -actions]), np.tile(weights / 2, 2)
    return actions, weights


def _slide(facets: Facets, directions: Floats) -> Floats:
    """Roll downhill from the centre, staying on each facet met, to a vertex near the minimiser."""
    count, m = directions.shape
    points, velocity = np.zeros((count, m)), -directions
    met = np.zeros((count, m, m))  # an orthonormal basis of the normals met so far
    for step in range(m):
        speed = np.linalg.norm(velocity, axis=1, keepdims=True)
        velocity = velocity / np.where(speed > 1e-9, speed, np.inf)
        approach = velocity @ facets.normals.T
        slack = np.maximum(facets.distances - points @ facets.normals.T, 0.0)
        times = np.divide(slack, approach, out=np.full_like(slack, np.inf), where=approach > 1e-6)
        points += np.nan_to_num(times.min(axis=1, keepdims=True), posinf=0.0) * velocity
        normal, earlier = facets.normals[times.argmin(axis=1)], met[:, :step]
        normal = normal - ((earlier @ normal[:, :, None]).mT @ earlier)[:, 0]
        met[:, step] = normal / np.maximum(np.linalg.norm(normal, axis=1, keepdims=True), 1e-9)
        velocity -= np.einsum("ij,ij->i", velocity, met[:, step])[:, None] * met[:, step]
    # Glancing facets were ignored above: pull any point that crossed one back inside.
    return points / np.maximum((points @ facets.normals.T / facets.distances).max(axis=1, keepdims=True), 1)
