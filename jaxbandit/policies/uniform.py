"""Uniform play: the regret of learning nothing."""

from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from jaxbandit import kit
from jaxbandit.actions import ActionSet, Arms, Body
from jaxbandit.inputs.fields import component
from jaxbandit.kit.uniform import UniformIndex
from jaxbandit.policies.fixed import only_action
from jaxbandit.protocols import SingleRunPolicy, Tuned


@component
class Uniform(SingleRunPolicy):
    """Play uniformly at random: on arms, on the rows of a finite set, or on the volume of a body.

    Boxes, balls, simplices and their affine images have exact, independent draws. On other bodies each run
    plays 64 or more Markov chains in turn, and moves each until it has forgotten its last turn.
    """

    is_independent: ClassVar[bool] = True

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        if isinstance(actions, Arms):
            return Tuned(UniformIndex(actions.k))
        if actions.affine_dimension == 0:
            return only_action(actions)
        if isinstance(actions, Body):
            return Tuned(kit.uniform_on(actions, self.is_independent), frame=actions.chart)
        return Tuned(UniformIndex(len(actions.vertices)))

    def act(self, state: Any, key: Array, round: Array) -> Array:
        return state.draw(key, round)

    def update(self, state: Any, action: Array, loss: Array, round: Array) -> Any:
        return state

    def inspect(self, state: Any, action: Array, loss: Array, round: Array) -> Mapping[str, Array]:
        if isinstance(state, UniformIndex):
            return {"probabilities": jnp.full(state.count, 1 / state.count)}
        return {}


class UniformOnAverage(Uniform):
    """Uniform play for its mean regret alone, which correlated draws do not change."""

    is_independent = False
