"""What went wrong in a run, whose fault it was, and when."""

from collections.abc import Sequence
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.engine.loop import Match, States
from jaxbandit.errors import SimulationError
from jaxbandit.numerics.faults import NONE, Fault, has_nan
from jaxbandit.numerics.pytree import pytree, static


@pytree
class Health:
    faults: list[Fault]  # those of users' code: the policy's first, since it moves first
    messages: tuple[tuple[str, ...], ...] = static()
    # A NaN that no user's code is to blame for is sought only at the marks and at the horizon.
    nan_by: Array  # (runs,) the number of rounds by which one showed, or `NONE`

    @classmethod
    def of(cls, match: Match, state: States, records: Array, marks: Array, last: Array) -> Self:
        """`records` are by mark and run, and those after the `last` mark are ignored."""
        found = [match.player.fault(state.player), match.opponent.fault(state.opponent)]
        broken = ~jnp.isfinite(records) & (jnp.arange(len(marks)) <= last)[:, None]
        nan_by = jnp.where(broken, marks[:, None], NONE).min(axis=0)
        in_state = has_nan((state.player, state.opponent), match.tile)
        return cls(
            [fault for fault, _ in filter(None, found)],
            tuple(tuple(messages) for _, messages in filter(None, found)),
            jnp.where(in_state, jnp.minimum(nan_by, marks[last]), nan_by),
        )

    def check(self, label: str, runs: Sequence[int], first: int = 0) -> None:
        """Raise `SimulationError` if one of these runs, which start at column `first`, went wrong."""
        rounds = np.array([*(fault.round for fault in self.faults), self.nan_by])[
            :, first : first + len(runs)
        ]
        if not (failed := np.flatnonzero((rounds != NONE).any(axis=0))).size:
            return
        blamed, place = rounds[:, failed[0]].argmin(), first + failed[0]
        start, round = f"{label} gives no result: in run {runs[failed[0]]}", rounds[blamed, failed[0]]
        if blamed == len(self.faults):
            raise SimulationError(
                f"{start}, the policy's own arithmetic gave a NaN within the first {round:,} rounds: its "
                "learning rate may be too high for float32"
            )
        fault = self.faults[blamed]
        message = self.messages[blamed][fault.kind[place]].format(*fault.values[:, place])
        raise SimulationError(f"{start}, round {round:,} (counted from 0), {message}")
