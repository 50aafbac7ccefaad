"""Exponential weights on the volume of a convex body: by a closed form, or carried by particles."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import Body
from jaxbandit.design import Design
from jaxbandit.kit.arrays import product
from jaxbandit.kit.chances import coin
from jaxbandit.kit.exploration import Explorer, explorer_for
from jaxbandit.kit.linear import LinearDistribution, LinearWeights, Whitening
from jaxbandit.kit.moments import Dense, DiagonalPlusRankOne, Moment
from jaxbandit.kit.particles import Particles, WeightedParticles
from jaxbandit.kit.samplers import Sampler, closed_form_for
from jaxbandit.kit.schedule import Schedule
from jaxbandit.kit.sums import CompensatedSum
from jaxbandit.pytrees import pytree, static


@pytree
class BodyDistribution(LinearDistribution):
    centre: Array  # the mean of W, in the chart
    tilted: Any  # it draws from W
    explorer: Explorer

    def draw(self, key: Array) -> Array:
        first, second = jax.random.split(key)
        # Only one of the two draws is played, so they can share their random numbers.
        return jnp.where(coin(first, self.exploration), self.explorer.draw(second), self.tilted.draw(second))

    def whitened(self, action: Array) -> Array:
        return self.whitening.point(action)

    @property
    def weights_mean(self) -> Array:
        return self.whitening.direction(self.centre)

    def shown(self, action: Array, loss: Array) -> dict[str, Array]:
        shown = super().shown(action, loss)
        if isinstance(self.tilted, WeightedParticles):
            shown |= {
                "particles": self.tilted.points,
                "weights": self.tilted.weights / self.tilted.weights.sum(),
            }
        return shown


@pytree
class BodyWeights(LinearWeights):
    """Its actions are points of `body.chart`, which the policy names as its `Tuned.frame`."""

    explorer: Explorer
    particles: Particles | None
    closed_form: Any = static()

    @classmethod
    def of(
        cls, body: Body, design: Design, learning_rate: Any, sampler: Sampler = "auto", **settings: Any
    ) -> Self:
        """The rate is as for `ArmSums`. Without a closed form, `Particles.inside` takes the settings."""
        chart, rate = body.chart, Schedule.of(learning_rate)
        closed_form = closed_form_for(chart, sampler)
        particles = (
            None
            if closed_form
            else Particles.inside(chart, design.rank, float(rate.values.max()), **settings)
        )
        explorer = explorer_for(design, chart.from_actions(design.points))
        return cls(
            Whitening.of(body, design, chart),
            CompensatedSum.zeros(design.rank),
            rate,
            explorer,
            particles,
            closed_form,
        )

    def softmax(self, round: Array) -> BodyDistribution:
        moment: Moment
        if self.particles is None:
            tilted = self.closed_form(self.whitening.pull_back(self.theta(round)))
            centre, moment = tilted.moments()
            moment = self._whitened_moment(centre, moment)
        else:
            tilted, centre, moment = self.particles.weighted(self.theta(round))
        return BodyDistribution(*self._at(round), moment, centre, tilted, self.explorer)  # type: ignore[call-arg]

    @property
    def refresh_interval(self) -> int:
        return super().refresh_interval if self.particles is None else int(self.particles.interval)

    def started(self, key: Array) -> Self:
        return replace(self, particles=self.particles and self.particles.warmed_up(key, self.whitening))

    def refreshed(self, key: Array, round: Array) -> Self:
        moved = self.particles and self.particles.moved(
            key, self.whitening, self.theta(round), self.sums.pending
        )
        return replace(super().refreshed(key, round), particles=moved)

    def diagnostics(self) -> Mapping[str, Array]:
        return self.particles.diagnostics() if self.particles else {}

    def _whitened_moment(self, mean: Array, moment: Any) -> Moment:
        whitening, (diagonal, direction) = self.whitening, moment
        if whitening.is_scaling:
            return DiagonalPlusRankOne(diagonal * whitening.matrix[0, 0] ** 2, whitening.direction(direction))
        rows, columns = np.tril_indices(len(whitening.offset))

        def outer(vector: Array) -> Array:
            return vector[rows] * vector[columns]

        covariance = product(outer(jnp.asarray(whitening.matrix)), diagonal)
        if direction is not mean:
            covariance += outer(whitening.direction(direction)) - outer(whitening.direction(mean))
        return Dense(covariance + outer(whitening.point(mean)), jnp.float32(1))
