"""A user's loss estimator for the linear policies. It works in the user's coordinates."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from jax import Array

from jaxbandit.errors import InputError
from jaxbandit.inputs.messages import unknown
from jaxbandit.kit.arrays import product
from jaxbandit.kit.linear import LinearDistribution
from jaxbandit.pytrees import pytree, single, static
from jaxbandit.tracing.functions import Traced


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


@pytree
class Estimator:
    function: Traced = static()

    @classmethod
    def of(cls, function: Callable[..., Array], d: int) -> Self:
        parameters = inspect.signature(function).parameters
        for name, parameter in parameters.items():
            if name not in Observation._fields and parameter.default is parameter.empty:
                raise InputError(f"estimator: {unknown('parameter', name, Observation._fields)}")

        def estimate(function: Any, seen: Observation) -> Any:
            return function(**{key: value for key, value in seen._asdict().items() if key in parameters})

        vector, number = single(np.zeros(d)), single(0)
        example = Observation(vector, number, single(np.eye(d)), vector, vector, np.int32(0), number, number)  # type: ignore[arg-type]
        return cls(Traced.of_vector("the estimator", function, d, example, call=estimate, horizon=0))

    def __call__(self, P: LinearDistribution, action: Array, loss: Array, round: Array) -> Array:
        """The whitened estimate."""
        shown, basis = P.shown(action, loss), P.whitening.basis
        seen = product(basis, P.whitened(action)), loss, shown["Q"], shown["estimate"], shown["theta"]
        return product(self.function(Observation(*seen, round, P.rate, P.exploration)), basis)
