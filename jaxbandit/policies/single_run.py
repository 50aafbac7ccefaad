"""Policies written for a single run, and batched with `vmap`."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet, Arms, Body, Chart
from jaxbandit.actions.frame import centred_frame
from jaxbandit.actions.span import left_inverse
from jaxbandit.errors import InputError
from jaxbandit.numerics.faults import SHOWN, Fault, has_nan, vector_template
from jaxbandit.numerics.purity import borrowed
from jaxbandit.numerics.pytree import pytree, single, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile, product
from jaxbandit.numerics.user_code import UserFunction, as_state, size_of
from jaxbandit.policies.fixed import fixed_plan
from jaxbandit.protocols import Plan, Player, Policy
from jaxbandit.sampling.choose import membership_for

# A point may lie outside its body by this share of the body's size.
ROUNDING = 1e-3


class SingleRunPolicy(Policy):
    """A policy of your own, written in JAX for one run. Subclass it, and define three methods.

    `act` and `update` are compiled and batched, so they must be pure and keep the state's shapes.

    Example:
        >>> class Greedy(SingleRunPolicy):
        ...     def init(self, actions, horizon):
        ...         return jnp.zeros(actions.k)
        ...
        ...     def act(self, totals, key, round):
        ...         return jnp.argmin(totals)
        ...
        ...     def update(self, totals, arm, loss, round):
        ...         return totals.at[arm].add(loss)
    """

    @abstractmethod
    def init(self, actions: ActionSet, horizon: int) -> Any:
        """The state before the first round: arrays or numbers, in any pytree. It runs once, uncompiled."""

    @abstractmethod
    def act(self, state: Any, key: Array, round: Array) -> Array:
        """The action in this round, counted from 0.

        On `Arms` it is an arm's number, on a finite set the number of a row of `actions.vertices`, and on
        a body a point of shape (d,).
        """

    @abstractmethod
    def update(self, state: Any, action: Array, loss: Array, round: Array) -> Any:
        """The state after seeing the action's loss."""

    def prepare(self, actions: ActionSet, horizon: int) -> Plan:
        with borrowed(self):
            state, zero = as_state(self.init(actions, horizon)), np.int32(0)
            act = UserFunction.traced("`act`", self.act, state, jax.random.key(0), zero)
            _check_action(act.output, actions)
            update = UserFunction.of_update("`update`", self.update, state, act.output, np.float32(0), zero)
        paths = [("state", *path) for path, _ in jax.tree.leaves_with_path(state)]
        names = tuple(jax.tree_util.keystr(path, simple=True, separator="_") for path in paths)
        player = partial(BatchedPlayer, jax.tree.leaves(state), names, act, update)
        if isinstance(actions, Arms):
            return Plan(player(Numbered(None, actions.k)))
        if actions.affine_dimension == 0:
            return fixed_plan(actions, is_best=True)
        if isinstance(actions, Body):
            return Plan(player(Charted.on(actions.chart)), frame=actions.chart)
        frame, points = centred_frame(actions)
        return Plan(player(Numbered(single(points.T), len(points))), frame=frame)


def _check_action(action: Any, actions: ActionSet) -> None:
    shape, kind = ((actions.dimension,), jnp.number) if isinstance(actions, Body) else ((), jnp.integer)
    if getattr(action, "shape", None) != shape or not jnp.issubdtype(action.dtype, kind):
        wanted = f"a point of shape {shape}" if shape else "one integer, the number of an action"
        raise InputError(f"`act` must return {wanted}, but it returns {action}")


@pytree
class Numbered:
    """Actions that the user's policy names by number."""

    points: Array | None  # (size, count) in their frame, or None for arms
    count: int = static()

    @property
    def templates(self) -> tuple[str, str]:
        """How a message shows an action, and what it must be."""
        return "{1:.0f}", f"but the actions are numbered from 0 to {self.count - 1}"

    def action(self, tile: Tile, chosen: Array) -> tuple[Array | Rows, Array]:
        """The action for the adversary, and whether it exists."""
        index = jnp.clip(chosen, 0, self.count - 1).astype(jnp.int32)
        return index if self.points is None else tile.lookup(self.points, index), index == chosen


@pytree
class Charted:
    """Points of a body, which the user's policy gives in the user's coordinates."""

    offset: Array
    matrix: Array
    inverse: Array
    contains: Callable[[Array], Array]

    @classmethod
    def on(cls, chart: Chart) -> Self:
        inverse = single(left_inverse(chart.matrix))
        return cls(single(chart.offset[:, None]), single(chart.matrix), inverse, membership_for(chart))

    @property
    def templates(self) -> tuple[str, str]:
        return vector_template(self.offset.shape[-2], 1), "which is not a point of the body"

    def action(self, tile: Tile, chosen: Array) -> tuple[Rows, Array]:
        away = chosen.astype(jnp.float32) - self.offset
        points = product(self.inverse, away)
        size = jnp.abs(self.offset) + jnp.abs(self.matrix).sum(axis=1, keepdims=True)
        on_hull = (jnp.abs(product(self.matrix, points) - away) <= ROUNDING * size).all(axis=0)
        return tile.rows(points), on_hull & jax.vmap(self.contains, in_axes=-1)(points * (1 - ROUNDING))


class State(NamedTuple):
    own: list[Array]
    fault: Fault  # its values are the loss and the action


@pytree
class BatchedPlayer(Player):
    initial: list[Any]
    names: tuple[str, ...] = static()
    act_once: UserFunction = static()
    update_once: UserFunction = static()
    actions: Numbered | Charted

    @property
    def footprint(self) -> int:
        return 16 + 4 * size_of(self.initial)

    def init(self, tile: Tile, now: Round) -> State:
        own = [jnp.repeat(leaf[..., None], tile.width, axis=-1) for leaf in self.initial]
        return State(own, Fault.none(tile, 1 + min(SHOWN, self.act_once.jaxpr.out_avals[0].size)))

    def act(self, state: State, now: Round) -> tuple[Array | Rows, tuple[Array, Array]]:
        keys = now.policy_stream.jax_keys(0)
        chosen = now.tile.keep(self.act_once.over(now.tile, (-1, 0, None), state.own, keys, now.index)[0])
        with jax.default_matmul_precision("highest"):
            action, exists = self.actions.action(now.tile, chosen)
        return action, (chosen, exists)

    def update(self, state: State, memo: tuple[Array, Array], loss: Array, now: Round) -> State:
        chosen, exists = memo
        own = self.update_once.over(now.tile, (-1, -1, 0, None), state.own, chosen, loss, now.index)
        own = [jnp.where(now.live > 0, new, old) for new, old in zip(own, state.own, strict=True)]
        values = [loss, *jnp.atleast_2d(chosen)[:SHOWN]]
        fault = state.fault.unless(exists, 0, values, now)
        # A loss of NaN is the adversary's fault, unless the action was.
        return State(own, fault.unless(~has_nan(own, now.tile) | jnp.isnan(loss), 1, values, now))

    def fault(self, state: State) -> tuple[Fault, list[str]]:
        action, rule = self.actions.templates
        return state.fault, [
            f"the policy's `act` returned {action}, {rule}",
            f"the policy's `update` left a NaN in its state, after action {action} and a loss of {{0:.6g}}",
        ]

    def inspect(self, state: State, memo: Any, loss: Array, now: Round) -> dict[str, Array]:
        return dict(zip(self.names, state.own, strict=True))
