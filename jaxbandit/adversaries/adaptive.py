"""An adversary that punishes what was played lately."""

from dataclasses import KW_ONLY, replace
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from jaxbandit.actions import ActionSet, Arms, Span
from jaxbandit.actions.base import once_per_set
from jaxbandit.design import default_design
from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import TOLERANCE
from jaxbandit.inputs.fields import Floats, NonNegative, Positive, Vector, component
from jaxbandit.kit.given import check_coins, fixed_losses
from jaxbandit.kit.losses import Coins
from jaxbandit.protocols import Game, SingleRunAdversary
from jaxbandit.pytrees import pytree, single

# A float32 average over more rounds would lose its smaller steps.
Memory = Annotated[Positive, pydantic.Field(ge=1, le=10_000)]


@pytree
class State:
    average: Array  # of the recent actions
    fixed: Array
    strength: Array
    rate: Array  # 1 / memory
    room: Array | None  # for coins, 1 - fixed


@component
class Adaptive(SingleRunAdversary):
    """Each action's mean loss grows with its likeness to the actions of the last few rounds.

    The mean loss vector is `losses + strength * K @ average`. After each round, the average moves
    1 / memory of the way to the action played; it starts at zero. K is the identity on `Arms`. Elsewhere it
    is Q^-1 / g of the optimal design, so that no two actions have a likeness beyond 1 or -1.

    Args:
        losses: (d,) a fixed part of the mean loss vector; zero by default.
        rewards: instead of losses. The loss is 1 - reward on `Arms`, and -reward elsewhere.
        memory: about how many rounds it remembers. With 1, it reacts to the last action alone.
        strength: the most that the reaction changes a loss. It defaults to the room that the fixed part
            leaves in the range: [0, 1] on `Arms`, and [-1, 1] elsewhere.
        bernoulli: on `Arms`, show a loss of 0 or 1 with that mean.
        rescale: bring the losses into range first. Regret is still reported in their own units.

    Example:
        >>> congestion = Adaptive([0.1, 0.3, 0.5], memory=50, bernoulli=True)
    """

    losses: Vector | None = None
    _: KW_ONLY
    rewards: Vector | None = None
    memory: Memory = 1.0
    strength: NonNegative | None = None
    bernoulli: bool = False
    rescale: bool = False

    def __post_init__(self) -> None:
        if self.losses is not None and self.rewards is not None:
            raise InputError("Adaptive takes losses or rewards, not both")
        if self.rescale and self.strength is None:
            raise InputError("with rescale=True there is no range for the reaction to fill: give `strength`")

    def init(self, actions: ActionSet, horizon: int) -> Game:
        check_coins(actions, self.bernoulli)
        fixed, strength, scale = self._in_model(actions)
        likeness = None if isinstance(actions, Arms) else _likeness(actions)
        fixed = fixed @ likeness.basis if likeness else fixed
        room = single(1 - fixed) if self.bernoulli else None
        state = State(
            single(np.zeros_like(fixed)), single(fixed), single(strength), single(1 / self.memory), room
        )
        return Game(state, scale=scale, coordinates=likeness.dual if likeness else None)

    def mean(self, state: State, round: Array) -> Array:
        return state.fixed + state.strength * state.average

    def draw(self, state: State, mean: Array, key: Array, round: Array) -> Any:
        return mean if state.room is None else Coins(key, mean, state.room - state.strength * state.average)

    def update(self, state: State, action: Array, key: Array, round: Array) -> State:
        point = action if action.ndim else jnp.float32(jnp.arange(len(state.average)) == action)
        return replace(state, average=state.average + state.rate * (point - state.average))

    def _in_model(self, actions: ActionSet) -> tuple[Floats, float, float]:
        """The fixed part and the strength in the model's units, and `Game.scale`."""
        given = self.losses if self.rewards is None else self.rewards
        given = np.zeros(actions.dimension) if given is None else given
        fixed = fixed_losses(actions, given, self.rewards is not None, self.rescale)
        low, high = actions.loss_range(fixed[None])
        shift = low if self.rescale and isinstance(actions, Arms) else 0.0
        used = high - shift if isinstance(actions, Arms) else max(-low, high)
        strength = 1 - used if self.strength is None else self.strength
        if self.rescale:
            scale = (used + strength) or 1.0
            return (fixed - shift) / scale, strength / scale, scale
        if used + strength > 1 + TOLERANCE or (self.strength is None and strength <= TOLERANCE):
            raise InputError(
                f"the fixed losses reach {used:.7g}, which leaves room for a strength of {1 - used:.7g} at "
                "most: make them or the strength smaller, or give `strength` with rescale=True"
            )
        return fixed, strength, 1.0


@once_per_set
def _likeness(actions: ActionSet) -> Span:
    """Coordinates in which likeness is the dot product."""
    if actions.rank == 0:
        raise InputError("the only action is zero, so there is nothing for Adaptive to react to")
    design = default_design(actions, actions)
    return Span(design.whitened.basis * np.sqrt(design.g), design.whitened.dual / np.sqrt(design.g))
