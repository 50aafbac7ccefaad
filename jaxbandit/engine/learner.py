"""A policy bound to an action set and a horizon: pure functions, for the engine and for users."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions import ActionSet, Body
from jaxbandit.backends.keys import round_key
from jaxbandit.engine.methods import KEY, LOSS, ROUND, Methods, Tracer, is_users, traced_once
from jaxbandit.engine.placing import placing_for
from jaxbandit.errors import InputError
from jaxbandit.protocols import Choice, Part, SingleRunPolicy, Tuned
from jaxbandit.pytrees import pytree, static
from jaxbandit.tracing.functions import as_state
from jaxbandit.tracing.purity import borrowed

USUAL_INTERVAL = 64


@pytree
class Learner:
    """A policy's pure functions, for one run. `bind` makes one.

    It is a pytree whose arrays are the tuning, so learners of one kind can be stacked, and passed to `jit`.
    """

    initial: list[Any]
    placing: Any
    interval: Array  # the rounds between refreshes
    methods: Methods = static()

    def start(self, key: Array) -> Any:
        """One run's state before the first round. Whatever never changes is None in it."""
        first, second = jax.random.split(_own_kind(key))
        return self._as_tree(
            self.refreshed(self.methods.own(self.methods["start"](self.initial, first)), second, 0)
        )

    def act(self, state: Any, key: Array, round: Array | int) -> tuple[Array, Any]:
        """The action in your coordinates, and the memo that `update` needs."""
        choice = self.methods["act"](self.whole(jax.tree.leaves(state)), _own_kind(key), jnp.int32(round))
        return self.placing.for_users(choice.action), (choice.action, choice.memo)

    def update(self, state: Any, memo: Any, loss: Array | float, key: Array, round: Array | int) -> Any:
        """The state after seeing the loss of that action."""
        (action, memo), round, (first, second) = memo, jnp.int32(round), jax.random.split(_own_kind(key))
        whole = self.whole(jax.tree.leaves(state))
        own = self.methods.own(self.methods["update"](whole, action, jnp.float32(loss), round, memo, first))
        is_due = (round + 1) & (self.interval - 1) == 0
        return self._as_tree(lax.cond(is_due, lambda: self.refreshed(own, second, round + 1), lambda: own))

    def whole(self, own: list[Any]) -> list[Any]:
        return self.methods.whole(self.initial, own)

    def refreshed(self, own: list[Any], key: Array, round: Any) -> list[Any]:
        return self.methods.own(self.methods["refresh"](self.whole(own), key, jnp.int32(round)))

    def _as_tree(self, own: list[Any]) -> Any:
        leaves = self.methods.whole([None] * len(self.initial), own)
        # A wrapper keeps this in its own state, where parts would be started and refreshed a second time.
        return jax.tree.map(
            lambda node: jax.tree.leaves(node) if _is_part(node) else node,
            jax.tree.unflatten(self.methods.structure, leaves),
            is_leaf=_is_part,
        )


def bind(policy: SingleRunPolicy, actions: ActionSet, horizon: int) -> Learner:
    """Tune a policy to a problem, and give its pure functions, to wrap or to use in your own `jit`.

    Example:
        >>> import jax
        >>> import jaxbandit as jb
        >>> learner, key = jb.bind(jb.Exp3(), jb.Arms(3), horizon=1000), jax.random.key(0)
        >>> state = learner.start(key)
        >>> arm, memo = learner.act(state, jax.random.fold_in(key, 1), 0)
        >>> state = learner.update(state, memo, 0.5, jax.random.fold_in(key, 2), 0)
    """
    check_arguments(policy, SingleRunPolicy, actions, horizon)
    # It may be called while the user's own function is being traced.
    with jax.core.eval_context():
        return tune(policy, actions, int(horizon))[0]


def check_arguments(given: Any, kind: type, actions: ActionSet, horizon: int) -> None:
    if not isinstance(given, kind) or not isinstance(actions, ActionSet):
        raise InputError(
            f"give an instance of {kind.__name__} and an action set, not {given!r} and {actions!r}"
        )
    if not isinstance(horizon, int | np.integer) or horizon < 1:
        raise InputError(f"horizon must be a whole number of rounds, not {horizon!r}")


def tuning(policy: SingleRunPolicy, actions: ActionSet, horizon: int) -> Tuned:
    with borrowed(policy):
        return _as_tuned(policy.init(actions, horizon))


def tune(
    policy: SingleRunPolicy, actions: ActionSet, horizon: int, finer: Tuned | None = None
) -> tuple[Learner, Tuned]:
    """`finer` is a tuning that the policy's review has asked for, in place of its first."""
    # The methods are traced before the object is put back, since `init` may have left its tuning on it.
    with borrowed(policy):
        tuned = _as_tuned(policy.init(actions, horizon))
        tuned = finer or tuned
        player, frame = tuned.played_by or policy, tuned.frame
        state = as_state(tuned.state) if is_users(player) else tuned.state
        shape = (
            (actions.dimension if frame is None else frame.matrix.shape[1],)
            if isinstance(actions, Body)
            else ()
        )
        methods = traced_once(_trace, player, state, horizon, shape)
    intervals = [part.refresh_interval for part in _parts(state) if part.refresh_interval]
    interval = tuned.refresh_interval or min(intervals, default=USUAL_INTERVAL)
    if interval < 1 or interval.bit_count() != 1:
        raise InputError(f"refresh_interval must be a power of two, not {interval}")
    placing = placing_for(actions, frame, is_trusted=not methods.is_users)
    learner = Learner(jax.tree.leaves(state), placing, np.int32(interval), methods)  # type: ignore[arg-type]
    return learner, tuned


def _trace(tracer: Tracer, shape: tuple[int, ...]) -> Methods:
    memos: list[Any] = []

    def start(method: Any, state: Any, key: Array) -> Any:
        return method(_each_part(state, key, lambda part, key: part.started(key)), key)

    def refresh(method: Any, state: Any, key: Array, round: Array) -> Any:
        return method(_each_part(state, key, lambda part, key: part.refreshed(key, round)), key, round)

    def act(method: Any, state: Any, key: Array, round: Array) -> Choice:
        given = method(state, key, round)
        action, memo, drawn_from, drawn = given if isinstance(given, Choice) else Choice(given)
        leaves, structure = jax.tree.flatten(memo)
        memos.append(structure)
        return Choice(_checked(action, shape), list(map(jnp.asarray, leaves)), drawn_from, drawn)

    def after_loss(
        method: Any, state: Any, action: Array, loss: Array, round: Array, memo: Any, key: Array
    ) -> Any:
        offered = {"memo": jax.tree.unflatten(memos[-1], memo), "key": key}
        named = list(inspect.signature(method).parameters)[4:]
        return method(
            state, action, loss, round, **{name: offered[name] for name in named if name in offered}
        )

    def diagnostics(method: Any, state: Any) -> dict[str, Array]:
        found = {name: value for part in _parts(state) for name, value in part.diagnostics().items()}
        return {name: jnp.float32(value).reshape(()) for name, value in (found | dict(method(state))).items()}

    def shown(method: Any, state: Any, *arguments: Any) -> dict[str, Array]:
        leaves = jax.tree.leaves_with_path(state) if tracer.is_users else []
        named = {jax.tree_util.keystr(("state", *path), simple=True, separator="_"): x for path, x in leaves}
        return named | jax.tree.map(jnp.asarray, dict(after_loss(method, state, *arguments)))

    tracer.start(start)
    choice = tracer.add("act", act, KEY, ROUND).output
    seen = choice.action, LOSS, ROUND, choice.memo, KEY
    tracer.add_change("update", after_loss, *seen)
    tracer.add_change("refresh", refresh, KEY, ROUND)
    tracer.add("diagnostics", diagnostics)
    tracer.add("inspect", shown, *seen)
    return tracer.methods()


def _checked(action: Any, shape: tuple[int, ...]) -> Array:
    action = jnp.asarray(action) if isinstance(action, int | np.generic | np.ndarray) else action
    if getattr(action, "shape", None) != shape or not jnp.issubdtype(
        action.dtype, jnp.number if shape else jnp.integer
    ):
        wanted = f"a point of shape {shape}" if shape else "one integer, the number of an action"
        found = jax.tree.map(lambda leaf: f"{jnp.result_type(leaf)}{list(jnp.shape(leaf))}", action)
        raise InputError(f"`act` must return {wanted}, but it returns {found}")
    return action


def _as_tuned(given: Any) -> Tuned:
    return given if isinstance(given, Tuned) else Tuned(given)


def _is_part(value: Any) -> bool:
    return isinstance(value, Part)


def _parts(state: Any) -> list[Part]:
    return list(filter(_is_part, jax.tree.leaves(state, _is_part)))


def _each_part(state: Any, key: Array, change: Callable[[Part, Array], Part]) -> Any:
    """Each part has a key of its own, which neither splitting nor the usual small folds can give."""
    nodes, structure = jax.tree.flatten(state, _is_part)
    changed = [
        change(node, jax.random.fold_in(key, np.uint32(2**32 - 1 - place))) if _is_part(node) else node
        for place, node in enumerate(nodes)
    ]
    return jax.tree.unflatten(structure, changed)


def _own_kind(key: Array) -> Array:
    """The methods were traced with the engine's kind of key."""
    return key if key.dtype == KEY.dtype else round_key(jax.random.bits(key, (2,), jnp.uint32), 0, 0)
