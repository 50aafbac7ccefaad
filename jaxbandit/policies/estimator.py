"""A user's loss estimator for the linear policies. It works in the user's coordinates."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax import Array

from jaxbandit.actions import Span
from jaxbandit.errors import InputError
from jaxbandit.inputs.messages import unknown
from jaxbandit.numerics.pytree import pytree, single, static
from jaxbandit.numerics.rows import product
from jaxbandit.numerics.user_code import UserFunction


class Observation(NamedTuple):
    """All that an estimator may ask for, by naming it as a parameter."""

    action: Array
    loss: Array
    Q: Array
    estimate: Array  # the unbiased one
    theta: Array
    round: Array
    learning_rate: Array
    exploration: Array


_RUN_AXES = Observation(-1, -1, -1, -1, -1, None, None, None)  # type: ignore[arg-type]


@pytree
class Estimator:
    basis: Array  # (d, r), from whitened coordinates
    dual: Array  # (r, d), to them
    function: UserFunction = static()

    @classmethod
    def of(cls, function: Callable[..., Array], whitened: Span) -> Self:
        names, d = list(inspect.signature(function).parameters), len(whitened.basis)
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in Observation._fields and parameter.default is parameter.empty:
                raise InputError(f"estimator: {unknown('parameter', name, Observation._fields)}")

        def estimate(function: Any, seen: Observation) -> Any:
            return function(**{key: value for key, value in seen._asdict().items() if key in names})

        vector, number = single(np.zeros(d)), single(0)
        example = Observation(vector, number, single(np.eye(d)), vector, vector, np.int32(0), number, number)  # type: ignore[arg-type]
        traced = UserFunction.of_vector("the estimator", function, d, example, call=estimate)
        return cls(single(whitened.basis), single(whitened.dual), traced)

    def __call__(self, whitened: Observation) -> Array:
        """The (r, runs) whitened estimates."""

        def for_one_run(seen: Observation) -> Array:
            given = seen._replace(
                action=product(self.basis, seen.action),
                Q=product(product(self.basis, seen.Q), self.basis.T),
                estimate=product(seen.estimate, self.dual),
                theta=product(seen.theta, self.dual),
            )
            return product(self.function(given), self.basis)

        return jax.vmap(for_one_run, in_axes=(_RUN_AXES,), out_axes=-1)(whitened)
