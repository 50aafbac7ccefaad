"""A proven bound on a convex quadratic over a polytope, by semidefinite relaxation.

With v = (1, x), the slacks s = B v of the facets are non-negative, and so is s^T N s for every entrywise
non-negative N. If u E - P - B^T N B is positive semidefinite, where v^T E v = 1, then v^T P v <= u on the
polytope. ADMM looks for the least such u. The bound is then derived from the N that it found, so it holds
however far the iteration got.
"""

import numpy as np

from jaxbandit.actions import Facets
from jaxbandit.geometry.span import squared_norms
from jaxbandit.inputs.fields import Floats

MAX_STEPS = 3000
# Each step handles a matrix with this many rows and columns. Leaving facets out only loosens the bound.
MAX_FACETS = 1000


def relaxation_bound(centre: Floats, matrix: Floats, facets: Facets) -> float:
    """An upper bound on |centre + matrix @ x|^2 over the polytope."""
    nearest = np.argsort(facets.distances)[:MAX_FACETS]
    # In coordinates where B has orthonormal columns, every ADMM step is a projection.
    slacks, factor = np.linalg.qr(np.column_stack([facets.distances, -facets.normals])[nearest])
    inverse = np.linalg.inv(factor)
    image = np.column_stack([centre, matrix]) @ inverse
    objective, unit = image.T @ image, np.outer(inverse[0], inverse[0])
    normaliser = np.linalg.inv(np.linalg.cholesky(objective + unit))

    moment = np.outer(factor[:, 0], factor[:, 0])
    penalty = np.linalg.norm(objective) / np.linalg.norm(moment)
    cone, products = moment, slacks @ moment @ slacks.T
    best = np.inf
    for step in range(1, min(MAX_STEPS, 3 * 10**8 // len(slacks) ** 2) + 1):
        # `cone` and `products` each hold a projection and its multiplier, as positive and negative parts.
        values, vectors = np.linalg.eigh(cone)
        reflected = (vectors * np.abs(values)) @ vectors.T + slacks.T @ np.abs(products) @ slacks
        moment = (reflected + objective / penalty) / 2
        multiplier = ((moment * unit).sum() - 1) / (unit * unit).sum()
        moment -= multiplier * unit
        cone = cone + 1.6 * (moment - (vectors * np.maximum(values, 0)) @ vectors.T)
        products = products + 1.6 * (slacks @ moment @ slacks.T - np.maximum(products, 0))
        if step % 25 == 0:
            level = 2 * penalty * multiplier
            remainder = level * unit - objective + penalty * slacks.T @ np.minimum(products, 0) @ slacks
            # remainder + error (P + E) is semidefinite, so (1 - error) v^T P v <= level + error.
            error = max(0.0, -np.linalg.eigvalsh(normaliser @ remainder @ normaliser.T)[0]) + 1e-12
            if error < 1:
                best = min(best, (level + error) / (1 - error))
            if error < 1e-4 and abs(best - (moment * objective).sum()) < 1e-4 * best:
                return best
    return min(best, _box_bound(centre, matrix, facets))


def _box_bound(centre: Floats, matrix: Floats, facets: Facets) -> float:
    """Maximise each coordinate's square on its own: loose, but always finite."""
    low, high = (centre + np.einsum("ij,ij->i", facets.minimise(sign * matrix), matrix) for sign in (1, -1))
    return squared_norms(np.maximum(-low, high)[None])[0]
