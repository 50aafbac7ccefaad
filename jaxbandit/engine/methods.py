"""The methods of a policy or an adversary, traced once, and which arrays of its state all runs share."""

import functools
import hashlib
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.extend import core

from jaxbandit.backends.keys import round_key
from jaxbandit.backends.stack import shape_of
from jaxbandit.errors import InputError
from jaxbandit.protocols import SingleRunAdversary, SingleRunPolicy
from jaxbandit.tracing.functions import ImpureError, Traced

ROUND, LOSS = jax.ShapeDtypeStruct((), np.int32), jax.ShapeDtypeStruct((), np.float32)
KEY = jax.eval_shape(round_key, np.zeros(2, np.uint32), np.uint32(0), np.uint32(0))
# The package's own methods are kept for so many shapes of state.
KEPT = 256
_METHODS = "start", "act", "update", "refresh", "diagnostics", "inspect", "mean", "draw"


@dataclass(frozen=True)
class Methods:
    """Each takes the state as a list of its arrays, so a worker needs none of the user's classes."""

    digest: str  # of what they compute, for users' code; otherwise of the class
    # Whatever else a compiled program depends on. Unlike the digest, it is never stored.
    details: str = field(repr=False)
    traced: dict[str, Traced] = field(compare=False, repr=False)
    # For each array of a run's state: its place in the initial state if it never changes, or else None.
    sources: Sequence[int | None] = field(compare=False, repr=False)
    is_users: bool = field(compare=False, repr=False)
    runs_users_code: bool = field(compare=False, repr=False)  # also if only a function in the state is theirs
    structure: Any = field(compare=False, repr=False, default=None)  # the state's own pytree

    def __getitem__(self, name: str) -> Traced:
        return self.traced[name]

    def whole(self, initial: Sequence[Any], own: Iterable[Any]) -> list[Any]:
        """A run's state, from the arrays that it has to itself."""
        remaining = iter(own)
        return [next(remaining) if source is None else initial[source] for source in self.sources]

    def own(self, whole: Sequence[Any]) -> list[Any]:
        return [leaf for leaf, source in zip(whole, self.sources, strict=True) if source is None]

    @functools.cached_property
    def footprint(self) -> int:
        """About how many numbers one run works on at a time."""
        varies = [source is None for source in self.sources]
        state = sum(leaf.size for leaf in self.own(self["start"].output))
        steps = (self[name].jaxpr.jaxpr for name in ("act", "update", "mean", "draw") if name in self.traced)
        return state + 2 * max(_largest_array(jaxpr, varies) for jaxpr in steps)

    @functools.cached_property
    def operations(self) -> int:
        """About how many numbers one run works out in a round."""
        return sum(_operations(self[name].jaxpr.jaxpr) for name in ("act", "update"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Methods, (
            self.digest,
            self.details,
            self.traced,
            self.sources,
            self.is_users,
            self.runs_users_code,
        )


class Tracer:
    """Traces one owner's methods, starting with `start`, whose result sets the shapes of the state."""

    def __init__(
        self, owner: Any, initial: Any, horizon: int, is_users: bool, plain_keys: bool = False
    ) -> None:
        self.owner, self.is_users, self.traced = owner, is_users, dict[str, Traced]()
        self.horizon, self.plain_keys = horizon if owner.guards else None, plain_keys
        self.state, self.structure = jax.tree.flatten(initial)
        self._statics = digests_in(self.structure)
        self._changing: list[Traced] = []

    def start(self, call: Callable[..., Any]) -> None:
        structures = []

        def flat(method: Any, state: Any, key: Array) -> list[Any]:
            leaves, structure = jax.tree.flatten(call(method, state, key))
            structures.append(structure)
            return list(map(jax.numpy.asarray, leaves))

        self.state, self.structure = self.add("start", flat, KEY).output, structures[0]

    def add(self, name: str, call: Callable[..., Any], *examples: Any, title: str = "") -> Traced:
        """Trace `call(method, state, *arguments)`."""
        method, structure = _method(self.owner, name), self.structure

        def flat(method: Any, state: list[Any], *arguments: Any) -> Any:
            if self.plain_keys:
                pairs = zip(arguments, examples, strict=True)
                arguments = tuple(_plain_key(given) if example is KEY else given for given, example in pairs)
            return call(method, jax.tree.unflatten(structure, state), *arguments)

        if self.is_users:
            title = title or f"`{name}`"
            traced = Traced.of_users(title, method, self.state, *examples, call=flat, horizon=self.horizon)
        else:
            traced = Traced.of_ours(name, functools.partial(flat, method), self.state, *examples)
            # An adversary's function of the round has been checked on the host, in every round.
            if self._statics and self.owner.guards and isinstance(self.owner, SingleRunPolicy):
                traced = traced.with_inner_guards()
        self.traced[name] = traced
        return traced

    def add_change(self, name: str, call: Callable[..., Any], *examples: Any, title: str = "") -> None:
        """For a method that gives the next state."""

        def flat(method: Any, state: Any, *arguments: Any) -> list[Any]:
            after = jax.tree.map(jax.numpy.asarray, call(method, state, *arguments))
            old, new = (jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", each) for each in (state, after))
            if jax.tree.flatten(old) != jax.tree.flatten(new):
                raise InputError(
                    f"{title or f'`{name}`'} must return a state like the first, {old}, but it returns {new}"
                )
            return jax.tree.leaves(after)

        self._changing.append(self.add(name, flat, *examples, title=title))

    def methods(self) -> Methods:
        start = self.traced["start"]
        key = len(start.jaxpr.in_avals) - 1  # which `start` may keep in the state
        sources = [None if source == key else source for source in _passed_through(start)[: len(self.state)]]
        for traced in self._changing:
            kept = _passed_through(traced)
            sources = [source if kept[place] == place else None for place, source in enumerate(sources)]
        if self.is_users:
            digests = [traced.digest for traced in self.traced.values()]
            details = repr([str(self.structure), *(traced.messages for traced in self.traced.values())])
        else:  # a name is not enough, since a user's subclass may be defined again
            digests, details = [type(self.owner).__name__], uuid.uuid4().hex
        digest = hashlib.sha256(" ".join(digests + self._statics).encode()).hexdigest()
        runs_users_code = self.is_users or bool(self._statics)
        return Methods(digest, details, self.traced, sources, self.is_users, runs_users_code, self.structure)


def is_users(owner: SingleRunPolicy | SingleRunAdversary) -> bool:
    """Whether any method but `init` is the user's own, or has been replaced on the object."""
    methods = filter(None, (_method(owner, name) for name in _METHODS))
    return not all(str(getattr(method, "__module__", "")).startswith("jaxbandit.") for method in methods)


def _method(owner: SingleRunPolicy | SingleRunAdversary, name: str) -> Any:
    """A user's setting may happen to be called `start`, say. The hook is then the usual one."""
    protocol = SingleRunPolicy if isinstance(owner, SingleRunPolicy) else SingleRunAdversary
    if not hasattr(protocol, name):
        return None
    return given if callable(given := getattr(owner, name)) else getattr(protocol, name).__get__(owner)


def traced_once(
    trace: Callable[..., Methods], owner: Any, initial: Any, horizon: int, *details: Any
) -> Methods:
    """`trace(tracer, *details)`. Our own methods read only their state, so all of one shape share a trace."""
    if not is_users(owner):
        return _ours(trace, owner.__class__, shape_of(initial), *details)
    try:
        return trace(Tracer(owner, initial, horizon, is_users=True), *details)
    except ImpureError:
        raise
    except (NotImplementedError, InputError):
        pass  # it may need JAX's usual keys, as `jax.random.poisson` does. Any other mistake will recur
    return trace(Tracer(owner, initial, horizon, is_users=True, plain_keys=True), *details)


@functools.lru_cache(KEPT)
def _ours(trace: Callable[..., Methods], cls: type, shape: Any, *details: Any) -> Methods:
    initial = jax.tree.unflatten(shape[0], [jax.ShapeDtypeStruct(*each) for each in shape[1]])
    return trace(Tracer(object.__new__(cls), initial, 0, is_users=False), *details)


def _plain_key(key: Array) -> Array:
    return jax.random.wrap_key_data(jax.random.bits(key, (2,), np.uint32), impl="threefry2x32")


def _passed_through(traced: Traced) -> list[int | None]:
    """For each array of the result, the argument that it is, if it is one."""
    jaxpr = traced.jaxpr.jaxpr
    places = {id(variable): place for place, variable in enumerate(jaxpr.invars)}
    return [places.get(id(variable)) for variable in jaxpr.outvars]


def digests_in(structure: Any) -> list[str]:
    """Those of the traced code among the static fields of a pytree's structure."""
    _, statics = structure.node_data() or (None, None)
    own = [each.digest for each in jax.tree.leaves(statics) if isinstance(each, Traced | Methods)]
    return own + [digest for child in structure.children() for digest in digests_in(child)]


def _largest_array(jaxpr: Any, varies: list[bool]) -> int:
    """Among those that follow from a run's own state."""
    own, largest = {id(variable) for variable, flag in zip(jaxpr.invars, varies, strict=False) if flag}, 2
    for equation in jaxpr.eqns:
        if any(id(variable) in own for variable in equation.invars if not isinstance(variable, core.Literal)):
            own.update(map(id, equation.outvars))
            largest = max([largest, *(variable.aval.size for variable in equation.outvars)])
    return largest


def _operations(jaxpr: Any) -> int:
    count = 0
    for equation in jaxpr.eqns:
        cost = 60 if equation.primitive.name == "random_bits" else 1
        count += cost * sum(variable.aval.size for variable in equation.outvars)
        count += sum(map(_operations, core.jaxprs_in_params(equation.params)))
    return count
