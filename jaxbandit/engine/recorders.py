"""What the engine keeps besides regret, on request."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions.base import ActionSet
from jaxbandit.actions.frame import Frame, loss_span
from jaxbandit.engine.loop import Match, Recorder, Turn
from jaxbandit.engine.records import MARKS
from jaxbandit.numerics.pytree import pytree, single, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows
from jaxbandit.numerics.sums import CompensatedSum
from jaxbandit.protocols import Means

STRETCHES = 8


class Controls(NamedTuple):
    expected: CompensatedSum
    sums: Rows  # one for each stretch
    recent: Array  # the terms since the last refresh
    usual: Means | None  # a moving average over about one stretch


@pytree
class ControlVariates(Recorder):
    """The summed expected excess, and the player's zero-mean terms summed over each stretch of rounds."""

    stretches_per_round: Array
    steady: bool = static()  # whether the mean losses never change

    def init(self, match: Match, opponent: Any, now: Round) -> Controls:
        zeros = jnp.zeros(now.tile.width, jnp.float32)
        usual = None if self.steady else match.opponent.means(opponent, now)
        return Controls(CompensatedSum.starting_at(zeros), now.tile.zeros(STRETCHES), zeros, usual)

    def observe(self, state: Controls, match: Match, turn: Turn, now: Round) -> Controls:
        means, usual = match.opponent.means(turn.before.opponent, now), state.usual
        if usual is not None:
            weight = jnp.maximum(self.stretches_per_round, 1 / (1 + now.index.astype(jnp.float32)))
            usual = jax.tree.map(lambda old, new: old + jnp.minimum(weight, 1) * (new - old), usual, means)
        given = turn.before.player, turn.memo, turn.loss, means, usual or means
        excess, term = match.player.control_variate(*given, now)
        return Controls(
            state.expected.add(excess * now.live), state.sums, state.recent + term * now.live, usual
        )

    def settle(self, state: Controls, now: Round) -> Controls:
        stretch = ((now.index - 1).astype(jnp.float32) * self.stretches_per_round).astype(jnp.int32)
        sums = state.sums.change_at(jnp.clip(stretch, 0, STRETCHES - 1), jnp.add, state.recent)
        return Controls(state.expected.settle(), sums, jnp.zeros_like(state.recent), state.usual)

    def report(self, state: Controls) -> Mapping[str, Array]:
        return {"expected": state.expected.value, "controls": state.sums.array.at[-1].add(state.recent)}


@pytree
class RealisedLosses(Recorder):
    """The sums of the losses seen and of the whole loss vectors, each in two parts for the host to add."""

    dimension: int = static()

    def init(self, match: Match, opponent: Any, now: Round) -> Any:
        seen, vectors = jnp.zeros(now.tile.width, jnp.float32), now.tile.zeros(self.dimension)
        return CompensatedSum.starting_at(seen), CompensatedSum.starting_at(vectors)

    def observe(self, state: Any, match: Match, turn: Turn, now: Round) -> Any:
        vector = match.opponent.realised(turn.before.opponent, turn.action, turn.loss, now)
        return state[0].add(turn.loss * now.live), state[1].add(vector * now.live)

    def settle(self, state: Any, now: Round) -> Any:
        return tuple(total.settle() for total in state)

    def report(self, state: Any) -> Mapping[str, Array]:
        return {"seen": jnp.stack(state[0]), "vectors": jnp.stack([part.array for part in state[1]])}


@pytree
class ActionCounts(Recorder):
    """How often each block of runs played each action, between one mark and the next."""

    listing: "Listing | None"  # None for arms
    runs: Array  # those with this number or a higher one are padding
    count: int = static()
    block: int = static()

    def init(self, match: Match, opponent: Any, now: Round) -> Array:
        return jnp.zeros((MARKS, self.count, now.tile.width // self.block), jnp.uint32)

    def observe(self, state: Array, match: Match, turn: Turn, now: Round) -> Array:
        index = turn.action if self.listing is None else self.listing.number(turn.action)
        mark = jnp.sum(match.marks <= now.index, dtype=jnp.int32)
        block = jnp.arange(now.tile.width, dtype=jnp.int32) // self.block
        counted = ((now.runs < self.runs) & (now.live > 0)).astype(jnp.uint32)
        place = now.tile.keep((mark * self.count + index) * state.shape[2] + block)
        return state.ravel().at[place].add(counted, mode="promise_in_bounds").reshape(state.shape)

    def report(self, state: Array) -> Mapping[str, Array]:
        return {"counts": state}


@pytree
class Listing:
    """The points of a finite set, in coordinates that a player's frame maps into."""

    matrix: Array  # (r, size)
    points: Array  # (r, count)

    @classmethod
    def of(cls, actions: ActionSet, frame: Frame) -> Self:
        # Whitened about their mean, or float32 could not tell apart points that lie far from the origin.
        dual, m = loss_span(actions).dual, actions.affine_dimension
        if m:
            spread = (actions.vertices - actions.vertices.mean(axis=0)) @ dual.T
            _, lengths, axes = np.linalg.svd(spread, full_matrices=False)
            dual = np.pad((axes[:m] / lengths[:m, None]) @ dual, ((0, len(dual) - m), (0, 0)))
        return cls(single(dual @ frame.matrix), single(dual @ (actions.vertices - frame.offset).T))

    def number(self, action: Rows) -> Array:
        """Which point each run played. Of equal points, it is the first."""
        tile, played = action.tile, action.transform(self.matrix).array[:, None]
        distances = tile.reduce(jnp.add, self.points[:, :, None], played, term=lambda a, b: (a - b) ** 2)
        distances, numbers = tile.keep(distances), jnp.arange(len(distances), dtype=jnp.int32)[:, None]
        farther = distances > tile.reduce(jnp.minimum, distances)[None]
        return tile.reduce(jnp.minimum, tile.keep(jnp.where(farther, len(numbers), numbers)))
