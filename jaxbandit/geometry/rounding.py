"""Coordinates in which a polytope's largest inscribed ellipsoid is about the unit ball."""

import numpy as np

from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.shapes import Cube, Facets
from jaxbandit.geometry.span import squared_norms
from jaxbandit.inputs.fields import Floats


def rounded(point: Floats, basis: Floats, rows: Floats) -> Chart:
    """A well-rounded chart of the bounded polytope {point + basis @ x : rows @ x <= 1}."""
    if basis.shape[1] == 0:
        return Chart(point, basis, Cube())
    # Equal weights give the analytic centre, which is exact on a symmetric polytope. Moving the weights
    # towards the facets' leverages then approaches John's conditions for the largest ellipsoid.
    weights = np.ones(len(rows))
    reweightings = 0
    for _ in range(1000):
        whitening, step, error = newton_step(rows, weights)
        basis, rows = basis @ whitening, rows @ whitening
        point, rows = point + basis @ step, rows / (1 - rows @ step)[:, None]
        if error < (1e-2 if reweightings else 1e-9):
            leverages = squared_norms(rows)
            if reweightings == 100 or (reweightings and leverages.max() < 1.02):
                break
            weights = np.maximum(weights * leverages, 1e-6 / len(rows))
            reweightings += 1
    rows = rows[squared_norms(rows) > 1e-30]  # the others are too far away to be facets
    lengths = np.sqrt(squared_norms(rows))
    basis = basis / lengths.max()
    point = np.where(np.abs(point) < 1e-13 * np.abs(basis).sum(axis=1), 0.0, point)
    return Chart(point, basis, Facets(rows / lengths[:, None], lengths.max() / lengths))


def newton_step(rows: Floats, weights: Floats) -> tuple[Floats, Floats, float]:
    """A damped step from 0 towards the weighted analytic centre of {rows @ x <= 1}.

    Returns axes in which the barrier's Hessian is the identity, the step in them, and its undamped length.
    """
    whitening = np.linalg.inv(np.linalg.qr(np.sqrt(weights)[:, None] * rows, mode="r"))
    step = -(weights @ rows) @ whitening
    return whitening, step / (1 + np.abs(rows @ (whitening @ step)).max()), float(np.linalg.norm(step))
