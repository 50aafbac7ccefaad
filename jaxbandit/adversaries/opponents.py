"""What opponents share: a response made from the mean losses, and coins on arms."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions.frame import Frame
from jaxbandit.numerics.chances import toss
from jaxbandit.numerics.pytree import pytree, single
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.protocols import Means, Opponent, Response


class MeanOpponent(Opponent):
    """An opponent that ignores the actions, and shows each one its mean loss."""

    def respond(self, state: Any, action: Array | Rows, now: Round) -> Response:
        means = self.means(state, now)
        excess = excess_of(action, means, now)
        return Response(state, excess + means.level, excess)


def excess_of(action: Array | Rows, means: Means, now: Round) -> Array:
    if isinstance(action, Rows):
        return action.dot(means.slopes) + means.origin
    return now.tile.keep(means.slopes.pick(action))


@pytree
class Wrapper(Opponent):
    """Another opponent, with some of its answers changed."""

    inner: Opponent

    @property
    def footprint(self) -> int:
        return self.inner.footprint

    def init(self, tile: Tile, now: Round) -> Any:
        return self.inner.init(tile, now)

    def refresh(self, state: Any) -> Any:
        return self.inner.refresh(state)

    def means(self, state: Any, now: Round) -> Means:
        return self.inner.means(state, now)

    def fault(self, state: Any) -> Any:
        return self.inner.fault(state)

    def unscored(self, state: Any) -> Array | None:
        return self.inner.unscored(state)


@pytree
class Coins(Wrapper):
    """On arms, a loss of 1 with the inner opponent's mean loss as its chance, and of 0 otherwise.

    One random number decides the played arm's loss. The other arms' are drawn only on request.
    """

    def toss(self, mean: Array, complement: Array, turn: Array) -> Array:
        return toss(turn, mean, complement).astype(jnp.float32)

    def respond(self, state: Any, action: Any, now: Round) -> Response:
        chances = (each.pick(action) for each in self.inner.chances(state, now))
        loss = now.tile.keep(self.toss(*chances, now.adversary_stream.turn(0)))  # type: ignore[call-arg]
        return self.inner.respond(state, action, now)._replace(loss=loss)

    def realised(self, state: Any, action: Array | Rows, loss: Array, now: Round) -> Rows:
        means, complements = self.inner.chances(state, now)
        turns = now.tile.rows(now.adversary_stream.turn(1 + jnp.arange(len(means))))
        tossed = means.map(self.toss, complements, turns)
        return tossed.where(now.tile.positions(len(tossed)).map(jnp.not_equal, action), loss)


@pytree
class ArmsInFrame(Wrapper):
    """An opponent of numbered arms, for a player that gives its arms as points of a frame."""

    offset: Array  # (k,)
    matrix: Array  # (size, k)
    numbering: Array  # (size + 1,): an arm's number is an affine function of its point

    def means(self, state: Any, now: Round) -> Means:
        excesses, _, level = self.inner.means(state, now)
        return Means(excesses.transform(self.matrix), excesses.dot(now.tile.shared(self.offset)), level)

    def respond(self, state: Any, action: Any, now: Round) -> Response:
        return self.inner.respond(state, self._arm(action, now), now)

    def realised(self, state: Any, action: Any, loss: Array, now: Round) -> Rows:
        return self.inner.realised(state, self._arm(action, now), loss, now)

    def _arm(self, point: Rows, now: Round) -> Array:
        number = point.dot(now.tile.shared(self.numbering[:-1])) + self.numbering[-1]
        return now.tile.keep(jnp.clip((number + 0.5).astype(jnp.int32), 0, len(self.offset) - 1))


def on_arms(opponent: Opponent, frame: Frame | None, tosses_coins: bool = False) -> Opponent:
    """Make an opponent of numbered arms ready for a player with this frame."""
    opponent = Coins(opponent) if tosses_coins else opponent
    if frame is None:
        return opponent
    numbering = np.arange(len(frame.offset)) @ np.column_stack([frame.matrix, frame.offset])
    return ArmsInFrame(opponent, single(frame.offset), single(frame.matrix.T), single(numbering))
