"""A function for one run, traced once. A user's is never called again, so nothing can change what it does."""

import gc
import hashlib
import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun, jaxprs_in_params

from jaxbandit.errors import InputError
from jaxbandit.tracing.guards import guarded, name_of_guarded
from jaxbandit.tracing.pickling import pickled
from jaxbandit.tracing.purity import Held, data_in, is_generator, named_by, shared_generators

# A new value makes JAX forget its earlier traces, such as of a method under `jit` whose object has changed.
_tracing = jax.make_user_context()
_USE_THE_KEY = (
    "JAX runs the code once, so every round of every run would get the same number: use jax.random instead"
)
_USE_THE_STATE = "JAX runs the code once, not in every round: keep whatever changes in the state"


class ImpureError(InputError):
    """The code would do something else if it were called again."""


@dataclass(frozen=True)
class Traced:
    """As a static field, it is equal to another exactly when the two compute the same thing.

    So unchanged code is not compiled again, and an edit to it, or to anything that it reads, always is.
    """

    digest: str
    # From the arguments' arrays to the result's, and last a guard's number if there are `messages`.
    jaxpr: ClosedJaxpr = field(compare=False, repr=False)
    program: Callable[..., Sequence[Any]] = field(compare=False, repr=False)
    output: Any = field(compare=False, repr=False)  # the shapes and types of the result
    # They name lines, which the digest leaves out so that a new comment does not spoil a stored job.
    messages: tuple[str, ...] = field(repr=False, default=())

    @classmethod
    def of_ours(cls, name: str, function: Callable[..., Any], *examples: Any) -> Self:
        """For the package's own code, which is pure, and which `name` identifies."""
        structure, shapes = jax.tree.structure(examples), list[Any]()

        def flat(*leaves: Any) -> list[Any]:
            with jax.enable_x64(False):
                result = function(*jax.tree.unflatten(structure, leaves))
            shapes[:] = [jax.tree.map(_shape, result)]
            return jax.tree.leaves(result)

        program = jax.jit(flat)
        return cls(name, program.trace(*map(_shape, jax.tree.leaves(examples))).jaxpr, program, shapes[0])

    @classmethod
    def of_users(
        cls, name: str, given: Any, *examples: Any, call: Any = None, horizon: int | None = None
    ) -> Self:
        """Trace `given`, or `call(given, *arguments)`. With a horizon, guards are added.

        Code that is not pure is refused.
        """
        named = list(named_by(given))
        for word, line, value in named:
            if is_generator(value):
                raise ImpureError(f"{name} draws from `{word}`, in line {line}. {_USE_THE_KEY}")

        def outer_data() -> list[Held]:
            seen = set[int]()
            return [held for word, _, value in named for held in data_in(value, word, seen)]

        own, generators = list(data_in(getattr(given, "__self__", given), "self")), shared_generators()
        _forget_stale_copies(name, own + outer_data())
        closed, output = _trace(name, given, call, examples)
        _refuse_changes(name, own)
        # Other data may be a cache, which only the first call fills.
        outer, first = outer_data(), _standing_alone(closed, horizon)
        is_steady = _text(_trace(name, given, call, examples)[0]) == _text(closed)
        # Another thread may have drawn meanwhile, but it is unlikely to do so during every further trace.
        for _ in range(4):
            if drawn := [held.name for held in generators if held.has_changed]:
                generators = [held for held in shared_generators() if held.name in drawn]
                _trace(name, given, call, examples)
        if drawn:
            raise ImpureError(f"{name} draws from `{drawn[0]}`. {_USE_THE_KEY}")
        if not is_steady:
            raise ImpureError(f"{name} computes something else each time that it is called. {_USE_THE_STATE}")
        _refuse_changes(name, outer)
        for (word, _, old), (*_, new) in zip(named, named_by(given), strict=False):
            if isinstance(old, int | float | str) and repr(old) != repr(new):
                raise ImpureError(f"{name} changes `{word}`. {_USE_THE_STATE}")
        jaxpr, messages = first
        if "callback" in (text := _computation(jaxpr)):
            raise InputError(f"{name} must be pure jax.numpy, with no callback to the host")
        text += _without_addresses(jax.tree.structure(output))
        digest = hashlib.sha256(b"".join([text.encode(), *_arrays_in(jaxpr)])).hexdigest()
        return cls(digest, jaxpr, _program(jaxpr, messages), output, messages)

    @classmethod
    def of_vector(
        cls, name: str, given: Any, size: int, *examples: Any, call: Any = None, horizon: int | None = None
    ) -> Self:
        """A user's function that must give a (size,) vector, which is taken as float32."""

        def vector(given: Any, *arguments: Any) -> Any:
            return as_vector(name, call(given, *arguments) if call else given(*arguments), size)

        return cls.of_users(name, given, *examples, call=vector, horizon=horizon)

    def __call__(self, *arguments: Any) -> Any:
        return self.checked(*arguments)[0]

    def checked(self, *arguments: Any) -> tuple[Any, Any]:
        """The result, and 0 or else 1 + the place in `messages` of the guard that it tripped."""
        leaves = list(self.program(*jax.tree.leaves(arguments)))
        tripped = leaves.pop() if self.messages else 0
        return jax.tree.unflatten(jax.tree.structure(self.output), leaves), tripped

    def with_inner_guards(self) -> Self:
        """For the package's own code: report the guards of the users' functions that it calls."""
        jaxpr, messages = _standing_alone(self.jaxpr, 0)
        return (
            type(self)(self.digest, jaxpr, _program(jaxpr, messages), self.output, messages)
            if messages
            else self
        )

    @cached_property
    def _pickled(self) -> bytes:
        return pickled(_standing_alone(self.jaxpr, None)[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.digest, self._pickled, jax.tree.map(lambda _: 0, self.output), self.messages)


def as_state(given: Any) -> Any:
    """A copy of a user's pytree of arrays and numbers, in the types that the device will give it."""

    def copy(leaf: Any) -> Any:
        if isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            return leaf
        array = np.asarray(leaf)
        if array.dtype.kind not in "biufcV":
            raise InputError(f"a state must hold only arrays and numbers, not {leaf!r}")
        return array.astype(jax.dtypes.canonicalize_dtype(array.dtype))

    return jax.tree.map(copy, given)


def as_vector(name: str, given: Any, size: int) -> jax.Array:
    if (vector := jnp.asarray(given, jnp.float32)).shape != (size,):
        raise InputError(f"{name} must return a vector of shape ({size},), not {vector.shape}")
    return vector


def _received(digest: str, data: bytes, like_output: Any, messages: tuple[str, ...]) -> Traced:
    jaxpr = pickle.loads(data)
    shapes = map(_shape, jaxpr.out_avals)
    return Traced(
        digest, jaxpr, _program(jaxpr, messages), jax.tree.map(lambda _: next(shapes), like_output), messages
    )


def _program(jaxpr: ClosedJaxpr, messages: tuple[str, ...]) -> Callable[..., Sequence[Any]]:
    def program(*leaves: Any) -> Sequence[Any]:
        return jaxpr_as_fun(jaxpr)(*leaves)

    program.__name__ = name_of_guarded(messages)
    return jax.jit(program)


def _shape(leaf: Any) -> jax.ShapeDtypeStruct:
    typed = leaf if hasattr(leaf, "dtype") else jnp.asarray(leaf)
    return jax.ShapeDtypeStruct(typed.shape, typed.dtype)


def _trace(name: str, given: Any, call: Any, examples: tuple[Any, ...]) -> tuple[ClosedJaxpr, Any]:
    def at_full_precision(*arguments: Any) -> Any:
        with _tracing(object()), jax.default_matmul_precision("highest"):
            return call(given, *arguments) if call else given(*arguments)

    try:
        closed, output = jax.make_jaxpr(at_full_precision, return_shape=True)(*jax.tree.map(_shape, examples))
    except InputError:
        raise
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(
            f"{name} must be written with jax.numpy, without Python branches on its arguments: "
            f"{str(error).splitlines()[0]}"
        ) from error
    return closed, jax.tree.map(_shape, output)


def _standing_alone(closed: ClosedJaxpr, horizon: int | None) -> tuple[ClosedJaxpr, tuple[str, ...]]:
    """With its own copies of the arrays that it read, and with guards if there is a horizon."""
    function, messages = guarded(closed, horizon or 0, checks=horizon is not None)

    def flat(*leaves: Any) -> list[Any]:
        outputs, tripped = function(*leaves)
        return [*outputs, jnp.int32(tripped)] if messages else outputs

    return jax.make_jaxpr(flat)(*map(_shape, closed.in_avals)), tuple(messages)


def _computation(closed: ClosedJaxpr) -> str:
    """A text that says all that it computes, though newer versions of JAX leave out large arrays."""
    if not closed.eqns and not closed.consts:  # as for most hooks, and much quicker
        return str(closed.jaxpr)
    # Unused arguments are kept, or two functions that differ in which one they use would read the same.
    return jax.jit(jaxpr_as_fun(closed), keep_unused=True).lower(*map(_shape, closed.in_avals)).as_text()


def _text(closed: ClosedJaxpr) -> tuple[str, list[bytes]]:
    """Enough to tell two traces of one function apart."""
    return _without_addresses(closed.jaxpr), list(_arrays_in(closed))


def _arrays_in(jaxpr: Any) -> Iterator[bytes]:
    """The arrays that a jaxpr and those within it have read from outside."""
    for array in getattr(jaxpr, "consts", ()):
        is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
        yield np.asarray(jax.random.key_data(array) if is_key else array).tobytes()
    for equation in jaxpr.eqns:
        for inner in jaxprs_in_params(equation.params):
            yield from _arrays_in(inner)


def _without_addresses(value: Any) -> str:
    return re.sub(r"0x[0-9a-f]+", "", str(value))


def _refuse_changes(name: str, data: list[Held]) -> None:
    if changes := [change for held in data for change in held.changes()]:
        raise ImpureError(f"{name} changes `{changes[0]}`. {_USE_THE_STATE}")


def _forget_stale_copies(name: str, data: list[Held]) -> None:
    """JAX remembers its 32-bit copy of a NumPy array, even after the array has been changed in place."""

    def is_stale(array: Any) -> bool:
        if type(array) is not np.ndarray or array.dtype.kind not in "fiu" or array.itemsize < 8:
            return False
        copies = jax.make_jaxpr(lambda: jnp.asarray(array))().consts
        return any(not np.array_equal(copy, array.astype(copy.dtype), equal_nan=True) for copy in copies)

    if any(is_stale(held.holder) for held in data):
        jax.clear_caches()
        gc.collect()
        for held in data:
            if is_stale(held.holder):
                raise InputError(f"{name} reads `{held.name}`, which was changed in place: make a new array")
