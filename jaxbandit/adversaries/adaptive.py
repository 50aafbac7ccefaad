"""An adversary that punishes what was played lately."""

from dataclasses import KW_ONLY
from typing import Annotated
from weakref import WeakKeyDictionary

import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from jaxbandit.actions import ActionSet, Arms, Span
from jaxbandit.actions.base import TOLERANCE
from jaxbandit.adversaries.given import check_coins, fixed_losses
from jaxbandit.adversaries.hindsight import Scorer, scorer_for
from jaxbandit.adversaries.reactive import ReactiveGame, Rule
from jaxbandit.design import optimal_design
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Floats, NonNegative, Positive, Vector, component
from jaxbandit.numerics.pytree import pytree, single
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.protocols import Adversary

# A float32 average over more rounds would lose its smaller steps.
Memory = Annotated[Positive, pydantic.Field(ge=1, le=10_000)]

_geometries: WeakKeyDictionary[ActionSet, tuple[Span, Scorer]] = WeakKeyDictionary()


@component
class Adaptive(Adversary):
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

    def prepare(self, actions: ActionSet, horizon: int) -> ReactiveGame:
        check_coins(actions, self.bernoulli)
        fixed, strength, scale = self._in_model(actions)
        if isinstance(actions, Arms):
            dual, scorer = None, scorer_for(actions, None)
        else:
            (basis, dual), scorer = _geometry(actions)
            fixed = fixed @ basis
        rule = Punishment(single(fixed), single(1 - fixed), single(strength), single(1 / self.memory))
        coins = self.bernoulli
        return ReactiveGame(
            actions=actions, rule=rule, scorer=scorer, dual=dual, scale=scale, noisy=coins, tosses_coins=coins
        )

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


def _geometry(actions: ActionSet) -> tuple[Span, Scorer]:
    """Coordinates in which likeness is the dot product, and a scorer in them. A sweep finds them once."""
    if actions not in _geometries:
        if actions.rank == 0:
            raise InputError("the only action is zero, so there is nothing for Adaptive to react to")
        design = optimal_design(actions)
        span = Span(design.whitened.basis * np.sqrt(design.g), design.whitened.dual / np.sqrt(design.g))
        _geometries[actions] = span, scorer_for(actions, span.dual)
    return _geometries[actions]


@pytree
class Punishment(Rule):
    """Its state is the average action."""

    fixed: Array
    room: Array  # 1 - fixed
    strength: Array
    rate: Array

    @property
    def footprint(self) -> int:
        return 2 * len(self.fixed)

    def init(self, tile: Tile, now: Round) -> Rows:
        return tile.zeros(len(self.fixed))

    def mean(self, state: Rows, now: Round) -> Rows:
        return state * self.strength + now.tile.shared(self.fixed)

    def complement(self, state: Rows, now: Round) -> Rows:
        return now.tile.shared(self.room) - state * self.strength

    def update(self, state: Rows, action: Array | Rows, now: Round) -> Rows:
        if not isinstance(action, Rows):
            action = now.tile.positions(len(state)).map(lambda *arms: jnp.float32(jnp.equal(*arms)), action)
        return state + (action - state) * self.rate
