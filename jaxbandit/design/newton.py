"""The optimal weights on a small working set of points.

These functions maximise log det M - sum(w) over w >= 0, where M = sum(w a a^T). At the optimum the
weights sum to the rank, and every leverage a^T M^-1 a is at most 1.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from jaxbandit.geometry.span import squared_norms
from jaxbandit.inputs.fields import Floats

# This many more points in a Newton system cost too little to be worth avoiding.
SPARE_POINTS = 200


def whitener(points: Floats, weights: Floats) -> Floats:
    """A matrix W such that the rows of `points @ W` have M = I."""
    factor, failed = lapack.dpotrf((points.T * weights) @ points)
    if failed:
        raise np.linalg.LinAlgError("the weighted points do not span")
    return lapack.dtrtri(factor)[0]


def reweigh(points: Floats, weights: Floats, steps: int) -> Floats:
    """Titterington's multiplicative steps: cheap, monotone, and blind to the order of the points."""
    for _ in range(steps):
        weights = weights * squared_norms(points @ whitener(points, weights))
    return weights


def interior_point(points: Floats, weights: Floats, tol: float) -> Floats:
    """Weights under which no leverage exceeds 1 + tol, by Mehrotra's method from `weights`."""
    count, rank = points.shape
    weights, slack = np.maximum(weights, tol / count), None
    for _ in range(60):
        whitened = points @ whitener(points, weights)
        gradient = squared_norms(whitened) - 1
        # The second test makes the weights outside the support small enough to be dropped.
        if gradient.max() <= tol and weights @ np.abs(gradient) <= tol:
            break
        if slack is None:
            slack = np.maximum(-gradient, 0) + max(gradient.max(), tol) / 2
        ratio = slack / weights
        try:
            solve = newton_solver(whitened, ratio)
        except np.linalg.LinAlgError:
            break
        step = solve(gradient)
        slack_step = -slack - ratio * step
        gap = weights @ slack
        reached = (weights + _reach(weights, step) * step) @ (slack + _reach(slack, slack_step) * slack_step)
        target = max((reached / gap) ** 2 * gap, tol / 20) / count
        push = (target - step * slack_step) / weights
        step = solve(gradient + push)
        slack_step = push - slack - ratio * step
        weights = weights + _reach(weights, step, 0.99) * step
        slack = slack + _reach(slack, slack_step, 0.99) * slack_step
    return weights * (rank / weights.sum())


def newton_solver(whitened: Floats, diagonal: Floats) -> Callable[[Floats], Floats]:
    """What solves (H + diag(diagonal)) x = b, where H_ij = <a_i, a_j>^2 is minus the Hessian."""
    count, rank = whitened.shape
    # The floor keeps the system definite where the optimum is not unique.
    diagonal = diagonal + 1e-13
    if count <= rank * (rank + 1) + SPARE_POINTS:
        return _solver(squared_products(whitened), diagonal)
    # H = P P^T, where P has only r(r+1)/2 columns, so Woodbury's identity leaves a smaller system.
    first, second = np.triu_indices(rank)
    root = np.sqrt(diagonal)
    scaled = whitened[:, first] * whitened[:, second] * np.sqrt(2 - (first == second)) / root[:, None]
    solve = _solver(scaled.T @ scaled, 1.0)
    return lambda target: (target / root - scaled @ solve((target / root) @ scaled)) / root


def newton_cost(count: int, rank: int) -> int:
    """Roughly how many multiplications `newton_solver` takes."""
    return count * min(count, rank * (rank + 1) // 2) ** 2


def squared_products(points: Floats) -> Floats:
    """The lower triangle of the matrix of <a_i, a_j>^2."""
    products = blas.dsyrk(1.0, points.T, trans=1, lower=1)
    products *= products
    return products


def _solver(matrix: Floats, diagonal: Floats | float) -> Callable[[Floats], Floats]:
    matrix.flat[:: len(matrix) + 1] += diagonal
    factor, failed = lapack.dpotrf(matrix, lower=1, overwrite_a=1, clean=0)
    if failed:
        raise np.linalg.LinAlgError("the Newton system is singular")
    return lambda target: lapack.dpotrs(factor, target, lower=1)[0]


def _reach(values: Floats, step: Floats, share: float = 1.0) -> float:
    """How much of `step` can be taken, going at most `share` of the way to zero."""
    return share / max(share, -(step / values).min())


def caratheodory(points: Floats, weights: Floats) -> Floats:
    """Weights with the same M and no greater sum, of which at most r(r+1)/2 are positive."""
    rank, support = points.shape[1], np.flatnonzero(weights)
    if len(support) <= rank * (rank + 1) // 2:
        return weights.copy()
    first, second = np.triu_indices(rank)
    whitened, weights = points[support] @ whitener(points, weights), weights[support]
    products = whitened[:, first] * whitened[:, second]
    moves = np.linalg.qr(products, mode="complete")[0][:, len(first) :].T.copy()
    for done, move in enumerate(moves, start=1):
        move = move if move.sum() >= 0 else -move
        emptied = np.divide(weights, move, out=np.full(len(move), np.inf), where=move > 1e-11).argmin()
        weights = np.maximum(weights - weights[emptied] / move[emptied] * move, 0.0)
        weights[emptied] = 0.0
        # A reflection leaves the remaining moves orthonormal, and zero at the emptied point.
        rest = moves[done - 1 :]
        normal = rest[:, emptied].copy()
        normal[0] += np.copysign(np.linalg.norm(normal), normal[0])
        rest -= np.outer(normal, 2 / (normal @ normal) * (normal @ rest))
        rest[1:, emptied] = 0.0
    return np.bincount(support, weights, len(points)).astype(np.float64)
