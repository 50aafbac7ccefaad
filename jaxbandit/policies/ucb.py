"""UCB: play the arm that could plausibly be best."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.special import zeta

from jaxbandit import kit
from jaxbandit.actions import ActionSet
from jaxbandit.geometry.rows import Indices
from jaxbandit.inputs.fields import Floats, component
from jaxbandit.kit.tuning import Rate
from jaxbandit.protocols import SingleRunPolicy, Tuned


class State(NamedTuple):
    losses: kit.CompensatedSum  # each arm's total
    pulls: Array  # integers: float32 stops counting at 2^24
    confidence: Array  # c


@component
class UCB(SingleRunPolicy):
    """UCB1 (Auer, Cesa-Bianchi and Fischer, 2002).

    It plays every arm once, and then in round t the arm with the least mean loss - sqrt(c log t / pulls).
    Ties are broken at random. If c > 1 and the losses are i.i.d., expected regret after t rounds is at most
    2 sqrt(c (k - 1) t log t) + (2 zeta(2 c - 1) - 1) (k - 1).

    Args:
        confidence: c.
    """

    confidence: Rate = 2.0

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        arms, c = kit.count_arms(self, actions), self.confidence

        def bound(rounds: Indices) -> Floats:
            constant = (2 * zeta(2 * c - 1) - 1) * (arms - 1)
            return 2 * np.sqrt(c * (arms - 1) * rounds * np.log(rounds)) + constant

        pulls: Any = np.zeros(arms, np.int32)
        return Tuned(
            State(kit.CompensatedSum.zeros(arms), pulls, kit.single(c)),
            parameters={"confidence": c},
            bound=bound if c > 1 else None,
            bound_needs_iid=True,
        )

    def act(self, state: State, key: Array, round: Array) -> Array:
        return kit.least_index(key, _lower_bounds(state, round))

    def update(self, state: State, arm: Array, loss: Array, round: Array) -> State:
        return State(state.losses.add_at(arm, loss), kit.add_at(state.pulls, arm, 1), state.confidence)

    def inspect(self, state: State, arm: Array, loss: Array, round: Array) -> Mapping[str, Array]:
        return {"pulls": state.pulls, "lower_bound": _lower_bounds(state, round)}


def _lower_bounds(state: State, round: Array) -> Array:
    """Mean loss - sqrt(c log t / pulls). An arm that has not been played comes first."""
    width = jnp.sqrt(state.confidence * jnp.log(jnp.float32(round) + 1))
    root = lax.rsqrt(jnp.float32(state.pulls))
    return jnp.where(state.pulls > 0, (state.losses.value * root - width) * root, -jnp.inf)
