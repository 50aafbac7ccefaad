"""Exponential weights for linear bandits (Lattimore and Szepesvári, chapter 27).

Linear Exp3 and continuous exponential weights are this one algorithm over different measures:

    P_t      = (1 - gamma) W_t + gamma pi,  with W_t(da) proportional to exp(-eta <a, sum of estimates>) da
    estimate = Q_t^-1 A_t Y_t,              with Q_t = E[a a^T] under P_t
"""

import math
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY
from functools import partial
from typing import Annotated, Literal, NamedTuple

import numpy as np

from jaxbandit.actions import ActionSet, Body
from jaxbandit.actions.frame import Frame
from jaxbandit.design import Design, carried_to, default_design, given_design, uniform_design
from jaxbandit.errors import InputError, TuningWarning
from jaxbandit.inputs.code import Function
from jaxbandit.inputs.fields import Floats, Matrix, Vector, component, words
from jaxbandit.numerics.pytree import single
from jaxbandit.policies.estimator import Estimator
from jaxbandit.policies.fixed import fixed_plan
from jaxbandit.policies.linear_player import LinearPlayer
from jaxbandit.policies.tuning import ExponentialWeights, weights_bound
from jaxbandit.protocols import Plan
from jaxbandit.sampling.exploration import explorer_for
from jaxbandit.sampling.measure import Measure

MAX_RANK = 128


@component
class OwnDesign:
    """A design of the user's: points of the action set, and their weights (equal ones by default)."""

    points: Matrix
    weights: Vector | None = None


class Weighting(NamedTuple):
    """A measure, and what the engine and the result need to know about it."""

    measure: Measure
    frame: Frame
    design_points: Floats  # in the frame
    refresh_interval: int = 128
    parameters: Mapping[str, float] = {}


@component
class LinearWeights(ExponentialWeights):
    """What the linear policies share. Each says what it plays, how large that is, and how it is weighed."""

    _: KW_ONLY
    design: Annotated[
        Literal["optimal", "uniform"] | Design | OwnDesign | Matrix, words("optimal", "uniform")
    ] = "optimal"
    estimator: Function | None = None

    @abstractmethod
    def _played(self, actions: ActionSet) -> tuple[ActionSet, bool]:
        """The part of the action set that the policy plays, and whether it always holds a best action."""

    @abstractmethod
    def _complexity(self, played: ActionSet, horizon: int) -> float:
        """C, the cost of not knowing the best action."""

    @abstractmethod
    def _weighting(self, played: ActionSet, design: Design, rates: Floats) -> Weighting: ...

    def prepare(self, actions: ActionSet, horizon: int) -> Plan:
        played, holds_best = self._played(actions)
        if played.affine_dimension == 0:
            return fixed_plan(played, is_best=holds_best)
        # The affine dimension is known sooner.
        if (rank := played.affine_dimension) > MAX_RANK or (rank := played.rank) > MAX_RANK:
            raise InputError(f"the actions have rank {rank} or more, and the limit is {MAX_RANK}")
        design = self._design(actions if holds_best else played, played)
        complexity = self._complexity(played, horizon)
        rank, g = design.rank, design.g
        # Past 1 / g no exploration is enough for the proof, so the default stops there.
        rates = self.learning_rates(min(math.sqrt(complexity / ((rank + 2 * g) * horizon)), 1 / g), horizon)
        explorations = np.minimum(1, rates * g) if self.exploration is None else np.array([self.exploration])
        if self.exploration is None and explorations.mean() > 0.5:
            warnings.warn(
                f"{type(self).__name__} will explore in {explorations.mean():.0%} of its {horizon:,} rounds "
                f"(learning rate x g, with g = {g:.3g}), so it may do little better than uniform play. "
                "Use a longer horizon or a lower learning rate, or set `exploration`.",
                TuningWarning,
                stacklevel=2,
            )
        measure, frame, design_points, interval, parameters = self._weighting(played, design, rates)
        explorer, costs = explorer_for(design, design_points), _round_costs(rates, explorations, design)
        proven = holds_best and not self.estimator and (rates * g <= explorations * (1 + 1e-9)).all()
        placed = design.whitened.dual @ np.column_stack([frame.matrix, frame.offset])
        arrays = map(single, (rates, explorations, design.weights @ design_points, np.linalg.pinv(placed).T))
        estimator = Estimator.of(self.estimator, design.whitened) if self.estimator else None
        count = 0 if isinstance(played, Body) else len(played.vertices)
        return Plan(
            LinearPlayer(measure, explorer, *arrays, estimator, rank),  # type: ignore[call-arg]
            refresh_interval=interval,
            frame=frame,
            parameters={"learning_rate": rates[-1], "exploration": explorations[-1], "g": g, **parameters},
            bound=weights_bound(complexity, rates, costs) if proven else None,
            translate=partial(_in_user_coordinates, design, frame, count),
            review=self._warn_if_singular,
        )

    def _warn_if_singular(self, plan: Plan, regret: Floats, diagnostics: Mapping[str, Floats]) -> None:
        if affected := np.count_nonzero(diagnostics["singular_share"]):
            warnings.warn(
                f"Q_t was singular in float32 in {affected:,} of {len(regret):,} "
                "runs, so their loss estimates left out some directions. More exploration prevents it.",
                TuningWarning,
                stacklevel=2,
            )

    def _design(self, actions: ActionSet, played: ActionSet) -> Design:
        if isinstance(self.design, str):
            return default_design(actions, played) if self.design == "optimal" else uniform_design(played)
        if isinstance(self.design, Design):
            return carried_to(played, self.design)
        if isinstance(self.design, np.ndarray):
            return given_design(played, self.design)
        return given_design(played, self.design.points, self.design.weights)


def _round_costs(rates: Floats, explorations: Floats, design: Design) -> Floats:
    """What each round adds to the bound: the variance of its estimate, and its exploration."""
    if len(explorations) == 1:
        return rates * design.rank + 2 * explorations
    # A constant gamma cancels the 1 / (1 - gamma) in the variance under W_t. A changing one does not.
    with np.errstate(divide="ignore"):
        variance = np.minimum(design.rank / (1 - explorations), design.g / explorations)
    return (math.e - 2) * rates * variance + 2 * explorations


def _in_user_coordinates(
    design: Design, frame: Frame, count: int, shown: dict[str, Floats]
) -> dict[str, Floats]:
    """A trace's variables. `count` is the number of actions, where they are finitely many."""
    basis, dual = design.whitened
    exploration = shown.pop("exploration")[:, None]
    shown |= {"Q": basis @ shown["Q"] @ basis.T, **{key: shown[key] @ dual for key in ("estimate", "theta")}}
    if "particles" in shown:
        shown["particles"] = frame.to_actions(shown["particles"])
    elif "weights" in shown and design.indices is not None:
        explored = np.bincount(design.indices, design.weights, count)
        shown["probabilities"] = (1 - exploration) * shown.pop("weights")[:, :count] + exploration * explored
    return shown
