"""Playing one action for ever: all that a policy can do on a set of one point."""

import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet, Body
from jaxbandit.actions.frame import loss_frame
from jaxbandit.inputs.fields import Floats
from jaxbandit.protocols import SingleRunPolicy, Tuned
from jaxbandit.pytrees import single


class Fixed(SingleRunPolicy):
    """Its state is its action."""

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        return only_action(actions)

    def act(self, state: Array, key: Array, round: Array) -> Array:
        return state

    def update(self, state: Array, action: Array, loss: Array, round: Array) -> Array:
        return state


def only_action(actions: ActionSet, action: Floats | None = None) -> Tuned:
    """Always play this action. By default it is the set's only one, which has no regret."""
    bound, frame = None, loss_frame(actions)
    if action is None:
        action, bound = actions.minimise(np.zeros((1, actions.dimension)))[0], np.zeros_like
    if frame and isinstance(actions, Body):
        return Tuned(single(frame.from_actions(action)), bound=bound, frame=frame, played_by=Fixed())
    row = np.abs(actions.vertices - action).sum(axis=1).argmin()
    return Tuned(np.int32(row), bound=bound, played_by=Fixed())
