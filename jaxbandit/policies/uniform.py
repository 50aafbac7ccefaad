"""Uniform play: the regret of learning nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions import ActionSet, Arms, Body, Cube, Facets, UnitBall
from jaxbandit.actions.frame import centred_frame
from jaxbandit.inputs.fields import Floats, component
from jaxbandit.numerics.categorical import uniform_index
from jaxbandit.numerics.pytree import pytree, single, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.policies.fixed import fixed_plan
from jaxbandit.policies.tuning import power_of_two_below
from jaxbandit.protocols import Plan, Player, Policy
from jaxbandit.sampling.choose import kernel_for, least_particles
from jaxbandit.sampling.draws import moves_to_forget
from jaxbandit.sampling.kernel import Kernel

WARM_UP_MOVES = 32


@component
class Uniform(Policy):
    """Play uniformly at random: on arms, on the rows of a finite set, or on the volume of a body.

    Boxes, balls, simplices and their affine images have exact, independent draws. On other bodies each run
    plays 64 or more Markov chains in turn, and moves each until it has forgotten its last turn.
    """

    def prepare(self, actions: ActionSet, horizon: int) -> Plan:
        if isinstance(actions, Arms):
            return Plan(OnArms(actions.dimension))
        if actions.affine_dimension == 0:
            return fixed_plan(actions, is_best=True)
        if not isinstance(actions, Body):
            frame, points = centred_frame(actions)
            return Plan(OnPoints(single(points.T)), frame=frame)
        chart = actions.chart
        if isinstance(chart.shape, Cube | UnitBall):
            return Plan((OnCube if isinstance(chart.shape, Cube) else OnBall)(chart.dimension), frame=chart)
        if isinstance(chart.shape, Facets) and len(chart.shape.normals) == chart.dimension + 1:
            return Plan(OnSimplex(single(_corners(chart.shape))), frame=chart)
        count = power_of_two_below(2 * least_particles(chart) - 1)
        player = OnChains(kernel_for(chart), chart.dimension, count, self._moves(actions))
        return Plan(player, refresh_interval=count, frame=chart)

    def _moves(self, body: Body) -> int:
        return moves_to_forget(body)


class UniformOnAverage(Uniform):
    """Uniform play for its mean regret alone, which correlated draws do not change."""

    def _moves(self, body: Body) -> int:
        return 1


def _corners(simplex: Facets) -> Floats:
    """(m, m + 1). Each one lies on every facet but one."""
    others = ~np.eye(len(simplex.normals), dtype=bool)
    return np.column_stack([np.linalg.solve(simplex.normals[on], simplex.distances[on]) for on in others])


class Unlearning(Player):
    """A player that ignores its losses."""

    def init(self, tile: Tile, now: Round) -> Any:
        return ()

    def update(self, state: Any, memo: Any, loss: Array, now: Round) -> Any:
        return state


@pytree
class OnArms(Unlearning):
    arms: int = static()

    @property
    def footprint(self) -> int:
        return 4

    @property
    def fusable_rounds(self) -> int:
        return 8

    def act(self, state: Any, now: Round) -> tuple[Array, None]:
        return uniform_index(now.policy_stream, 0, self.arms), None

    def inspect(self, state: Any, memo: None, loss: Array, now: Round) -> Mapping[str, Array]:
        return {"probabilities": jnp.full((self.arms, now.tile.width), 1 / self.arms, jnp.float32)}


@pytree
class OnPoints(Unlearning):
    points: Array  # (size, k)

    @property
    def footprint(self) -> int:
        return 4 * len(self.points)

    def act(self, state: Any, now: Round) -> tuple[Rows, None]:
        return now.tile.lookup(self.points, uniform_index(now.policy_stream, 0, self.points.shape[1])), None

    def inspect(self, state: Any, memo: None, loss: Array, now: Round) -> Mapping[str, Array]:
        return OnArms(self.points.shape[1]).inspect(state, memo, loss, now)


@pytree
class OnCube(Unlearning):
    dimension: int = static()

    @property
    def footprint(self) -> int:
        return 4 * self.dimension

    def act(self, state: Any, now: Round) -> tuple[Rows, None]:
        return now.policy_stream.uniforms(self.dimension, 0) * 2 - 1, None


@pytree
class OnBall(OnCube):
    def act(self, state: Any, now: Round) -> tuple[Rows, None]:
        """The first m coordinates of a uniform point on the sphere in R^(m + 2)."""
        tile = now.tile
        noise = now.policy_stream.normals((self.dimension + 2,), 0)
        return tile.rows(noise[: self.dimension]) * tile.keep(lax.rsqrt(tile.dot(noise, noise))), None


@pytree
class OnSimplex(Unlearning):
    corners: Array

    @property
    def footprint(self) -> int:
        return 4 * len(self.corners)

    def act(self, state: Any, now: Round) -> tuple[Rows, None]:
        """Exponential numbers, divided by their sum, are uniform weights on the corners."""
        weights = now.policy_stream.uniforms(self.corners.shape[1], 0).map(jnp.log).keep()
        return weights.transform(self.corners) * now.tile.keep(1 / weights.sum()), None


class Chains(NamedTuple):
    tuning: Any
    points: Array  # (m, chains, runs)


@pytree
class OnChains(Unlearning):
    kernel: Kernel
    dimension: int = static()
    count: int = static()
    moves: int = static()

    @property
    def footprint(self) -> int:
        return self.count * self.kernel.footprint

    def init(self, tile: Tile, now: Round) -> Chains:
        centre = jnp.zeros((self.dimension, self.count, tile.width), jnp.float32)
        numbers = range(self.moves, self.moves + WARM_UP_MOVES)  # the first refresh takes those before
        return self._move(Chains(self.kernel.start(tile), centre), numbers, now, adapt=True)

    def refresh(self, state: Chains, now: Round) -> Chains:
        return self._move(state, range(self.moves), now, adapt=False)

    def _move(self, chains: Chains, numbers: range, now: Round, adapt: bool) -> Chains:
        def move(number: Array, chains: Chains) -> Chains:
            flat, stream = now.tile.zeros(self.dimension).array, now.refresh_stream.branch(number)
            return Chains(*self.kernel.move(*chains, flat, stream, adapt)[:2])

        return lax.fori_loop(numbers.start, numbers.stop, move, chains)

    def act(self, state: Chains, now: Round) -> tuple[Rows, None]:
        point = lax.dynamic_index_in_dim(state.points, now.index & (self.count - 1), axis=1, keepdims=False)
        return now.tile.rows(point), None
