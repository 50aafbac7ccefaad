"""SCRiBLe's players, one for each logarithmic barrier."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions import Facets
from jaxbandit.numerics.categorical import signed_index
from jaxbandit.numerics.matrices import apply, divide_by_root, identity, multiply, transform, transpose
from jaxbandit.numerics.pytree import pytree, single, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.numerics.sums import CompensatedSum
from jaxbandit.policies.leader import LeaderPlayer
from jaxbandit.sampling.reflected import LEAST_SLACK

# On a polytope a longer theta would bring x nearer to a facet than float32 can follow, so it is shortened.
MAX_TILT = 1e5
# A longer Newton step, in the barrier's norm, is damped to this length. Only rounding can ask for one.
LONGEST_STEP = 0.6


class Probe(NamedTuple):
    leader: Rows
    gain: Rows  # the estimate, for a loss of 1


def _draw_axis(now: Round, dimension: int) -> tuple[Array, Array]:
    axis, sign = signed_index(now.choice_stream.words(0)[0], dimension)
    return now.tile.keep(axis), now.tile.keep(sign)


@pytree
class BallBarrier(LeaderPlayer):
    """R = -log(1 - |x|^2). With q = sqrt(1 + |theta|^2), the minimum is at -theta / (1 + q).

    The Hessian there is q (1 + q) along theta and 1 + q across it, and C is its symmetric inverse root.
    """

    def act(self, state: CompensatedSum, now: Round) -> tuple[Rows, Probe]:
        tile, theta = now.tile, (state.value * self.rate).keep()
        axis, sign = _draw_axis(now, self.dimension)
        q = tile.keep(jnp.sqrt(1 + theta.dot(theta)))
        root, across = tile.keep(jnp.sqrt(q)), tile.keep(sign * jnp.sqrt(1 + q))
        # theta_i (sqrt(q) - 1) / |theta|^2, in a form that holds at theta = 0
        along = tile.keep(theta.pick(axis) / (1 + root))
        pull = tile.keep(-(1 + along / (root * across)) / (1 + q))
        action = (theta * pull).change_at(axis, jnp.add, tile.keep(1 / across))
        gain = (theta * tile.keep(along / across)).change_at(axis, jnp.add, across) * self.dimension
        return action.keep(), Probe(theta * (-1 / (1 + q)), gain)

    def update(self, state: CompensatedSum, probe: Probe, loss: Array, now: Round) -> CompensatedSum:
        return state.add(probe.gain * now.tile.keep(loss))

    def inspect(self, state: CompensatedSum, probe: Probe, loss: Array, now: Round) -> Mapping[str, Array]:
        return self._shown(state, probe.leader, probe.gain * loss)


class CubeState(NamedTuple):
    sums: CompensatedSum
    leader: Rows


class CubeProbe(NamedTuple):
    axis: Array
    sum: Array  # L along it
    gain: Array  # the estimate along it, for a loss of 1


@pytree
class CubeBarrier(LeaderPlayer):
    """R = -sum(log(1 - x^2)): the ball's barrier on each axis. A round moves only the axis that it tries."""

    def init(self, tile: Tile, now: Round) -> CubeState:
        return CubeState(super().init(tile, now), tile.zeros(self.dimension))

    def refresh(self, state: CubeState, now: Round) -> CubeState:
        return CubeState(state.sums.settle(), state.leader)

    def act(self, state: CubeState, now: Round) -> tuple[Rows, CubeProbe]:
        tile, (axis, sign) = now.tile, _draw_axis(now, self.dimension)
        total = tile.keep(state.sums.settled.pick(axis) + state.sums.pending.pick(axis))
        q = jnp.sqrt(1 + (self.rate * total) ** 2)
        root = tile.keep(sign * jnp.sqrt(q * (1 + q)))
        action = state.leader.change_at(axis, jnp.add, tile.keep(1 / root))
        return action.keep(), CubeProbe(axis, total, self.dimension * root)

    def update(self, state: CubeState, probe: CubeProbe, loss: Array, now: Round) -> CubeState:
        estimate = now.tile.keep(probe.gain * loss)
        theta = self.rate * (probe.sum + estimate)
        moved = now.tile.keep(-theta / (1 + jnp.sqrt(1 + theta**2)))
        leader = state.leader.change_at(probe.axis, lambda _, new: new, moved)
        return CubeState(state.sums.add_at(probe.axis, estimate), leader)

    def inspect(self, state: CubeState, probe: CubeProbe, loss: Array, now: Round) -> Mapping[str, Array]:
        estimate = now.tile.zeros(self.dimension).change_at(probe.axis, jnp.add, probe.gain * loss)
        return self._shown(state.sums, state.leader, estimate)


class Dikin(NamedTuple):
    """The barrier's ellipsoid at a point."""

    centre: Array  # (m, runs)
    factor: Array  # (m, m, runs): C
    nearness: Array  # (facets, runs): 1 / slack


class FacetState(NamedTuple):
    sums: CompensatedSum
    dikin: Dikin


@pytree
class FacetBarrier(LeaderPlayer):
    """R = -sum(log(slack)). The Hessian is too ill-conditioned for float32, so C is updated instead."""

    normals: Array  # (facets, m)
    distances: Array  # (facets,)
    centre: Array  # (m,) the minimum of R
    steps: int = static()

    @classmethod
    def inside(cls, facets: Facets, rate: float, steps: int) -> Self:
        normals, distances = facets.normals, facets.distances
        centre, decrement = np.zeros(normals.shape[1]), 1.0
        while decrement > 1e-9:
            scaled = normals / (distances - normals @ centre)[:, None]
            step = np.linalg.lstsq(scaled, -np.ones(len(scaled)))[0]
            decrement = float(np.linalg.norm(scaled @ step))
            centre = centre + step / (1 + decrement)
        return cls(single(rate), len(centre), single(normals), single(distances), single(centre), steps)

    @property
    def footprint(self) -> int:
        return 2 * self.dimension * sum(self.normals.shape)

    def init(self, tile: Tile, now: Round) -> FacetState:
        centre = jnp.broadcast_to(self.centre[:, None], (self.dimension, tile.width))
        return FacetState(super().init(tile, now), self._dikin(tile, centre, identity(tile, self.dimension)))

    def refresh(self, state: FacetState, now: Round) -> FacetState:
        return FacetState(state.sums.settle(), state.dikin)

    def act(self, state: FacetState, now: Round) -> tuple[Rows, Probe]:
        tile, (centre, factor, nearness) = now.tile, state.dikin
        axis, sign = _draw_axis(now, self.dimension)
        offset = tile.keep(
            apply(tile, factor, tile.zeros(self.dimension).change_at(axis, jnp.add, sign).array)
        )
        # C^-T is the Hessian times C.
        gain = tile.rows(transform(self.normals, offset) * nearness**2).transform(self.normals.T)
        return tile.rows(centre + offset).keep(), Probe(tile.rows(centre), gain * self.dimension)

    def update(self, state: FacetState, probe: Probe, loss: Array, now: Round) -> FacetState:
        tile, sums = now.tile, state.sums.add(probe.gain * now.tile.keep(loss))
        theta = (sums.value * self.rate).keep()
        theta = (theta * tile.keep(jnp.minimum(1, MAX_TILT * lax.rsqrt(theta.dot(theta))))).keep()

        def newton_step(_: Array, dikin: Dikin) -> Dikin:
            centre, factor, nearness = dikin
            gradient = (theta + tile.rows(nearness).transform(self.normals.T)).array
            whitened = tile.keep(apply(tile, transpose(factor), gradient))
            damping = tile.keep(jnp.minimum(1, LONGEST_STEP * lax.rsqrt(tile.dot(whitened, whitened))))
            return self._dikin(
                tile, tile.keep(centre - apply(tile, factor, whitened) * damping[None]), factor
            )

        return FacetState(sums, lax.fori_loop(0, self.steps, newton_step, state.dikin))

    def inspect(self, state: FacetState, probe: Probe, loss: Array, now: Round) -> Mapping[str, Array]:
        return self._shown(state.sums, probe.leader, probe.gain * loss)

    def _dikin(self, tile: Tile, centre: Array, factor: Array) -> Dikin:
        """The ellipsoid at `centre`, from the factor at a point near it."""
        slack = jnp.maximum(self.distances[:, None] - transform(self.normals, centre), LEAST_SLACK)
        nearness = tile.keep(1 / slack)
        scaled = tile.keep(transform(self.normals, factor) * nearness[:, None])
        hessian = multiply(tile, transpose(scaled), scaled)  # in C's units, so near the identity
        return Dikin(centre, divide_by_root(tile, factor, hessian), nearness)
