"""Play a linear policy, and note each run's summed loss estimates after one chosen round."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxbandit as jb
from jaxbandit.protocols import Tuned


class State(NamedTuple):
    inner: Any
    rounds: Any
    sums: Any


@dataclass
class Watched(jb.SingleRunPolicy):
    policy: Any
    rounds: int
    # After a simulation: (runs, d) estimates of the summed loss along the body, in the user's coordinates.
    sums: np.ndarray = field(init=False)
    guards = False

    def init(self, actions: Any, horizon: int) -> Tuned:
        return self._watch(self.policy.init(actions, horizon))

    def act(self, state: State, key: Array, round: Array) -> jb.Choice:
        return self.policy.act(state.inner, key, round)

    def update(self, state: State, action: Array, loss: Array, round: Array, *, memo: Any) -> State:
        inner = self.policy.update(state.inner, action, loss, round, memo=memo)
        sums = jnp.where(round + 1 == state.rounds, inner.weights.sums.value, state.sums)
        return State(inner, state.rounds, sums)

    def diagnostics(self, state: State) -> Mapping[str, Array]:
        return {
            **self.policy.diagnostics(state.inner),
            **{f"sum_{i:03}": x for i, x in enumerate(state.sums)},
        }

    def _watch(self, tuned: Tuned) -> Tuned:
        whitening = tuned.state.weights.whitening.matrix

        def review(_: Tuned, regret: np.ndarray, diagnostics: Mapping[str, np.ndarray]) -> Tuned | None:
            sums = [values for name, values in sorted(diagnostics.items()) if name.startswith("sum_")]
            self.sums = np.column_stack(sums) @ whitening @ np.linalg.pinv(tuned.frame.matrix)
            finer = tuned.review and tuned.review(tuned, regret, diagnostics)
            return finer and self._watch(finer)

        return replace(tuned, state=State(tuned.state, self.rounds, np.zeros(len(whitening))), review=review)
