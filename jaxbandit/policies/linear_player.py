"""The linear policies on the device."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.numerics.pytree import pytree, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.numerics.sums import CompensatedSum
from jaxbandit.policies.estimator import Estimator, Observation
from jaxbandit.protocols import Means, Player
from jaxbandit.sampling.exploration import Explorer
from jaxbandit.sampling.measure import EXPLORE_SLOT, Measure, Tilted


class State(NamedTuple):
    estimates: CompensatedSum
    carried: Any  # the measure's own
    singular: Array  # 1 once a singular Q_t has cut an estimate short


class Choice(NamedTuple):
    action: Rows  # whitened
    tilted: Tilted
    direction: Rows  # Q_t^-1 times the action
    singular: Array


@pytree
class LinearPlayer(Player):
    """It works in coordinates that the design whitens, so Q_t = (1 - gamma) E_W[z z^T] + gamma I."""

    has_control_variate: ClassVar[bool] = True

    measure: Measure
    explorer: Explorer
    rates: Array
    explorations: Array
    design_mean: Array  # in the frame
    # (r, size + 1): takes a loss that is affine in the frame to the whitened vector with the same values.
    lift: Array
    estimator: Estimator | None
    rank: int = static()

    @property
    def footprint(self) -> int:
        return self.measure.footprint

    def init(self, tile: Tile, now: Round) -> State:
        estimates = CompensatedSum.starting_at(tile.zeros(self.rank))
        return State(estimates, self.measure.init(tile, now), jnp.zeros(tile.width, jnp.float32))

    def refresh(self, state: State, now: Round) -> State:
        carried = self.measure.refresh(state.carried, self._theta(state, now), state.estimates.pending, now)
        return State(state.estimates.settle(), carried, state.singular)

    def act(self, state: State, now: Round) -> tuple[Rows, Choice]:
        tilted = self.measure.tilt(state.carried, self._theta(state, now), now)
        exploration = now.entry(self.explorations)
        explores = now.policy_stream.coin(EXPLORE_SLOT, exploration)
        action = self.explorer.draw(now.policy_stream).where(explores, tilted.draw).keep()
        whitened = self.measure.placement.point(action).keep()
        return action, Choice(whitened, tilted, *tilted.moment.solve(1 - exploration, exploration, whitened))

    def update(self, state: State, choice: Choice, loss: Array, now: Round) -> State:
        # A loss of zero has an estimate of zero, whatever Q_t is.
        singular = jnp.where(choice.singular & (loss != 0), 1.0, state.singular)
        return State(state.estimates.add(self._estimate(state, choice, loss, now)), state.carried, singular)

    def diagnostics(self, state: State) -> Mapping[str, Array]:
        return {"singular_share": state.singular, **self.measure.diagnostics(state.carried)}

    def control_variate(
        self, state: State, choice: Choice, loss: Array, means: Means, usual: Means, now: Round
    ) -> tuple[Array, Array]:
        """It uses the unbiased estimate, whatever the policy learns from."""
        tile, exploration = now.tile, now.entry(self.explorations)
        mean = choice.tilted.mean().keep()
        played = mean * (1 - exploration) + tile.shared(self.design_mean * exploration)
        truth, guide = self._whitened(means), self._whitened(usual)
        centre = self.measure.placement.point(mean).keep()
        covariance = choice.tilted.moment.apply(guide) - centre * tile.keep(centre.dot(guide))
        noise = covariance.dot(choice.direction * loss - truth) * now.entry(self.rates)
        # Whether Q_t is singular is known before the draw, so leaving those rounds out keeps the mean zero.
        return played.dot(means.slopes) + means.origin, jnp.where(choice.singular, 0.0, noise)

    def inspect(self, state: State, choice: Choice, loss: Array, now: Round) -> Mapping[str, Array]:
        seen = self._observation(state, choice, loss, now)
        return {
            "Q": seen.Q,
            "theta": seen.theta,
            "estimate": self._estimate(state, choice, loss, now).array,
            "exploration": jnp.full_like(loss, seen.exploration),
            **choice.tilted.details(),
        }

    def _whitened(self, means: Means) -> Rows:
        constant = means.slopes.tile.shared(self.lift[:, -1]) * (means.origin + means.level)
        return (means.slopes.transform(self.lift[:, :-1]) + constant).keep()

    def _theta(self, state: State, now: Round) -> Rows:
        return (state.estimates.value * now.entry(self.rates)).keep()

    def _estimate(self, state: State, choice: Choice, loss: Array, now: Round) -> Rows:
        if self.estimator is None:
            return choice.direction * loss
        estimate = now.tile.rows(self.estimator(self._observation(state, choice, loss, now)))
        return estimate.where(jnp.asarray(now.live > 0), 0.0)

    def _observation(self, state: State, choice: Choice, loss: Array, now: Round) -> Observation:
        rate, exploration = now.entry(self.rates), now.entry(self.explorations)
        identity = jnp.eye(self.rank, dtype=jnp.float32)[:, :, None]
        moment = (1 - exploration) * choice.tilted.moment.matrix(self.rank) + exploration * identity
        estimate, theta = (choice.direction * loss).array, self._theta(state, now).array
        return Observation(choice.action.array, loss, moment, estimate, theta, now.index, rate, exploration)
