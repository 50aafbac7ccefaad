"""Exp3 for linear bandits: exponential weights on finitely many actions."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Literal

import numpy as np

from jaxbandit import kit
from jaxbandit.actions import ActionSet, Body, FiniteSet
from jaxbandit.actions.base import once_per_set
from jaxbandit.actions.frame import centred_frame
from jaxbandit.design import Design
from jaxbandit.design.covering import cover
from jaxbandit.errors import InputError
from jaxbandit.geometry.chart import Frame
from jaxbandit.inputs.fields import Floats, Matrix, Positive, component, words
from jaxbandit.policies.linear import LinearPolicy, State
from jaxbandit.protocols import Tuned


@component
class Covering:
    """A `cover` of the body, in a form that a spec can write."""

    resolution: Positive


@component
class LinearExp3(LinearPolicy):
    """Exp3 for linear bandits with Kiefer-Wolfowitz exploration (Lattimore and Szepesvári, chapter 27).

    On k actions of rank r, with the default tuning, expected regret is at most
    2 sqrt((r + 2 g) n log k), which is 2 sqrt(3 r n log k) for the optimal design.

    Args:
        learning_rate: eta, a number or an optax schedule. The default is sqrt(log k / ((r + 2 g) n)).
        rate_scale: instead of `learning_rate`, a multiple of the default.
        exploration: gamma, the chance of playing from the design. The default is min(1, eta g).
        design: "optimal", "uniform", a `Design`, points, or {"points": ..., "weights": ...}.
        estimator: a function of your own that gives the round's loss estimate, in place of Q^-1 A Y.
        support: the actions to play: "vertices", which on a finite set are all of them; given points; or
            {"resolution": ...} for a `cover` of a body. Regret is always against the whole action set.
    """

    _: KW_ONLY
    support: Annotated[Literal["vertices"] | Covering | Matrix, words("vertices")] = "vertices"

    def _played(self, actions: ActionSet) -> tuple[ActionSet, bool]:
        if isinstance(self.support, str):
            return _vertex_set(actions) if isinstance(actions, Body) else actions, True
        if isinstance(self.support, Covering):
            return _cover_set(actions, self.support.resolution), False
        if self.support.shape[1] != actions.dimension:
            raise InputError(
                f"the support's points have {self.support.shape[1]} coordinates, "
                f"but the actions have {actions.dimension}"
            )
        if (outside := np.flatnonzero(~actions.contains(self.support))).size:
            point = self.support[outside[0]]
            raise InputError(f"point {outside[0] + 1} of the support, {point}, is not an action")
        return FiniteSet(self.support), False

    def _complexity(self, played: ActionSet, horizon: int) -> float:
        return math.log(len(played.vertices))

    def _weights(self, actions: ActionSet, played: ActionSet, design: Design, rates: Floats) -> Tuned:
        weights = kit.FiniteWeights.of(actions, design, rates, played)
        if played is actions:
            return Tuned(State(weights))
        if isinstance(actions, Body):
            frame: Frame = actions.frame
            return Tuned(State(weights, kit.single(frame.from_actions(played.vertices).T)), frame=frame)
        from scipy.spatial import KDTree  # a slow import

        frame, points = centred_frame(actions)
        rows = KDTree(points).query(frame.from_actions(played.vertices))[1]
        return Tuned(State(weights, rows.astype(np.int32)))


# The points of a sweep differ in their tuning alone, and share all of these.


@once_per_set
def _vertex_set(body: Body) -> FiniteSet:
    return FiniteSet(body.vertices)


@once_per_set
def _cover_set(actions: ActionSet, resolution: float) -> FiniteSet:
    return FiniteSet(cover(actions, resolution))
