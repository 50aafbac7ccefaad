"""A fixed mean loss vector, with bounded noise."""

from dataclasses import KW_ONLY, replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.actions.frame import loss_span
from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import TOLERANCE
from jaxbandit.inputs.fields import Floats, NonNegative, Vector, component
from jaxbandit.kit.given import fixed_losses, losses_or_rewards
from jaxbandit.kit.losses import Axes, Coins, Means, Noise
from jaxbandit.kit.scripts import TableScript
from jaxbandit.protocols import Game, SingleRunAdversary
from jaxbandit.pytrees import single


class State(NamedTuple):
    script: TableScript
    centre: Array  # the mean loss vector; off arms, in the coordinates of `loss_span`
    steps: Any  # on arms, how far the noise moves each; elsewhere, its `Axes`


@component
class NoisyLinear(SingleRunAdversary):
    """Each round's loss vector is `losses` plus fresh noise of mean zero. Nothing is clipped.

    The noise moves one coordinate, chosen uniformly, up or down. On `Arms` it moves every arm independently.

    Args:
        losses: (d,) the mean loss vector.
        rewards: instead of losses. The loss is 1 - reward on `Arms`, and -reward elsewhere.
        noise: the most that the noise changes any action's loss. It defaults to the room between the mean
            losses and the ends of their range: [0, 1] on `Arms`, and [-1, 1] elsewhere.
        rescale: bring the noisy losses into range first. Regret is still reported in their own units.

    Example:
        >>> adversary = NoisyLinear([0.2, -0.1], noise=0.5)
    """

    losses: Vector | None = None
    _: KW_ONLY
    rewards: Vector | None = None
    noise: NonNegative | None = None
    rescale: bool = False

    def __post_init__(self) -> None:
        self._given()
        if self.rescale and self.noise is None:
            raise InputError("with rescale=True there is no range for the noise to fill: give `noise`")

    def init(self, actions: ActionSet, horizon: int) -> Game:
        mean = fixed_losses(actions, self._given(), self.rewards is not None, self.rescale)[None]
        low, high = actions.loss_range(mean)
        room = min(low - (0 if isinstance(actions, Arms) else -1), 1 - high)
        if self.noise is None and room <= TOLERANCE:
            raise InputError(
                f"the mean losses run from {low:.7g} to {high:.7g}, which leaves no room for noise: "
                "make them smaller, or give `noise` with rescale=True"
            )
        steps = (room if self.noise is None else self.noise) * _unit_steps(actions)
        extremes = np.vstack([mean + steps, mean - steps])
        shift, scale = actions.rescaling(extremes) if self.rescale else (0.0, 1.0)
        try:
            actions.check_losses((extremes - shift) / scale)
        except InputError:
            raise InputError(
                f"the mean losses run from {low:.7g} to {high:.7g}, and noise of {self.noise} takes some out "
                f"of range: lower it to {max(room, 0):.7g}, or pass rescale=True"
            ) from None
        means, steps = (mean - shift) / scale, steps / scale
        game = TableScript.game(actions, horizon, means, scale)
        if isinstance(actions, Arms):
            return replace(game, state=State(game.state, single(means[0]), single(steps[0])))
        centre = single(means[0] @ loss_span(actions).basis)
        return replace(game, state=State(game.state, centre, Axes.of(actions, steps)))

    def mean(self, state: State, round: Array) -> Means:
        return state.script.means(round)

    def draw(self, state: State, mean: Means, key: Array, round: Array) -> Noise:
        _, centre, steps = state
        if isinstance(steps, Axes):
            return steps.draw(key, centre=centre)
        half = jnp.full_like(centre, 0.5)
        return Coins(key, half, half, centre - steps, centre + steps)

    def _given(self) -> Floats:
        return losses_or_rewards("NoisyLinear", self.losses, self.rewards)


def _unit_steps(actions: ActionSet) -> Floats:
    """The noise vectors up to sign, scaled so that each changes some action's loss by 1 and none by more."""
    if isinstance(actions, Arms):
        return np.ones((1, actions.k))
    axes = np.eye(actions.dimension)
    reach = -np.minimum(actions.lowest(axes), actions.lowest(-axes))
    # A coordinate that is zero for every action, up to rounding, could carry no noise.
    used = reach > 1e-14 * reach.max()
    return axes[used] / reach[used, None] if used.any() else axes
