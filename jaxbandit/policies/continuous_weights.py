"""Continuous exponential weights: exponential weights on the whole volume of a convex body."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Annotated

import pydantic
from scipy.special import stdtrit

from jaxbandit.actions import ActionSet, Body
from jaxbandit.design import Design
from jaxbandit.errors import InputError, SimulationError, TuningWarning
from jaxbandit.inputs.fields import Count, Floats, component
from jaxbandit.policies.linear import LinearWeights, Weighting
from jaxbandit.policies.linear_player import LinearPlayer
from jaxbandit.policies.tuning import power_of_two_below
from jaxbandit.protocols import Plan
from jaxbandit.sampling.bias import ALLOWED_BIAS, sampler_bias
from jaxbandit.sampling.choose import Sampler, closed_form_for, kernel_for, least_particles
from jaxbandit.sampling.closed_form import ClosedForm
from jaxbandit.sampling.measure import Placement
from jaxbandit.sampling.particles import Particles

# Between refreshes, theta may drift this far under the true losses, and its noise may reach this variance.
# Few dimensions get less drift: a lag on one coordinate costs the same, and there is less regret beside it.
MAX_DRIFT = 0.4
DRIFT_PER_DIMENSION = 0.05
MAX_NOISE = 0.5
LONGEST_INTERVAL = 64
MAX_MOVES = 16
# The diagnostics measure an ensemble's lag, and miss much of the bias that comes from its being small.
FEWEST_CHECKED = 32
# Regret is near zero below this share of the theorem's bound, and the allowed bias then stops shrinking.
NEAR_ZERO = 0.02


@component
class ContinuousWeights(LinearWeights):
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

    def prepare(self, actions: ActionSet, horizon: int) -> Plan:
        plan = super().prepare(actions, horizon)
        if "particles" not in plan.parameters:
            return plan
        # The bound is the ideal algorithm's, which an unchecked sampler may be far from.
        if not self.check_sampler:
            return replace(plan, bound=None)
        if plan.parameters["particles"] < FEWEST_CHECKED:
            warnings.warn(
                f"with fewer than {FEWEST_CHECKED} particles, regret can be more than 1% too high without "
                "the sampler's check noticing. Use more, or set check_sampler=False to study the sampler.",
                TuningWarning,
                stacklevel=2,
            )
            plan = replace(plan, bound=None)
        spread = actions.rank + 2 * plan.parameters["g"]
        theorem_bound = 2 * math.sqrt(spread * horizon * self._complexity(actions, horizon))
        return replace(plan, review=partial(self._review, theorem_bound))

    def _played(self, actions: ActionSet) -> tuple[ActionSet, bool]:
        if not isinstance(actions, Body):
            raise InputError(
                f"ContinuousWeights plays a convex body, not {type(actions).__name__}: use LinearExp3"
            )
        return actions, True

    def _complexity(self, played: ActionSet, horizon: int) -> float:
        m = played.affine_dimension
        return m * (1 + max(0.0, math.log(2 * horizon / m)))

    def _weighting(self, played: ActionSet, design: Design, rates: Floats) -> Weighting:
        assert isinstance(played, Body)
        placement, design_points = (
            Placement.of(played.chart, design.whitened),
            played.chart.from_actions(design.points),
        )
        if on_shape := closed_form_for(played.chart, self.sampler):
            return Weighting(ClosedForm(placement, on_shape), played.chart, design_points)
        rate = max(rates.max(), 1e-9)
        drift = min(MAX_DRIFT, DRIFT_PER_DIMENSION * played.affine_dimension)
        rounds = min(LONGEST_INTERVAL, drift / rate, MAX_NOISE / (rate**2 * design.rank))
        interval = self.refresh_interval or power_of_two_below(rounds)
        count = self.particles or least_particles(played.chart)
        moves = power_of_two_below(min(MAX_MOVES // 4, 2 * rate / MAX_DRIFT))
        measure = Particles(placement, kernel_for(played.chart), count, moves)
        return Weighting(measure, played.chart, design_points, interval, _settings(measure, interval))

    def _review(
        self, theorem_bound: float, plan: Plan, regret: Floats, diagnostics: Mapping[str, Floats]
    ) -> Plan | None:
        bias = sampler_bias(diagnostics["lag_regret"], diagnostics["sampler_mixing"].mean())
        allowed = ALLOWED_BIAS * max(abs(regret.mean()), NEAR_ZERO * theorem_bound)
        if len(bias) < 2 or abs(bias.mean()) - _margin(bias) <= allowed:
            self._warn_if_singular(plan, regret, diagnostics)
            return None
        assert isinstance(plan.player, LinearPlayer) and isinstance(plan.player.measure, Particles)  # noqa: PT018
        measure, interval = plan.player.measure, plan.refresh_interval
        if self.particles or self.refresh_interval or measure.moves >= MAX_MOVES:
            raise SimulationError(
                f"its {measure.count} particles, refreshed every {interval} rounds, did not keep up: they "
                f"bias regret by about {abs(bias.mean()) / allowed:.2g} times what is allowed. Use more "
                "particles, a shorter refresh_interval or a lower learning rate"
            )
        # Four times the moves a round.
        finer = max(1, interval // 4)
        measure = replace(measure, moves=min(MAX_MOVES, measure.moves * 4 * finer // interval))
        parameters = {**plan.parameters, **_settings(measure, finer)}
        return replace(
            plan, player=replace(plan.player, measure=measure), refresh_interval=finer, parameters=parameters
        )


def _settings(measure: Particles, interval: int) -> dict[str, float]:
    return {"particles": measure.count, "refresh_interval": interval, "moves": measure.moves}


def _margin(values: Floats) -> float:
    """How far noise alone may take the mean of these values: once in a hundred studies."""
    return stdtrit(len(values) - 1, 0.995) * values.std(ddof=1) / math.sqrt(len(values))
