"""Logarithmic barriers R on the standard shapes, each with its leader: the minimiser of <theta, x> + R(x)."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions import Facets
from jaxbandit.kit.arrays import add_at, pick, product
from jaxbandit.kit.matrices import divide_by_root
from jaxbandit.kit.reflected import LEAST_SLACK
from jaxbandit.pytrees import pytree, single, static

# On a polytope a longer theta would bring x nearer to a facet than float32 can follow, so it is shortened.
MAX_TILT = 1e5
# A longer Newton step, in the barrier's norm, is damped to this length. Only rounding can ask for one.
LONGEST_STEP = 0.6


class Probe(NamedTuple):
    """With C C^T the inverse of R's Hessian at the leader, along one axis i:"""

    leader: Array
    step: Array  # C e_i
    gain: Array  # C^-T e_i


class Barrier(ABC):
    def follow(self, theta: Array) -> Self:
        """Catch up with a theta that has changed by one round's estimate."""
        return self

    @abstractmethod
    def probe(self, theta: Array, axis: Array) -> Probe: ...


@pytree
class BallBarrier(Barrier):
    """R = -log(1 - |x|^2). With q = sqrt(1 + |theta|^2), the leader is -theta / (1 + q).

    The Hessian there is q (1 + q) along theta and 1 + q across it, and C is its symmetric inverse root.
    """

    def probe(self, theta: Array, axis: Array) -> Probe:
        q = jnp.sqrt(1 + product(theta, theta))
        root, across, inverse = jnp.sqrt(q), jnp.sqrt(1 + q), 1 / (1 + q)
        # theta_i (sqrt(q) - 1) / (|theta|^2 sqrt(1 + q)), in a form that holds at theta = 0
        along = pick(theta, axis) / ((1 + root) * across)
        step = add_at(theta * (-along * inverse / root), axis, across * inverse)
        return Probe(theta * -inverse, step, add_at(theta * along, axis, across))


@pytree
class CubeBarrier(Barrier):
    """R = -sum(log(1 - x^2)): the ball's barrier on each axis."""

    def probe(self, theta: Array, axis: Array) -> Probe:
        q, zeros = jnp.sqrt(1 + theta**2), jnp.zeros_like(theta)
        root = jnp.sqrt(pick(q, axis) * (1 + pick(q, axis)))
        return Probe(-theta / (1 + q), add_at(zeros, axis, 1 / root), add_at(zeros, axis, root))


@pytree
class FacetBarrier(Barrier):
    """R = -sum(log(slack)). The Hessian is too ill-conditioned for float32, so C is updated instead."""

    normals: Array  # (facets, m)
    distances: Array  # (facets,)
    leader: Array
    factor: Array  # C
    nearness: Array  # (facets,) 1 / slack
    steps: int = static()  # of Newton's method, in a round

    @classmethod
    def inside(cls, facets: Facets, steps: int) -> Self:
        normals, distances = facets.normals, facets.distances
        centre, decrement = np.zeros(normals.shape[1]), 1.0
        while decrement > 1e-9:
            nearness = 1 / (distances - normals @ centre)
            scaled = normals * nearness[:, None]
            step = np.linalg.lstsq(scaled, -np.ones(len(scaled)))[0]
            decrement = float(np.linalg.norm(scaled @ step))
            centre = centre + step / (1 + decrement)
        factor = np.linalg.inv(np.linalg.cholesky(scaled.T @ scaled)).T
        return cls(*map(single, (normals, distances, centre, factor, nearness)), steps)  # type: ignore[call-arg]

    def follow(self, theta: Array) -> Self:
        theta = theta * jnp.minimum(1, MAX_TILT * lax.rsqrt(product(theta, theta)))

        def newton_step(
            carry: tuple[Array, Array, Array], _: None
        ) -> tuple[tuple[Array, Array, Array], None]:
            leader, factor, nearness = carry
            gradient = product(theta + product(nearness, self.normals), factor)  # in C's units
            damping = jnp.minimum(1, LONGEST_STEP * lax.rsqrt(product(gradient, gradient)))
            leader = leader - product(factor, gradient) * damping
            nearness = 1 / jnp.maximum(self.distances - product(self.normals, leader), LEAST_SLACK)
            scaled = product(self.normals, factor) * nearness[:, None]
            # The new Hessian in the old C's units is near the identity.
            return (leader, divide_by_root(factor, product(scaled.T, scaled)), nearness), None

        (leader, factor, nearness), _ = lax.scan(
            newton_step, (self.leader, self.factor, self.nearness), length=self.steps
        )
        return replace(self, leader=leader, factor=factor, nearness=nearness)

    def probe(self, theta: Array, axis: Array) -> Probe:
        step = product(self.factor, add_at(jnp.zeros_like(theta), axis, 1.0))
        # C^-T is the Hessian times C.
        return Probe(self.leader, step, product(product(self.normals, step) * self.nearness**2, self.normals))
