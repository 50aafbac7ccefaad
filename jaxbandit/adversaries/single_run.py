"""Adversaries written for a single run, and batched with `vmap`."""

import warnings
from abc import abstractmethod
from typing import Any, ClassVar

import jax
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.adversaries.centring import draws_have_their_mean
from jaxbandit.adversaries.hindsight import scorer_for
from jaxbandit.adversaries.reactive import ReactiveGame, Rule
from jaxbandit.errors import TuningWarning
from jaxbandit.numerics.purity import borrowed
from jaxbandit.numerics.pytree import pytree, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.numerics.user_code import UserFunction, as_state, size_of
from jaxbandit.protocols import Adversary


class SingleRunAdversary(Adversary):
    """An adversary of your own, written in JAX for one run. Subclass it, and define `mean` at least.

    Loss vectors have shape (d,), in your coordinates. Every action's loss must lie in [0, 1] on `Arms`, and
    in [-1, 1] elsewhere: a loss outside, or a NaN, raises `SimulationError`. On a body known only by
    its oracles, or a large `Polytope`, that is checked for the action played and 256 extreme points.

    All methods but `init` are compiled and batched, so they must be pure and keep the state's shapes. Keys
    depend on the seed, the run and the round, so all policies face the same random numbers.

    Attributes:
        oblivious: set it to True, and `update` is given None for the action. Bounds are shown only then, or
            if there is no `update`.

    Example:
        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> class Grudge(jb.SingleRunAdversary):
        ...     def init(self, actions, horizon):
        ...         return jnp.zeros(actions.k)
        ...
        ...     def mean(self, pulls, round):
        ...         return jnp.full_like(pulls, 0.2).at[jnp.argmax(pulls)].set(0.8)
        ...
        ...     def draw(self, pulls, mean, key, round):
        ...         return jax.random.bernoulli(key, mean)
        ...
        ...     def update(self, pulls, arm, key, round):
        ...         return pulls.at[arm].add(1)
        >>> result = jb.simulate(jb.Exp3(), jb.Arms(3), Grudge(), horizon=200, runs=32)
    """

    oblivious: ClassVar[bool] = False

    def init(self, actions: ActionSet, horizon: int) -> Any:
        """The state that all runs start from: arrays or numbers, in any pytree. It runs once, uncompiled."""
        return ()

    def start(self, state: Any, key: Array) -> Any:
        """One run's state before the first round. Define it to draw an instance for each run."""
        return state

    @abstractmethod
    def mean(self, state: Any, round: Array) -> Array:
        """The mean loss vector in this round, counted from 0. Regret is measured with it."""

    def draw(self, state: Any, mean: Array, key: Array, round: Array) -> Array:
        """The loss vector that the policy meets. Define it to add noise. Bounds need its mean to be 0."""
        return mean

    def update(self, state: Any, action: Any, key: Array, round: Array) -> Any:
        """The state after a round. The action is an arm's number on `Arms`, and a (d,) point elsewhere."""
        return state

    def prepare(self, actions: ActionSet, horizon: int) -> ReactiveGame:
        d, on_arms, key, round = actions.dimension, isinstance(actions, Arms), jax.random.key(0), np.int32(0)
        with borrowed(self):
            initial = as_state(self.init(actions, horizon))
            noisy, oblivious = self._defines("draw"), bool(self.oblivious) or not self._defines("update")
            start = UserFunction.traced("`start`", self.start, initial, key)
            mean = UserFunction.of_vector("`mean`", self.mean, d, start.output, round)
            draw = UserFunction.of_vector("`draw`", self.draw, d, start.output, mean.output, key, round)
            update = UserFunction.of_update(
                "`update`, which is given no action since `oblivious` is set," if oblivious else "`update`",
                self.update,
                *(start.output, round if on_arms else mean.output, key, round),
                call=lambda update, state, action, *rest: update(state, None if oblivious else action, *rest),
            )
        rule = BatchedRule(jax.tree.leaves(initial), d, start, mean, draw if noisy else None, update)
        if noisy and oblivious and not draws_have_their_mean(rule, actions, horizon):
            oblivious = False
            warnings.warn(
                f"the draws of {type(self).__name__} do not average to its `mean`. Regret is measured with "
                "`mean`, so no bound applies, and none is shown",
                TuningWarning,
                stacklevel=2,
            )
        dual = None if on_arms else np.eye(actions.dimension)
        return ReactiveGame(
            actions=actions,
            rule=rule,
            scorer=scorer_for(actions, dual),
            dual=dual,
            checks_model=True,
            oblivious=oblivious,
            noisy=noisy,
        )

    def _defines(self, name: str) -> bool:
        return getattr(getattr(self, name), "__func__", None) is not getattr(SingleRunAdversary, name)


@pytree
class BatchedRule(Rule):
    initial: Any
    dimension: int = static()
    start_once: UserFunction = static()
    mean_once: UserFunction = static()
    draw_once: UserFunction | None = static()
    update_once: UserFunction = static()

    @property
    def footprint(self) -> int:
        return 4 * (self.dimension + size_of(self.initial))

    def init(self, tile: Tile, now: Round) -> Any:
        return self.start_once.over(tile, (None, 0), self.initial, now.setup_stream.jax_keys(0))

    def mean(self, state: Any, now: Round) -> Rows:
        return now.tile.rows(self.mean_once.over(now.tile, (-1, None), state, now.index)[0]).keep()

    def draw(self, state: Any, mean: Rows, now: Round) -> Rows | None:
        if self.draw_once is None:
            return None
        arguments = state, mean.array, now.adversary_stream.jax_keys(0), now.index
        return now.tile.rows(self.draw_once.over(now.tile, (-1, -1, 0, None), *arguments)[0]).keep()

    def update(self, state: Any, action: Array | Rows, now: Round) -> Any:
        played = action.array if isinstance(action, Rows) else action
        arguments = state, played, now.adversary_stream.jax_keys(1), now.index
        return self.update_once.over(now.tile, (-1, -1, 0, None), *arguments)
