"""The instances behind the minimax lower bounds of Lattimore and Szepesvari, chapters 15 and 24."""

import math
from dataclasses import KW_ONLY, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import (
    ActionSet,
    Arms,
    Body,
    Box,
    Chart,
    Cube,
    CubeVertices,
    Finite,
    Hull,
    LpBall,
    UnitBall,
)
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import NonNegative, component
from jaxbandit.kit.arrays import product
from jaxbandit.kit.chances import uniform_index
from jaxbandit.kit.losses import Axes, Coins, Means, Noise
from jaxbandit.protocols import Game, SingleRunAdversary
from jaxbandit.pytrees import pytree, single, static
from jaxbandit.regret.comparators import Stationary


@pytree
class HiddenArm:
    gap: Array
    least: Array  # 1/2 - gap
    k: int = static()
    best: Array | None = None  # once a run has started


class HiddenSigns(NamedTuple):
    axes: Axes
    gap: Array
    centre: Array  # (m,) each axis's loss at the centre of the body
    depth: Array  # the best action loses `gap * depth` less than the centre
    signs: Array | None = None  # once a run has started
    means: Means | None = None


@component
class LowerBound(SingleRunAdversary):
    """A problem that is hard for every policy at this horizon, drawn afresh for each run.

    On k arms, one arm's coin has mean 1/2 - gap and the others 1/2, with gap = sqrt((k - 1) / 4n). On a
    cube or ball of dimension d, each coordinate of the mean loss vector is gap or -gap, with
    gap = sqrt(1 / n) on the cube and sqrt(d / 48n) on the ball. Each round's loss vector is then a signed
    coordinate axis with that mean. The gap is at most 1/2 on arms, and 1/d elsewhere.

    Args:
        gap: instead of the one set from the horizon.
        gap_scale: instead of `gap`, a multiple of the one set from the horizon.
    """

    gap: NonNegative | None = None
    _: KW_ONLY
    gap_scale: NonNegative | None = None

    def __post_init__(self) -> None:
        if self.gap is not None and self.gap_scale is not None:
            raise InputError("LowerBound takes gap or gap_scale, not both")

    def init(self, actions: ActionSet, horizon: int) -> Game:
        if isinstance(actions, Arms):
            gap = self._gap(math.sqrt((actions.k - 1) / (4 * horizon)), 1 / 2)
            comparator = Stationary(gap * (1 - 1 / actions.k))
            return Game(HiddenArm(single(gap), single(0.5 - gap), actions.k), iid=True, comparator=comparator)
        chart = _standard_chart(actions)
        m, is_cube = chart.dimension, isinstance(chart.shape, Cube)
        gap = self._gap(math.sqrt(1 / horizon if is_cube else m / (48 * horizon)), 1 / m)
        # The loss vectors that read the chart's coordinates, shrunk to fit the model.
        if chart.constant_direction is not None:
            vectors, shrink = chart.span.dual[:m], 1.0
        else:  # a linear loss cannot ignore a shift within the body's own span
            shrink = 1 / (1 + float(np.abs(chart.inverse @ chart.offset).max()))
            vectors = shrink * chart.inverse
        depth = shrink * (m if is_cube else math.sqrt(m))
        state = HiddenSigns(
            Axes.of(actions, vectors), single(gap), single(vectors @ chart.offset), single(depth)
        )
        return Game(state, iid=True, comparator=Stationary(gap * depth))

    def start(self, state: Any, key: Array) -> Any:
        if isinstance(state, HiddenArm):
            return replace(state, best=uniform_index(key, state.k))
        axes, gap, centre, depth, *_ = state
        signs = jax.random.rademacher(key, centre.shape, jnp.float32)
        # The mean loss vector is gap times the signed sum of the axes.
        origin = product(signs, axes.origins - centre) + depth
        level = product(signs, centre) - depth
        means = Means(gap * product(axes.slopes, signs), gap * origin, gap * level)
        return state._replace(signs=signs, means=means)

    def mean(self, state: Any, round: Array) -> Means:
        if not isinstance(state, HiddenArm):
            return state.means
        is_best = jnp.arange(state.k) == state.best
        chances = jnp.where(is_best, state.least, 0.5)
        return Means(jnp.where(is_best, 0, state.gap), jnp.float32(0), state.least, (chances, 1 - chances))

    def draw(self, state: Any, mean: Means, key: Array, round: Array) -> Noise:
        if mean.chances is not None:
            return Coins(key, *mean.chances)
        return state.axes.draw(key, leanings=len(state.signs) * state.gap * state.signs)

    def _gap(self, tuned: float, largest: float) -> float:
        scale = 1.0 if self.gap_scale is None else self.gap_scale
        gap = scale * min(tuned, largest) if self.gap is None else self.gap
        if gap > largest * (1 + 1e-12):
            raise InputError(f"the gap is {gap:.4g}, but losses in range allow at most {largest:.4g} here")
        return gap


def _standard_chart(actions: ActionSet) -> Chart:
    """The action set, or a finite set's hull, as an affine image of the cube or the unit ball."""
    if isinstance(actions, LpBall) and actions.p == 2:
        return Chart(actions.chart.offset, actions.chart.matrix, UnitBall())
    body = _box_with_corners(actions) if isinstance(actions, Finite | Hull) else actions
    if isinstance(body, Body) and body.affine_dimension and isinstance(body.chart.shape, Cube | UnitBall):
        return body.chart
    raise InputError(
        f"LowerBound has no instance for this {type(actions).__name__}. It plays against Arms, a Box or its "
        "vertices, a Ball, an Ellipsoid and their Affine images; elsewhere, use NoisyLinear"
    )


def _box_with_corners(actions: ActionSet) -> Box | None:
    """The box whose corners are just these vertices, if there is one."""
    if isinstance(actions, CubeVertices):
        return Box(-np.ones(actions.d), np.ones(actions.d))
    points = actions.vertices
    box = Box(points.min(axis=0), points.max(axis=0))
    if not ((points == box.lower) | (points == box.upper)).all():
        return None
    return box if len(np.unique(points, axis=0)) == 2**box.affine_dimension else None
