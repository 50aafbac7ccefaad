"""The designs that users and policies ask for, on any action set."""

import numbers
import sys
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from jaxbandit.actions import ActionSet, Arms, Body, Cube, Finite, FiniteSet, Membership, UnitBall
from jaxbandit.design.blas import one_thread
from jaxbandit.design.bodies import ball_design, body_design, certified, cube_design
from jaxbandit.design.finite import balanced_design, design_on, sparse_design
from jaxbandit.design.measure import CubeDesign, Design, equal_weights
from jaxbandit.errors import InputError, SimulationError
from jaxbandit.geometry.span import span_of
from jaxbandit.inputs.arrays import as_array, claimed_shape

if TYPE_CHECKING:
    from jaxbandit.design.device import DesignStack

TOL = 1e-6
# Points written with six digits are tied only this closely, and their rounding should not choose the design.
TIE_TOL = 1e-5


@overload
def optimal_design(actions: ActionSet, tol: float | None = ..., *, sparse: bool = ...) -> Design: ...
@overload
def optimal_design(actions: ArrayLike, tol: float | None = ..., *, sparse: bool = ...) -> Any: ...
def optimal_design(
    actions: ActionSet | ArrayLike, tol: float | None = None, *, sparse: bool = False
) -> "Design | DesignStack":
    """The Kiefer-Wolfowitz design: the distribution that minimises g = max a^T Q^-1 a.

    It is the design that the linear policies explore with. Where several are optimal, it spreads its
    weight over the tied points, whatever their order, and is symmetric if the set is.

    Args:
        actions: an action set, or a (k, d) array of points. A (..., k, d) stack of point sets, or points
            under `jit` or `vmap`, go to `design_stack`, with a `tol` of at least 1e-4.
        tol: the design has g <= rank (1 + tol). The default is 1e-6, or up to 1e-5 where that keeps rounded
            points tied. On a body whose vertices are too many to list, the design is the best that could be
            found, and `g` is a proven upper bound.
        sparse: break ties instead, so that a finite set's design has at most rank (rank + 1) / 2 points.
            Q is the same, but the mean can differ, and a policy's regret with it.

    Raises:
        SimulationError: if rounding keeps the solver from reaching `tol`.

    Example:
        >>> design = optimal_design([[1, 0], [0, 1], [0.5, 0.5]])
        >>> design.indices.tolist(), design.weights.round(6).tolist(), round(design.g, 5)
        ([0, 1], [0.5, 0.5], 2.0)
    """
    tol, tie_tol = (TOL, TIE_TOL) if tol is None else (tol, tol)
    if not (isinstance(tol, numbers.Real) and 1e-12 <= float(tol) < np.inf):
        raise InputError(f"tol is {tol!r}, but it must be finite and at least 1e-12")
    if _is_traced(actions):
        return _on_device(actions, tol, sparse)
    if len(shape := claimed_shape(actions)) > 2:
        return _on_device(as_array(actions, len(shape), "the stack of point sets"), tol, sparse)
    actions = _as_action_set(actions)
    if isinstance(actions, Arms):
        return uniform_design(actions)
    solve = sparse_design if sparse else partial(balanced_design, tie_tol=tie_tol)
    with one_thread():
        if not isinstance(actions, Body):
            return solve(actions.vertices, actions.span, tol)
        design = body_design(actions, tol, solve)
        return design.abridged() if sparse and isinstance(design, CubeDesign) else design


def uniform_design(actions: ActionSet | ArrayLike) -> Design:
    """Equal weights on a finite set's points, a polytope's vertices, or the ends of an ellipsoid's axes."""
    actions = _as_action_set(actions)
    if not isinstance(actions, Body):
        count = len(actions.vertices)
        return design_on(actions.vertices, actions.span, np.arange(count), equal_weights(count))
    if actions.generators is None:
        match actions.chart.shape:
            case Cube():
                return cube_design(actions)
            case UnitBall():
                return ball_design(actions)
            case Membership():
                raise InputError(
                    "a body given by a membership test has no uniform design: use the optimal one"
                )
    return certified(actions, actions.vertices)


def given_design(
    actions: ActionSet | ArrayLike, points: ArrayLike, weights: ArrayLike | None = None
) -> Design:
    """The user's own design, checked against the action set. The weights default to equal ones."""
    actions, points = _as_action_set(actions), as_array(points, 2, "the design's points")
    if points.shape[1] != actions.dimension:
        raise InputError(
            f"the design's points have shape {points.shape}, but actions have {actions.dimension} coordinates"
        )
    weights = equal_weights(len(points)) if weights is None else weights
    weights = as_array(weights, 1, "the design's weights")
    if len(weights) != len(points):
        raise InputError(f"the design has {len(points)} points but {len(weights)} weights")
    if weights.min() < 0 or abs(weights.sum() - 1) > 1e-4:
        raise InputError(
            f"the design's weights must be non-negative and sum to 1, but the least is {weights.min():g} "
            f"and the sum is {weights.sum():g}"
        )
    if (outside := np.flatnonzero(~actions.contains(points))).size:
        raise InputError(
            f"point {outside[0] + 1} of the design, {points[outside[0]]}, is not an action that can be played"
        )
    points, weights = points[weights > 0], weights[weights > 0] / weights.sum()
    if isinstance(actions, Body):
        _check_spans(actions, points)
        return certified(actions, points, weights)
    rows = actions.locate(points) if isinstance(actions, Finite) else points.argmax(axis=1)
    indices, merged = np.unique(rows, return_inverse=True)
    _check_spans(actions, actions.vertices[indices])
    weights = np.bincount(merged, weights).astype(np.float64)
    return design_on(actions.vertices, actions.span, indices, weights)


def _check_spans(actions: ActionSet, points: np.ndarray) -> None:
    coordinates = points @ actions.span.dual.T
    rank = min(np.linalg.matrix_rank(coordinates, tol=1e-10) if actions.rank else 0, span_of(points).rank)
    if rank < actions.rank:
        raise InputError(
            f"the design spans {rank} dimensions but the actions span {actions.rank}, so some losses "
            "could never be estimated: give weight to more points"
        )


def _is_traced(value: Any) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].core.Tracer)


def _on_device(points: Any, tol: float, sparse: bool) -> "DesignStack":
    from jaxbandit.design.device import design_stack

    if sparse:
        raise InputError("sparse=True takes one set of points at a time, outside `jit` and `vmap`")
    designs = design_stack(points, max(tol, 1e-4))
    if not _is_traced(designs.converged) and not designs.converged.all():
        index = np.argwhere(~np.asarray(designs.converged))[0].tolist()
        raise SimulationError(f"the design for the set at index {index} did not converge")
    return designs


def _as_action_set(actions: ActionSet | ArrayLike) -> ActionSet:
    return actions if isinstance(actions, ActionSet) else FiniteSet(actions)  # type: ignore[arg-type]
