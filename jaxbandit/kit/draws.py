"""Draws from exp(-<theta, a>) on a convex body, for their own sake."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from jaxbandit.actions import Body, Chart, Cube, Facets, UnitBall
from jaxbandit.actions.base import once_per_set
from jaxbandit.backends.batches import Stages, run_once
from jaxbandit.backends.keys import round_key
from jaxbandit.errors import InputError, SimulationError
from jaxbandit.geometry.rows import blocks
from jaxbandit.inputs.fields import Count, Floats, Seed, Vector, component
from jaxbandit.inputs.limits import check_numbers
from jaxbandit.kit.closed_form import Tilted
from jaxbandit.kit.kernel import Kernel
from jaxbandit.kit.reflected import ReflectedLangevin
from jaxbandit.kit.samplers import Sampler, closed_form_for, kernel_for, least_particles
from jaxbandit.pytrees import single

# Warm-up raises the tilt gradually, so that the chains and their tuning keep up, and then lets them settle.
MOVES_PER_DOUBLING = 16
SETTLING_MOVES = 64
FEWEST_POOLED = 16
# Beyond this, in the units of a body of width 2, the target is thinner than float32 can follow.
MAX_LANGEVIN_TILT = 1e7
MAX_EXACT_TILT = 1e18
# A correlation that widens the spread of a sum of draws by the same small share.
FORGOTTEN = 0.005


@component
class Sample:
    body: Body
    theta: Vector
    chains: Count
    draws: Count
    seed: Seed
    sampler: Sampler

    def __post_init__(self) -> None:
        if len(self.theta) != self.body.dimension:
            raise InputError(
                f"theta has {len(self.theta)} coordinates, but the body has {self.body.dimension}"
            )
        chart = self.body.chart
        check_numbers(self.chains * self.draws * self.body.dimension, "this sample")
        if chart.dimension:
            each = 64 + 4 * chart.dimension + 2 * len(getattr(chart.shape, "normals", ()))
            check_numbers(self.chains * each, "this many chains' working space", "take more draws from fewer")

    def points(self) -> Floats:
        """(m, chains, draws), in the shape's coordinates."""
        chart = self.body.chart
        if chart.dimension == 0:
            return np.zeros((0, self.chains, self.draws))
        tilt, stream = self.theta @ chart.matrix, np.random.SeedSequence(self.seed).generate_state(2)
        on_shape, strength = closed_form_for(chart, self.sampler), float(np.linalg.norm(tilt))
        if strength > (limit := MAX_EXACT_TILT if on_shape else MAX_LANGEVIN_TILT):
            raise InputError(f"theta times the body's size is {strength:.3g}, and the limit is {limit:g}")
        if on_shape:
            stages, runs = Stages(_exact, options=(on_shape, self.draws)), self.chains
            shared: Any = single(tilt), stream
        else:
            # The chains of a run pool their tuning. The adjusted kernel learns a covariance from them.
            kernel, ramp = kernel_for(chart), math.ceil(MOVES_PER_DOUBLING * math.log2(max(strength, 1.0)))
            pooled = FEWEST_POOLED if isinstance(kernel, ReflectedLangevin) else least_particles(chart)
            stages, runs = Stages(_chains, options=(pooled, self.draws)), math.ceil(self.chains / pooled)
            shared = kernel, single(tilt), stream, np.int32(ramp)
        draws = run_once(stages, shared, np.arange(runs, dtype=np.uint32))  # (draws, pooled, m, runs)
        chains = draws.transpose(2, 3, 1, 0).reshape(chart.dimension, -1, self.draws)
        return chains[:, : self.chains].astype(np.float64, order="C")


def sample(
    body: Body,
    theta: ArrayLike,
    chains: int = 256,
    draws: int = 100,
    seed: int = 0,
    *,
    sampler: Sampler = "auto",
) -> Floats:
    """Draw from the density proportional to exp(-<theta, a>) on a convex body.

    Boxes, balls and their affine images give independent, exact draws, unless `sampler="langevin"`. Other
    bodies give Markov chains, warmed up and then run with a fixed tuning, whose successive draws are
    correlated. Draws are accurate to about 1e-7 of the body's size.

    Returns:
        An array of shape (chains, draws, d).

    Example:
        >>> import jaxbandit as jb
        >>> jb.sample(jb.Ball([0, 0]), [3.0, 0.0], chains=4, draws=10).shape
        (4, 10, 2)
    """
    points = Sample(body, theta, chains, draws, seed, sampler).points()  # type: ignore[arg-type]
    if not np.isfinite(points).all():
        raise SimulationError("the sampler met a NaN, so there are no draws")
    columns = points.reshape(len(points), chains * draws)
    return body.chart.to_actions(_pull_inside(body.chart, columns).T).reshape(chains, draws, -1)


@once_per_set
def moves_to_forget(body: Body) -> int:
    """After so many moves of a uniform chain, no direction is correlated with its start by `FORGOTTEN`."""
    points = Sample(body, np.zeros(body.dimension), 256, 128, 0, "langevin").points()
    points = np.linalg.qr((points - points.mean(axis=(1, 2), keepdims=True)).reshape(len(points), -1).T)[0]
    whitened = points.T.reshape(-1, 256, 128) * math.sqrt(len(points))
    for lag in 2 ** np.arange(7):
        before, after = (part.reshape(len(part), -1) for part in (whitened[..., :-lag], whitened[..., lag:]))
        correlation = float(np.linalg.norm(before @ after.T / before.shape[1], 2))
        if correlation < 0.4:  # beyond this it would be lost in noise, and is extrapolated
            break
    return math.ceil(lag * math.log(FORGOTTEN) / math.log(min(correlation, 0.9)))


def _exact(shared: Any, run: Array, on_shape: Callable[[Array], Tilted], draws: int) -> Array:
    tilt, stream = shared
    numbers = jnp.arange(draws, dtype=jnp.int32)
    return lax.map(lambda number: on_shape(tilt).draw(round_key(stream, run, number))[None], numbers)


def _chains(shared: tuple[Kernel, Array, Array, Array], run: Array, chains: int, draws: int) -> Array:
    kernel, tilt, stream, ramp = shared

    def warm_up(number: Array, state: tuple[Any, Array]) -> tuple[Any, Array]:
        share = jnp.exp2(
            jnp.float32(jnp.minimum(number - SETTLING_MOVES // 4 - ramp, 0)) / MOVES_PER_DOUBLING
        )
        return kernel.move(round_key(stream, run, number), *state, share * tilt)[:2]

    def draw(points: Array, number: Array) -> tuple[Array, Array]:
        points = kernel.move(round_key(stream, run, number), tuning, points, tilt, adapt=False).points
        return points, points

    start = kernel.start(), jnp.zeros((chains, len(tilt)), jnp.float32)
    tuning, points = lax.fori_loop(jnp.int32(0), ramp + SETTLING_MOVES, warm_up, start)
    return lax.scan(draw, points, ramp + SETTLING_MOVES + jnp.arange(draws, dtype=jnp.int32))[1]


def _pull_inside(chart: Chart, columns: Floats) -> Floats:
    """Shrink toward the centre the (m, count) points that float32 left on or just past the boundary."""
    match chart.shape:
        case Cube():
            reach = np.abs(columns).max(axis=0, initial=0.0)
        case UnitBall():
            reach = np.linalg.norm(columns, axis=0)
        case Facets(normals, distances):
            scaled = normals / distances[:, None]
            reach = np.concatenate(
                [(scaled @ columns[:, part]).max(axis=0) for part in blocks(columns.shape[1], len(scaled))]
            )
        case _:
            return columns
    return columns / np.maximum(1.0, reach * (1 + 2.0**-26))
