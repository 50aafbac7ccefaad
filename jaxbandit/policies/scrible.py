"""SCRiBLe: follow the leader under a self-concordant barrier, and explore its Dikin ellipsoid."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jax import Array

from jaxbandit import kit
from jaxbandit.actions import ActionSet, Body, Cube, Facets, Membership
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import component
from jaxbandit.kit.tuning import ConstantRate
from jaxbandit.policies.fixed import only_action
from jaxbandit.protocols import Choice, Tuned

# Limits on eta m, the length of a round's step in the barrier's norm: for the default, and for any rate.
DEFAULT_STEP = 0.25
MAX_STEP = 0.5
# Newton's method leaves a decrement of at most this share of that step.
NEWTON_TOLERANCE = 0.1
# Facets times dimension: each run holds a matrix of this size.
MAX_ENTRIES = 2**18


class State(NamedTuple):
    sums: kit.CompensatedSum  # L
    barrier: kit.Barrier
    rate: Array  # eta
    inverse: Array  # (m, d) takes a loss vector to the user's coordinates


class Memo(NamedTuple):
    x: Array
    gain: Array  # the estimate, for a loss of 1


@component
class SCRiBLe(ConstantRate):
    """SCRiBLe (Abernethy, Hazan and Rakhlin) on a ball, box or polytope of dimension m, or an affine image.

    x minimises eta <L, x> + R(x), for the body's logarithmic barrier R. With C C^T the inverse of R's Hessian
    at x, it draws an axis i and a sign s, plays x + s C e_i, and adds m loss s C^-T e_i to L. The barrier's
    parameter nu is 1 on a ball, m on a box, and the number of facets on a polytope. With the default tuning,
    expected regret is at most about m sqrt(2 nu n log n).

    Args:
        learning_rate: eta, at most 1 / (2 m). The default is min(1 / 4, sqrt(2 nu log n / n)) / m.
        rate_scale: instead of `learning_rate`, a multiple of the default.
    """

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        if not isinstance(actions, Body):
            raise InputError(f"SCRiBLe plays a convex body, not {type(actions).__name__}: use LinearExp3")
        if (m := actions.affine_dimension) == 0:
            return only_action(actions)
        if isinstance(shape := actions.chart.shape, Membership):
            raise InputError(
                f"SCRiBLe needs a barrier, and this {type(actions).__name__} is known only by a membership "
                "test: use ContinuousWeights"
            )
        nu = len(shape.normals) if isinstance(shape, Facets) else m if isinstance(shape, Cube) else 1
        rate = self.rate(min(DEFAULT_STEP, math.sqrt(2 * nu * math.log(max(horizon, 2)) / horizon)) / m)
        if rate * m > MAX_STEP * (1 + 1e-9):
            raise InputError(
                f"SCRiBLe's learning rate is {rate:.3g}, and in {m} dimensions the limit is "
                f"{MAX_STEP / m:.3g}: with longer steps its estimates can grow without bound"
            )
        parameters = {"learning_rate": rate, "barrier_parameter": nu}
        error = 0.0  # how far x may be from the true minimum
        barrier: kit.Barrier = kit.CubeBarrier() if isinstance(shape, Cube) else kit.BallBarrier()
        if isinstance(shape, Facets):
            if nu * m > MAX_ENTRIES:
                raise InputError(
                    f"the body has {nu:,} facets in {m} dimensions, and SCRiBLe's limit on their product is "
                    f"{MAX_ENTRIES:,}"
                )
            steps, error = newton_steps(rate * m)
            barrier, parameters["newton_steps"] = kit.FacetBarrier.inside(shape, steps), steps
        step = rate * m / (1 - error)
        cost = (-step - math.log1p(-step)) / rate + error  # what each round adds to the bound
        return Tuned(
            State(kit.CompensatedSum.zeros(m), barrier, kit.single(rate), kit.single(actions.chart.inverse)),
            frame=actions.chart,
            parameters=parameters,
            bound=lambda rounds: nu * np.log(rounds) / rate + cost * rounds + 2,
        )

    def act(self, state: State, key: Array, round: Array) -> Choice:
        theta = state.rate * state.sums.value
        axis, sign = kit.signed_index(key, len(theta))
        x, step, gain = state.barrier.probe(theta, axis)  # the leader, C e_i and C^-T e_i
        return Choice(x + sign * step, Memo(x, len(theta) * sign * gain))

    def update(self, state: State, action: Array, loss: Array, round: Array, *, memo: Memo) -> State:
        sums = state.sums.add(memo.gain * loss)
        return state._replace(sums=sums, barrier=state.barrier.follow(state.rate * sums.value))

    def inspect(
        self, state: State, action: Array, loss: Array, round: Array, *, memo: Memo
    ) -> Mapping[str, Array]:
        return {
            "mean_action": memo.x,
            "estimate": kit.product(memo.gain * loss, state.inverse),
            "theta": state.rate * kit.product(state.sums.value, state.inverse),
        }


def newton_steps(step: float) -> tuple[int, float]:
    """How many Newton steps a round are enough, and how far x then is from the minimum in its own norm.

    An estimate adds at most `step` to the Newton decrement. On a sum of logarithms, a full step takes a
    decrement d < 1 to at most d^2. The distance to the minimum is at most d / (1 - d).
    """
    allowed = NEWTON_TOLERANCE * step
    steps, decrement = 0, step + allowed
    while decrement > allowed:
        steps, decrement = steps + 1, decrement**2
    return steps, decrement / (1 - decrement)
