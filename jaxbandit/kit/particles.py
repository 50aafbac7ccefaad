"""The particles that stand for exponential weights on a body that has no closed form.

Actions are drawn from the weighted particles, and Q is the second moment of those same particles. So the
loss estimate is unbiased whatever the sampler's error. A refresh resamples the particles, then moves them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions import Chart
from jaxbandit.kit.arrays import pick, product
from jaxbandit.kit.chances import uniform
from jaxbandit.kit.kernel import Kernel, move_often
from jaxbandit.kit.linear import Whitening
from jaxbandit.kit.moments import Dense
from jaxbandit.kit.samplers import kernel_for, least_particles
from jaxbandit.kit.special import exponential_weights
from jaxbandit.kit.tuning import power_of_two_below
from jaxbandit.kit.urn import Urn
from jaxbandit.pytrees import pytree, static

WARM_UP_MOVES = 24
# Between refreshes, theta may drift this far under the true losses, and its noise may reach this variance.
# Few dimensions get less drift: a lag on one coordinate costs the same, and there is less regret beside it.
MAX_DRIFT = 0.4
DRIFT_PER_DIMENSION = 0.05
MAX_NOISE = 0.5
LONGEST_INTERVAL = 64
MOST_FIRST_MOVES = 4


class Tallies(NamedTuple):
    """Sums over the refreshes so far."""

    # The loss that each move saved: <mean before it - mean after it, the estimates up to the next refresh>.
    # It has mean zero for particles that keep up with theta.
    saved: Array
    # Along the recent estimates: the particles' squared jumps, and what independent draws would give.
    jumps: Array
    spread: Array
    rejected: Array
    refreshes: Array


class Ensemble(NamedTuple):
    points: Array  # (particles, m), in the chart
    actions: Array  # (particles, r), the same whitened
    theta: Array  # the tilt that they were last moved under
    shift: Array  # how far that move took their mean
    tuning: Any
    tallies: Tallies


class WeightedParticles(NamedTuple):
    points: Array
    weights: Array

    def draw(self, key: Array) -> Array:
        return pick(self.points, Urn.fill(self.weights).draw(key))


@pytree
class Particles:
    kernel: Kernel
    interval: Array  # the rounds between refreshes
    ensemble: Ensemble | None  # once a run has started
    count: int = static()
    moves: int = static()  # in a refresh

    @classmethod
    def inside(
        cls,
        chart: Chart,
        rank: int,
        rate: float,
        particles: int | None = None,
        refresh_interval: int | None = None,
    ) -> Self:
        """By default, enough particles and refreshes to keep up at this learning rate."""
        rate, drift = max(rate, 1e-9), min(MAX_DRIFT, DRIFT_PER_DIMENSION * chart.dimension)
        rounds = min(LONGEST_INTERVAL, drift / rate, MAX_NOISE / (rate**2 * rank))
        interval: Any = np.int32(refresh_interval or power_of_two_below(rounds))
        moves = power_of_two_below(min(MOST_FIRST_MOVES, 2 * rate / MAX_DRIFT))
        return cls(kernel_for(chart), interval, None, particles or least_particles(chart), moves)

    def warmed_up(self, key: Array, whitening: Whitening) -> Self:
        rank, m = whitening.matrix.shape
        centre, flat = jnp.zeros((self.count, m), jnp.float32), jnp.zeros(rank, jnp.float32)
        tuning, points, _ = move_often(
            self.kernel, key, self.kernel.start(), centre, centre[0], WARM_UP_MOVES
        )
        tallies = Tallies(*[flat[0]] * len(Tallies._fields))
        return replace(
            self, ensemble=Ensemble(points, _whitened(points, whitening), flat, flat, tuning, tallies)
        )

    def weighted(self, theta: Array) -> tuple[WeightedParticles, Array, Dense]:
        """The particles under this tilt, their mean in the chart, and their whitened second moment."""
        assert self.ensemble, "particles must be started, as they are in a policy's state"
        points, actions = self.ensemble[:2]
        weights = exponential_weights(product(actions, theta - self.ensemble.theta))
        moment = Dense(product((actions * weights[:, None]).T, actions).ravel(), weights.sum())
        return WeightedParticles(points, weights), product(weights, points) / weights.sum(), moment

    def moved(self, key: Array, whitening: Whitening, theta: Array, recent_estimates: Array) -> Self:
        """Catch up with theta, given the sum of the loss estimates since the last refresh."""
        before = self.ensemble
        assert before
        first, second = jax.random.split(key)
        weights = self.weighted(theta)[0].weights
        shares = weights / weights.sum()
        survivors = _resample(first, before.points, shares)
        tilt, direction = whitening.pull_back(theta), whitening.pull_back(recent_estimates)
        tuning, points, rejected = move_often(self.kernel, second, before.tuning, survivors, tilt, self.moves)
        actions, along = _whitened(points, whitening), product(points, direction)
        shift = (actions / self.count - before.actions * shares[:, None]).sum(axis=0)
        jumps, spread = ((along - product(survivors, direction)) ** 2).sum(), 2 * self.count * along.var()
        news = Tallies(-product(before.shift, recent_estimates), jumps, spread, rejected, jnp.float32(1))
        tallies = Tallies(*map(jnp.add, before.tallies, news))
        return replace(self, ensemble=Ensemble(points, actions, theta, shift, tuning, tallies))

    def diagnostics(self) -> Mapping[str, Array]:
        assert self.ensemble
        saved, jumps, spread, rejected, refreshes = self.ensemble.tallies
        mixing = jnp.where(spread > 0, jumps / spread, 1.0)
        return {"lag_regret": saved, "sampler_mixing": mixing, "rejected_moves": rejected / refreshes}


def _whitened(points: Array, whitening: Whitening) -> Array:
    return product(points, whitening.matrix.T) + whitening.offset[None]


def _resample(key: Array, points: Array, shares: Array) -> Array:
    """Systematic resampling, which changes little while the weights are nearly equal."""
    count, cumulative = len(shares), lax.cumsum(shares)
    thresholds = (jnp.arange(count, dtype=jnp.float32) + uniform(key)) * (cumulative[-1] / count)
    return lax.map(
        lambda threshold: pick(points, jnp.sum(cumulative[:-1] <= threshold, dtype=jnp.int32)), thresholds
    )
