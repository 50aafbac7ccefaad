"""What particles and `sample` ask of a Markov kernel."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax


class Moved(NamedTuple):
    tuning: Any
    points: Array  # (particles, m)
    rejected: Array  # the share of proposals


class Kernel(Protocol):
    """A Markov move that keeps exp(-<theta, x>) on a shape. Each run tunes its own."""

    def start(self) -> Any:
        """The tuning at theta = 0."""

    def move(self, key: Array, tuning: Any, points: Array, theta: Array, adapt: bool = True) -> Moved:
        """Move each of the (particles, m) points once."""


def move_often(
    kernel: Kernel, key: Array, tuning: Any, points: Array, theta: Array, moves: int, adapt: bool = True
) -> Moved:
    def move(carry: tuple[Any, Array], key: Array) -> tuple[tuple[Any, Array], Array]:
        tuning, points, rejected = kernel.move(key, *carry, theta, adapt)
        return (tuning, points), rejected

    (tuning, points), rejected = lax.scan(move, (tuning, points), jax.random.split(key, moves))
    return Moved(tuning, points, rejected.mean())


def toward_rejections(size: Array, rejected: Array, target: float) -> Array:
    """Lengthen a step that is rejected less often than the target, and shorten one that is rejected more."""
    return size * jnp.exp(0.5 * (target - rejected))
