"""Users' JAX functions, written for one run, as parts of a compiled program."""

import gc
import hashlib
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from jaxbandit.errors import InputError
from jaxbandit.numerics.jaxprs import frozen, pickled
from jaxbandit.numerics.purity import Held, data_in, is_generator, named_by, shared_generators
from jaxbandit.numerics.rows import Tile

# A new value makes JAX forget its earlier traces, such as of a method under `jit` whose object has changed.
_tracing = jax.make_user_context()
_USE_THE_KEY = (
    "JAX runs the code once, so every round of every run would get the same number: use jax.random instead"
)
_USE_THE_STATE = "JAX runs the code once, not in every round: keep whatever changes in the state"


@dataclass(frozen=True)
class UserFunction:
    """What a function computed when it was traced. The function itself is never called again.

    As a static field it is equal to another exactly when the two compute the same thing. So unchanged code
    is not compiled again, and an edit to it, or to anything that it reads, always is.
    """

    digest: str
    jaxpr: ClosedJaxpr = field(compare=False, repr=False)
    output: Any = field(compare=False, default=None)  # its shapes and types, in the user's pytree

    @classmethod
    def traced(cls, name: str, given: Any, *examples: Any, call: Callable[..., Any] | None = None) -> Self:
        """Trace `given`, or `call(given, *arguments)`. Code that is not pure is refused."""
        named = list(named_by(given))
        for word, line, value in named:
            if is_generator(value):
                raise InputError(f"{name} draws from `{word}`, in line {line}. {_USE_THE_KEY}")
        own, seen = list(data_in(getattr(given, "__self__", given), "self")), set[int]()
        _forget_stale_copies(
            name, [*own, *(held for word, _, value in named for held in data_in(value, word))]
        )
        generators = shared_generators()
        first = cls._traced(name, given, call, examples)
        if changes := [change for held in own for change in held.changes()]:
            raise InputError(f"{name} changes `{changes[0]}`. {_USE_THE_STATE}")
        # Other data may be a cache, which only the first call fills.
        others = [held for word, _, value in named for held in data_in(value, word, seen)]
        if cls._traced(name, given, call, examples) != first:
            drawn = [held.name for held in generators if held.has_changed]
            raise InputError(
                f"{name} draws from `{drawn[0]}`. {_USE_THE_KEY}"
                if drawn
                else f"{name} computes something else each time that it is called. {_USE_THE_STATE}"
            )
        rebound = [
            word
            for (word, _, old), (*_, new) in zip(named, named_by(given), strict=False)
            if _differ(old, new)
        ]
        if changes := [change for held in others for change in held.changes()] + rebound:
            raise InputError(f"{name} changes `{changes[0]}`. {_USE_THE_STATE}")
        # Another thread may have drawn meanwhile, but it is unlikely to do so during every further trace.
        for _ in range(4):
            if not (drawn := [held.name for held in generators if held.has_changed]):
                return first
            generators = [held for held in shared_generators() if held.name in drawn]
            cls._traced(name, given, call, examples)
        raise InputError(f"{name} draws from `{drawn[0]}`. {_USE_THE_KEY}")

    @classmethod
    def _traced(cls, name: str, given: Any, call: Any, examples: tuple[Any, ...]) -> Self:
        def at_full_precision(*arguments: Any) -> Any:
            with _tracing(object()), jax.default_matmul_precision("highest"):
                return call(given, *arguments) if call else given(*arguments)

        try:
            closed, output = jax.make_jaxpr(at_full_precision, return_shape=True)(*examples)
        except InputError:
            raise
        except (TypeError, ValueError, IndexError, AttributeError) as error:
            raise InputError(
                f"{name} must be written with jax.numpy, without Python branches on its arguments: "
                f"{str(error).splitlines()[0]}"
            ) from error
        jaxpr = frozen(closed)
        # Unused arguments are kept, or two functions that differ in which one they use would read the same.
        text = jax.jit(jaxpr_as_fun(jaxpr), keep_unused=True).lower(*jax.tree.leaves(examples)).as_text()
        if "callback" in text:
            raise InputError(f"{name} must be pure jax.numpy, with no callback to the host")
        output = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), output)
        return cls(hashlib.sha256(text.encode()).hexdigest(), jaxpr, output)

    @classmethod
    def of_vector(cls, name: str, given: Any, size: int, *examples: Any, call: Any = None) -> Self:
        """One that must give a (size,) vector, which is taken as float32."""

        def as_vector(given: Any, *arguments: Any) -> Any:
            return jnp.asarray(call(given, *arguments) if call else given(*arguments), jnp.float32)

        made = cls.traced(name, given, *examples, call=as_vector)
        if made.output.shape != (size,):
            raise InputError(f"{name} must return a vector of shape ({size},), not {made.output.shape}")
        return made

    @classmethod
    def of_update(cls, name: str, given: Any, state: Any, *examples: Any, call: Any = None) -> Self:
        """One that must give a state like its first argument."""
        made = cls.traced(name, given, state, *examples, call=call)
        before, after = (jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", s) for s in (state, made.output))
        if before != after:
            raise InputError(f"{name} must return a state like the first, {before}, but it returns {after}")
        return made

    def __call__(self, *arguments: Any) -> Any:
        """For a function that gives one array."""
        return self.leaves(*arguments)[0]

    def leaves(self, *arguments: Any) -> list[Any]:
        """The arrays of its result. An argument that is a pytree may be given as its arrays too."""
        return self._program(*jax.tree.leaves(arguments))

    def over(self, tile: Tile, axes: tuple[int | None, ...], *arguments: Any) -> list[Any]:
        """`leaves` for each run. `axes` say where each argument has its runs. The results have them last."""
        return jax.vmap(self.leaves, in_axes=axes, out_axes=-1, axis_size=tile.width)(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.digest, pickled(self.jaxpr))

    @cached_property
    def _program(self) -> Any:
        return jax.jit(jaxpr_as_fun(self.jaxpr))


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


def _received(digest: str, jaxpr: bytes) -> UserFunction:
    return UserFunction(digest, pickle.loads(jaxpr))


def _differ(old: Any, new: Any) -> bool:
    return isinstance(old, int | float | str) and repr(old) != repr(new)


def as_state(given: Any) -> Any:
    """A copy of a user's pytree of arrays and numbers, in the types that the device will give it."""
    return jax.tree.map(lambda leaf: np.array(jnp.asarray(leaf)), given)


def size_of(state: Any) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(state))
