"""Opponents whose mean losses follow a rule with a state of its own in each run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions.base import ActionSet, Indices
from jaxbandit.actions.frame import Frame, loss_span
from jaxbandit.adversaries.hindsight import Score, Scorer
from jaxbandit.adversaries.opponents import on_arms
from jaxbandit.inputs.fields import Floats
from jaxbandit.numerics.faults import SHOWN, Fault, has_nan, vector_template
from jaxbandit.numerics.pytree import pytree, single, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.protocols import Game, Means, Opponent, Response

# A loss may leave its range by this much: it is a float32 sum of products.
ROUNDING = 1e-4


class Rule(ABC):
    """It sees numbered arms, or points in coordinates of its choice, and gives loss vectors in the same."""

    @property
    @abstractmethod
    def footprint(self) -> int: ...

    @abstractmethod
    def init(self, tile: Tile, now: Round) -> Any: ...

    @abstractmethod
    def mean(self, state: Any, now: Round) -> Rows: ...

    def complement(self, state: Any, now: Round) -> Rows:
        """On arms, 1 minus the mean."""
        return self.mean(state, now) * -1 + 1

    def draw(self, state: Any, mean: Rows, now: Round) -> Rows | None:
        """The round's random loss vector, if it differs from its mean."""
        return None

    @abstractmethod
    def update(self, state: Any, action: Array | Rows, now: Round) -> Any: ...


class State(NamedTuple):
    own: Any
    score: Score
    fault: Fault | None


@pytree
class ReactiveOpponent(Opponent):
    rule: Rule
    scorer: Scorer
    # The player's point x is the rule's `offset + matrix @ x`. These are None on arms.
    offset: Array | None
    matrix: Array | None
    to_span: Array | None  # takes the rule's loss vectors to the coordinates of `loss_span`
    checks_model: bool = static()

    @property
    def footprint(self) -> int:
        return self.rule.footprint + self.scorer.footprint

    def init(self, tile: Tile, now: Round) -> State:
        fault = Fault.none(tile, 1 + SHOWN) if self.checks_model else None
        return State(self.rule.init(tile, now), self.scorer.init(tile), fault)

    def refresh(self, state: State) -> State:
        return state._replace(score=state.score._replace(totals=state.score.totals.settle()))

    def means(self, state: State, now: Round) -> Means:
        mean = self.rule.mean(state.own, now)
        level = self.scorer.add(state.score, mean)[1]
        if self.matrix is None or self.offset is None:
            return Means(mean - level, jnp.float32(0), level)
        return Means(mean.transform(self.matrix.T), mean.dot(now.tile.shared(self.offset)) - level, level)

    def chances(self, state: State, now: Round) -> tuple[Rows, Rows]:
        return self.rule.mean(state.own, now), self.rule.complement(state.own, now)

    def respond(self, state: State, action: Any, now: Round) -> Response:
        if self.matrix is not None and self.offset is not None:
            action = (action.transform(self.matrix) + now.tile.shared(self.offset)).keep()
        mean = self.rule.mean(state.own, now)
        drawn = self.rule.draw(state.own, mean, now)
        score, level = self.scorer.add(state.score, mean)
        expected = _loss_of(action, mean)
        loss = expected if drawn is None else _loss_of(action, drawn)
        own, fault = self.rule.update(state.own, action, now), state.fault
        if fault is not None:
            for kind, vector in enumerate([mean] if drawn is None else [mean, drawn]):
                reach, played = self.scorer.reach(vector), _loss_of(action, vector)
                is_sound = jnp.maximum(reach, jnp.abs(played)) <= 1 + ROUNDING
                fault = fault.unless(is_sound, kind, [reach, *vector.array[:SHOWN]], now)
            fault = fault.unless(~has_nan(own, now.tile), 2, [loss], now)
        return Response(State(own, score, fault), loss, expected - level)

    def fault(self, state: State) -> tuple[Fault, list[str]] | None:
        if state.fault is None:
            return None
        if self.matrix is None:
            size, rule = len(state.score.totals.settled), "but each arm's loss must lie in [0, 1]"
        else:
            size, rule = (
                self.matrix.shape[-2],
                "under which an action's loss is {0:.6g} in size; the most is 1",
            )
        messages = [
            f"the adversary's `{name}` gave {vector_template(size, 1)}, {rule}" for name in ("mean", "draw")
        ]
        return state.fault, [*messages, "the adversary's `update` left a NaN in its state"]

    def realised(self, state: State, action: Any, loss: Array, now: Round) -> Rows:
        mean = self.rule.mean(state.own, now)
        drawn = self.rule.draw(state.own, mean, now) or mean
        return drawn if self.to_span is None else drawn.transform(self.to_span)

    def unscored(self, state: State) -> Array | None:
        return self.scorer.unscored(state.score)


def _loss_of(action: Array | Rows, losses: Rows) -> Array:
    return action.dot(losses) if isinstance(action, Rows) else losses.tile.keep(losses.pick(action))


@dataclass(frozen=True, kw_only=True, eq=False)
class ReactiveGame(Game):
    actions: ActionSet
    rule: Rule
    scorer: Scorer
    dual: Floats | None  # the rule sees the action a as `dual @ a`; None on arms
    checks_model: bool = False  # for a rule whose losses cannot be checked in advance
    scale: float = 1.0
    oblivious: bool = False
    noisy: bool = False
    tosses_coins: bool = False

    def opponent(self, frame: Frame | None) -> Opponent:
        if self.dual is None or frame is None:
            return on_arms(
                ReactiveOpponent(self.rule, self.scorer, None, None, None, self.checks_model),
                frame,
                self.tosses_coins,
            )
        offset, matrix = single(self.dual @ frame.offset), single(self.dual @ frame.matrix)
        to_span = single((self.dual @ loss_span(self.actions).basis).T)
        return ReactiveOpponent(self.rule, self.scorer, offset, matrix, to_span, self.checks_model)

    def hindsight_regret(self, rounds: Indices) -> Floats:
        return np.zeros(len(rounds))
