"""What the engine keeps besides regret, on request."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engine.match import Recorder, Turn
from jaxbandit.kit.arrays import add_at
from jaxbandit.kit.losses import Means
from jaxbandit.kit.sums import CompensatedSum
from jaxbandit.pytrees import pytree, static

# The horizon is cut into this many equal parts, each with a control variate of its own.
CONTROLS = 8


class Controls(NamedTuple):
    expected: CompensatedSum
    sums: Array  # (CONTROLS,)
    recent: Array  # the terms since the last refresh
    usual: Means | None  # a moving average over about one part of the horizon


@pytree
class ControlVariates(Recorder):
    """The summed expected excess, and the zero-mean terms of the policy's distribution."""

    parts_per_round: Array
    size: int | None = static()  # of the mean loss vector; None if it never changes

    def start(self) -> Controls:
        zero = jnp.float32(0)
        usual = Means(jnp.zeros(self.size, jnp.float32), zero, zero) if self.size else None
        return Controls(CompensatedSum.zeros(), jnp.zeros(CONTROLS, jnp.float32), zero, usual)

    def observe(self, state: Controls, turn: Turn) -> Controls:
        means, usual, choice = turn.response.means._replace(chances=None), state.usual, turn.choice
        if usual is not None:
            weight = jnp.clip(self.parts_per_round, 1 / (1 + jnp.float32(turn.round)), 1)
            usual = jax.tree.map(lambda old, new: old + weight * (new - old), usual, means)
        drawn = choice.action if choice.drawn is None else choice.drawn
        terms = choice.drawn_from.control_variate(drawn, turn.response.loss, means, usual or means)
        excess, term = (jnp.where(turn.is_live, each, 0) for each in terms)
        return Controls(state.expected.add(excess), state.sums, state.recent + term, usual)

    def refreshed(self, state: Controls, round: Array) -> Controls:
        part = jnp.clip((jnp.float32(round - 1) * self.parts_per_round).astype(jnp.int32), 0, CONTROLS - 1)
        return Controls(
            state.expected.settle(), add_at(state.sums, part, state.recent), jnp.float32(0), state.usual
        )

    def report(self, state: Controls) -> Mapping[str, Array]:
        return {"expected": state.expected.value, "controls": state.sums.at[-1].add(state.recent)}


@pytree
class RealisedLosses(Recorder):
    """The sums of the losses seen and of the whole loss vectors, each in two parts for the host to add."""

    dimension: int = static()

    @property
    def footprint(self) -> int:
        return 4 * self.dimension

    def start(self) -> Any:
        return {"seen": CompensatedSum.zeros(), "vectors": CompensatedSum.zeros(self.dimension)}

    def observe(self, state: Any, turn: Turn) -> Any:
        news = {"seen": turn.response.loss, "vectors": turn.response.realised}
        return {name: total.add(jnp.where(turn.is_live, news[name], 0)) for name, total in state.items()}  # type: ignore[arg-type]

    def refreshed(self, state: Any, round: Array) -> Any:
        return {name: total.settle() for name, total in state.items()}

    def report(self, state: Any) -> Mapping[str, Array]:
        return {name: jnp.stack([total.settled, total.pending]) for name, total in state.items()}


@pytree
class ActionCounts(Recorder):
    """How often a run played each action, between one mark and the next."""

    shape: tuple[int, int] = static()  # (marks, actions)

    @property
    def footprint(self) -> int:
        return self.shape[0] * self.shape[1] // 16  # a round touches little of it

    def start(self) -> Array:
        return jnp.zeros(self.shape, jnp.int32)

    def observe(self, state: Array, turn: Turn) -> Array:
        place = turn.mark, turn.choice.action.astype(jnp.int32)
        count = lax.dynamic_slice(state, place, (1, 1)) + jnp.int32(turn.is_live)
        return lax.dynamic_update_slice(state, count, place)

    def report(self, state: Array) -> Mapping[str, Array]:
        return {"counts": state}
