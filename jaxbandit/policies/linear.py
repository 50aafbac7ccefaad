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
from typing import Annotated, Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import kit
from jaxbandit.actions import ActionSet
from jaxbandit.design import Design, carried_to, default_design, given_design, uniform_design
from jaxbandit.errors import InputError, TuningWarning
from jaxbandit.inputs.code import Function
from jaxbandit.inputs.fields import Floats, Matrix, Vector, component, words
from jaxbandit.kit.estimator import Estimator
from jaxbandit.kit.tuning import ExponentialWeights
from jaxbandit.policies.fixed import only_action
from jaxbandit.protocols import Choice, Tuned

MAX_RANK = 128


@component
class OwnDesign:
    """A design of the user's: points of the action set, and their weights (equal ones by default)."""

    points: Matrix
    weights: Vector | None = None


class State(NamedTuple):
    weights: kit.LinearWeights
    # If the weights lie on only k of the actions: their (k,) row numbers, or on a body the (m, k) points.
    actions: Array | None = None
    exploration: Any = None  # gamma
    estimator: Estimator | None = None
    was_singular: Any = np.float32(0)  # 1 once a singular Q_t has cut an estimate short


@component
class LinearPolicy(ExponentialWeights):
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
    def _weights(self, actions: ActionSet, played: ActionSet, design: Design, rates: Floats) -> Tuned:
        """The first two fields of the state, with their frame and parameters."""

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        played, holds_best = self._played(actions)
        if played.affine_dimension == 0:
            return only_action(actions, None if holds_best else played.vertices[0])
        # The affine dimension is quicker to find than the rank, and never larger.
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
        tuned = self._weights(actions, played, design, rates)
        costs = _round_costs(rates, explorations, design)
        # The proof needs the usual estimate, and gamma >= eta g.
        proven = holds_best and not self.estimator and (rates * g <= explorations * (1 + 1e-9)).all()
        estimator = Estimator.of(self.estimator, actions.dimension) if self.estimator else None
        return Tuned(
            tuned.state._replace(exploration=kit.Schedule.of(explorations), estimator=estimator),
            frame=tuned.frame,
            parameters={
                "learning_rate": rates[-1],
                "exploration": explorations[-1],
                "g": g,
                **tuned.parameters,
            },
            bound=kit.weights_bound(complexity, rates, costs) if proven else None,
            review=self._warn_if_singular,
        )

    def act(self, state: State, key: Array, round: Array) -> Choice:
        P = state.weights.softmax(round).mix(state.exploration.at(round))
        drawn = P.draw(key)
        action = drawn if state.actions is None else kit.pick(state.actions, drawn, axis=-1)
        return Choice(action, memo=(P, drawn), drawn_from=P, drawn=drawn)

    def update(self, state: State, action: Array, loss: Array, round: Array, *, memo: Any) -> State:
        P, drawn = memo
        weights = state.weights.add(_estimate(state, P, drawn, loss, round))
        # A loss of zero has an estimate of zero, whatever Q_t is.
        is_singular = P.solution(P.whitened(drawn)).is_singular & (loss != 0)
        return state._replace(weights=weights, was_singular=jnp.where(is_singular, 1, state.was_singular))

    def diagnostics(self, state: State) -> Mapping[str, Array]:
        return {"singular_share": state.was_singular}

    def inspect(
        self, state: State, action: Array, loss: Array, round: Array, *, memo: Any
    ) -> Mapping[str, Array]:
        P, drawn = memo
        return {"estimate": kit.product(_estimate(state, P, drawn, loss, round), P.whitening.dual)}

    def _warn_if_singular(self, tuned: Tuned, regret: Floats, diagnostics: Mapping[str, Floats]) -> None:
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


def _estimate(state: State, P: kit.LinearDistribution, drawn: Array, loss: Array, round: Array) -> Array:
    """Q_t^-1 A_t Y_t, or the user's own estimate."""
    return state.estimator(P, drawn, loss, round) if state.estimator else P.solve(drawn) * loss


def _round_costs(rates: Floats, explorations: Floats, design: Design) -> Floats:
    """What each round adds to the bound: the variance of its estimate, and its exploration."""
    if len(explorations) == 1:
        return rates * design.rank + 2 * explorations
    # A constant gamma cancels the 1 / (1 - gamma) in the variance under W_t. A changing one does not.
    with np.errstate(divide="ignore"):
        variance = np.minimum(design.rank / (1 - explorations), design.g / explorations)
    return (math.e - 2) * rates * variance + 2 * explorations
