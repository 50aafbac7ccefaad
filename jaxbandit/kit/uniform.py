"""Uniform draws from an action set. Points of a body are in its chart."""

from dataclasses import replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions import Body, Cube, Facets, UnitBall
from jaxbandit.kit.arrays import pick, product
from jaxbandit.kit.chances import uniform, uniform_index
from jaxbandit.kit.draws import moves_to_forget
from jaxbandit.kit.kernel import Kernel, move_often
from jaxbandit.kit.samplers import kernel_for, least_particles
from jaxbandit.kit.tuning import power_of_two_below
from jaxbandit.protocols import Part
from jaxbandit.pytrees import pytree, single, static

WARM_UP_MOVES = 32


@pytree
class UniformIndex:
    count: int = static()

    def draw(self, key: Array, round: Array) -> Array:
        return uniform_index(key, self.count)


@pytree
class UniformInCube:
    dimension: int = static()

    def draw(self, key: Array, round: Array) -> Array:
        return 2 * uniform(key, (self.dimension,)) - 1


@pytree
class UniformInBall:
    dimension: int = static()

    def draw(self, key: Array, round: Array) -> Array:
        """The first m coordinates of a uniform point on the sphere in R^(m + 2)."""
        noise = jax.random.normal(key, (self.dimension + 2,), jnp.float32)
        return noise[: self.dimension] * lax.rsqrt(product(noise, noise))


@pytree
class UniformInSimplex:
    corners: Array  # (m + 1, m)

    def draw(self, key: Array, round: Array) -> Array:
        """Exponential numbers, divided by their sum, are uniform weights on the corners."""
        weights = jnp.log(uniform(key, (len(self.corners),)))
        return product(weights, self.corners) / weights.sum()


@pytree
class UniformChains(Part):
    """Markov chains, which take turns. All are moved once each has had one."""

    kernel: Kernel
    shape: tuple[int, int] = static()  # (chains, m)
    moves: int = static()
    tuning: Any = None  # once a run has started
    points: Any = None

    @property
    def refresh_interval(self) -> int:
        return self.shape[0]

    def started(self, key: Array) -> Self:
        centre = jnp.zeros(self.shape, jnp.float32)
        tuning, points, _ = move_often(
            self.kernel, key, self.kernel.start(), centre, centre[0], WARM_UP_MOVES
        )
        return replace(self, tuning=tuning, points=points)

    def refreshed(self, key: Array, round: Array) -> Self:
        flat = jnp.zeros(self.shape[1], jnp.float32)
        return replace(
            self,
            points=move_often(
                self.kernel, key, self.tuning, self.points, flat, self.moves, adapt=False
            ).points,
        )

    def draw(self, key: Array, round: Array) -> Array:
        return pick(self.points, round & (self.shape[0] - 1))


def uniform_on(body: Body, is_independent: bool = True) -> Any:
    chart, m = body.chart, body.affine_dimension
    match chart.shape:
        case Cube():
            return UniformInCube(m)
        case UnitBall():
            return UniformInBall(m)
        case Facets(normals, distances) if len(normals) == m + 1:
            others = ~np.eye(m + 1, dtype=bool)  # each corner lies on every facet but one
            return UniformInSimplex(single([np.linalg.solve(normals[on], distances[on]) for on in others]))
    chains = power_of_two_below(2 * least_particles(chart) - 1)
    return UniformChains(kernel_for(chart), (chains, m), moves_to_forget(body) if is_independent else 1)
