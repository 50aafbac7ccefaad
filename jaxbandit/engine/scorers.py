"""Each run's best action in hindsight, on the device, for losses that differ from run to run.

A `Scorer` says what a loss vector adds to the best action's summed loss. Taking that off each round's loss
makes the summed excess telescope to the regret, in every round.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import (
    ActionSet,
    Arms,
    Body,
    Cube,
    CubeVertices,
    Facets,
    FiniteSet,
    Hull,
    LpBall,
    UnitBall,
)
from jaxbandit.actions.frame import centred_frame
from jaxbandit.geometry.shapes import FEW_VERTICES
from jaxbandit.inputs.fields import Floats
from jaxbandit.kit.arrays import product
from jaxbandit.kit.sums import CompensatedSum
from jaxbandit.pytrees import pytree, single, static

# A polytope with more vertices than this is scored at the horizon alone.
MAX_VERTICES = 4096
# In how many random directions such a body's extreme points are found, to check losses against.
PROBES = 256


class Score(NamedTuple):
    totals: CompensatedSum
    lowest: Array  # the best action's loss under `totals`


class Scorer(ABC):
    @abstractmethod
    def start(self) -> Score: ...

    @abstractmethod
    def add(self, score: Score, losses: Array) -> tuple[Score, Array]:
        """The score after a round, and by how much the best action's summed loss has grown."""

    @abstractmethod
    def reach(self, losses: Array) -> Array:
        """How far the furthest action's loss is from the middle of the model's range; 1 at its ends."""

    def unscored(self, score: Score) -> Array | None:
        """The summed loss vector in the coordinates of `loss_span`, if the host must find its best action.

        The excesses are then plain mean losses, and the host takes off the best action's at the horizon.
        """
        return None


def _empty(size: int) -> Score:
    return Score(CompensatedSum.zeros(size), jnp.float32(0))


@pytree
class BestArm(Scorer):
    """Totals are kept relative to the leader's, so that those which matter stay small."""

    k: int = static()

    def start(self) -> Score:
        return _empty(self.k)

    def add(self, score: Score, losses: Array) -> tuple[Score, Array]:
        growth = (score.totals.value + losses).min()
        return score._replace(totals=score.totals.add(losses - growth)), growth

    def reach(self, losses: Array) -> Array:
        return jnp.abs(losses * 2 - 1).max()


@pytree
class BestPoint(Scorer):
    """The actions are `centre + x @ axes`, for x among the listed points or in a unit ball of some norm."""

    centre: Array  # (size,)
    axes: Array  # (m, size)
    points: Array | None  # (count, m)
    dual_norm: Any = static()  # its order, if there are no points

    def start(self) -> Score:
        return _empty(len(self.axes))

    def add(self, score: Score, losses: Array) -> tuple[Score, Array]:
        totals = score.totals.add(product(self.axes, losses))
        lowest = self._lowest(totals.value)
        return Score(totals, lowest), (lowest - score.lowest) + product(self.centre, losses)

    def reach(self, losses: Array) -> Array:
        slopes, level = product(self.axes, losses), product(self.centre, losses)
        if self.points is None:
            return jnp.abs(level) - self._lowest(slopes)
        return jnp.abs(product(self.points, slopes) + level).max()

    def _lowest(self, slopes: Array) -> Array:
        if self.points is not None:
            return product(self.points, slopes).min()
        if self.dual_norm in (1, 2, np.inf):
            return -jnp.linalg.vector_norm(slopes, ord=self.dual_norm)
        largest = jnp.maximum(jnp.abs(slopes).max(), 1e-30)  # so that no power overflows
        return -largest * jnp.linalg.vector_norm(slopes / largest, ord=self.dual_norm)


@pytree
class Unscored(Scorer):
    """Sums the losses for the host to score. Its reach is over some extreme points only."""

    probes: BestPoint
    to_span: Array  # (r, size)

    def start(self) -> Score:
        return _empty(self.to_span.shape[1])

    def add(self, score: Score, losses: Array) -> tuple[Score, Array]:
        return score._replace(totals=score.totals.add(losses)), jnp.float32(0)

    def reach(self, losses: Array) -> Array:
        return self.probes.reach(losses)

    def unscored(self, score: Score) -> Array:
        return product(self.to_span, score.totals.value)


def scorer_for(actions: ActionSet, dual: Floats | None) -> Scorer:
    """For loss vectors given in the coordinates z = `dual @ a` of the actions; on arms, None."""
    if isinstance(actions, Arms) or dual is None:
        return BestArm(actions.dimension)

    def best(centre: Floats, matrix: Floats, points: Any = None, dual_norm: float | None = None) -> BestPoint:
        listed = None if points is None else single(points)
        return BestPoint(single(dual @ centre), single((dual @ matrix).T), listed, dual_norm)

    def best_of(points: Floats) -> BestPoint:
        frame, coordinates = centred_frame(FiniteSet(points))
        return best(frame.offset, frame.matrix, coordinates)

    d = actions.dimension
    if actions.affine_dimension == 0:
        return best(actions.minimise(np.ones((1, d)))[0], np.zeros((d, 1)), dual_norm=1)
    if isinstance(actions, CubeVertices):
        return best(np.zeros(d), np.eye(d), dual_norm=1)
    if isinstance(actions, LpBall):
        order = np.inf if actions.p == 1 else actions.p / (actions.p - 1)
        return best(np.zeros(d), actions.radius * np.eye(d), dual_norm=order)
    if not isinstance(actions, Body):
        return best_of(actions.vertices)
    if isinstance(actions, Hull):
        return best_of(actions.points if len(actions.points) <= 64 else actions.vertices)
    chart = actions.chart
    if isinstance(chart.shape, Cube | UnitBall):
        return best(chart.offset, chart.matrix, dual_norm=1 if isinstance(chart.shape, Cube) else 2)
    few = isinstance(chart.shape, Facets) and chart.shape.most_vertices <= FEW_VERTICES
    if few and len(actions.vertices) <= MAX_VERTICES:
        return best_of(actions.vertices)
    directions = np.random.default_rng(0).normal(size=(PROBES // 2, actions.rank)) @ actions.span.dual
    probes = best_of(actions.minimise(np.vstack([directions, -directions])))
    return Unscored(probes, single((dual @ actions.span.basis).T))
