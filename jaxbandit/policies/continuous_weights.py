"""Continuous exponential weights: exponential weights on the whole volume of a convex body."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Annotated

import numpy as np
import pydantic
from scipy.special import stdtrit

from jaxbandit import kit
from jaxbandit.actions import ActionSet, Body
from jaxbandit.design import Design
from jaxbandit.errors import InputError, SimulationError, TuningWarning
from jaxbandit.inputs.fields import Count, Floats, component
from jaxbandit.kit.bias import ALLOWED_BIAS, sampler_bias
from jaxbandit.kit.particles import Particles
from jaxbandit.kit.samplers import Sampler
from jaxbandit.policies.linear import LinearPolicy, State
from jaxbandit.protocols import Tuned

MAX_MOVES = 16
# The diagnostics measure an ensemble's lag, and miss much of the bias that comes from its being small.
FEWEST_CHECKED = 32
# Regret is near zero below this share of the theorem's bound, and the allowed bias then stops shrinking.
NEAR_ZERO = 0.02


@component
class ContinuousWeights(LinearPolicy):
    """Continuous exponential weights on a convex body (Lattimore and Szepesvári, chapter 27).

    On a body of affine dimension m and rank r, let C = m (1 + max(0, log(2 n / m))). With the default
    tuning, expected regret is at most 2 sqrt((r + 2 g) n C).

    Args:
        learning_rate: eta, a number or an optax schedule. The default is sqrt(C / ((r + 2 g) n)).
        rate_scale: instead of `learning_rate`, a multiple of the default.
        exploration: gamma, the chance of playing from the design. The default is min(1, eta g).
        design: "optimal", "uniform", a `Design`, points, or {"points": ..., "weights": ...}.
        estimator: a function of your own that gives the round's loss estimate, in place of Q^-1 A Y.
        sampler: "auto" uses a closed form on boxes, balls and their affine images, and Langevin particles
            elsewhere. "langevin" always uses particles.
        particles: how many each run carries. The default is max(64, 4 m).
        refresh_interval: the rounds between moves of the particles: 1, 2, 4, ... or 1024. By default it
            follows from the learning rate.
        check_sampler: if the particles' diagnostics show a bias above 1% of the regret, play again with a
            finer sampler, or fail if `particles` or `refresh_interval` was given. Turn it off only to
            study the sampler itself.
    """

    _: KW_ONLY
    sampler: Sampler = "auto"
    particles: Annotated[Count, pydantic.Field(ge=2, le=4096)] | None = None
    refresh_interval: Annotated[Count, pydantic.Field(le=1024)] | None = None
    check_sampler: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.refresh_interval and self.refresh_interval.bit_count() != 1:
            raise InputError(f"refresh_interval must be a power of two, not {self.refresh_interval}")

    def init(self, actions: ActionSet, horizon: int) -> Tuned:
        tuned = super().init(actions, horizon)
        if "particles" not in tuned.parameters:
            return tuned
        # The bound is the ideal algorithm's, which an unchecked sampler may be far from.
        if not self.check_sampler:
            return replace(tuned, bound=None)
        if tuned.parameters["particles"] < FEWEST_CHECKED:
            warnings.warn(
                f"with fewer than {FEWEST_CHECKED} particles, regret can be more than 1% too high without "
                "the sampler's check noticing. Use more, or set check_sampler=False to study the sampler.",
                TuningWarning,
                stacklevel=2,
            )
            tuned = replace(tuned, bound=None)
        spread = actions.rank + 2 * tuned.parameters["g"]
        theorem_bound = 2 * math.sqrt(spread * horizon * self._complexity(actions, horizon))
        return replace(tuned, review=partial(self._review, theorem_bound))

    def _played(self, actions: ActionSet) -> tuple[ActionSet, bool]:
        if not isinstance(actions, Body):
            raise InputError(
                f"ContinuousWeights plays a convex body, not {type(actions).__name__}: use LinearExp3"
            )
        return actions, True

    def _complexity(self, played: ActionSet, horizon: int) -> float:
        m = played.affine_dimension
        return m * (1 + max(0.0, math.log(2 * horizon / m)))

    def _weights(self, actions: ActionSet, played: ActionSet, design: Design, rates: Floats) -> Tuned:
        assert isinstance(actions, Body)
        settings = {"particles": self.particles, "refresh_interval": self.refresh_interval}
        weights = kit.BodyWeights.of(actions, design, rates, self.sampler, **settings)
        return Tuned(State(weights), frame=actions.chart, parameters=_settings(weights.particles))

    def _review(
        self, theorem_bound: float, tuned: Tuned, regret: Floats, diagnostics: Mapping[str, Floats]
    ) -> Tuned | None:
        """Accept the runs if the particles kept up, or else give a finer sampler to play again with."""
        bias = sampler_bias(diagnostics["lag_regret"], diagnostics["sampler_mixing"].mean())
        allowed = ALLOWED_BIAS * max(abs(regret.mean()), NEAR_ZERO * theorem_bound)
        if len(bias) < 2 or abs(bias.mean()) - _margin(bias) <= allowed:
            self._warn_if_singular(tuned, regret, diagnostics)
            return None
        weights = tuned.state.weights
        particles, interval = weights.particles, int(weights.particles.interval)
        if self.particles or self.refresh_interval or particles.moves >= MAX_MOVES:
            raise SimulationError(
                f"its {particles.count} particles, refreshed every {interval} rounds, did not keep up: they "
                f"bias regret by about {abs(bias.mean()) / allowed:.2g} times what is allowed. Use more "
                "particles, a shorter refresh_interval or a lower learning rate"
            )
        # Four times the moves a round.
        finer = max(1, interval // 4)
        moves = min(MAX_MOVES, particles.moves * 4 * finer // interval)
        particles = replace(particles, interval=np.int32(finer), moves=moves)
        state = tuned.state._replace(weights=replace(weights, particles=particles))
        return replace(tuned, state=state, parameters={**tuned.parameters, **_settings(particles)})


def _settings(particles: Particles | None) -> dict[str, float]:
    if particles is None:
        return {}
    return {
        "particles": particles.count,
        "refresh_interval": int(particles.interval),
        "moves": particles.moves,
    }


def _margin(values: Floats) -> float:
    """How far noise alone may take the mean of these values: once in a hundred studies."""
    return stdtrit(len(values) - 1, 0.995) * values.std(ddof=1) / math.sqrt(len(values))
