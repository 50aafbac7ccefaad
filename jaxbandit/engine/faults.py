"""What went wrong in a run, whose fault it was, and when.

An ordinary run keeps only whether it has failed. One that has is played again, to find the rest.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.pytrees import pytree, static
from jaxbandit.tracing.functions import Traced

# A message shows no more than this many entries of a vector.
SHOWN = 8
# A user's array of up to this many entries is searched for a NaN in every round.
ALWAYS_SEARCHED = 32


class Fault(NamedTuple):
    kind: Array  # 0 while all is well. In a run that is played again, 1 + the place of its message
    round: Array | None = None
    values: Array | None = None  # the numbers that the message shows

    @classmethod
    def none(cls, explains: bool) -> Self:
        zero = jnp.int32(0)
        return cls(zero, zero, jnp.zeros(1 + SHOWN, jnp.float32)) if explains else cls(zero)


class Checks:
    """The checks of one round, in the order in which they are traced."""

    def __init__(
        self, fault: Fault, round: Any, is_live: Any = True, messages: list[str] | None = None
    ) -> None:
        self.fault, self.round, self.is_live = fault, round, is_live
        self.messages = [] if messages is None else messages  # format strings, for the fault's values

    def call(self, owner: str, method: Traced, *arguments: Any) -> Any:
        """Call a method, and note any guard that it trips."""
        result, tripped = method.checked(*arguments)
        if method.messages:
            self._note(tripped != 0, len(self.messages) + tripped, ())
            self.messages += [
                f"in the {owner}'s code, {text}".replace("{", "{{").replace("}", "}}")
                for text in method.messages
            ]
        return result

    def require(self, holds: Array, message: str, *values: Array) -> None:
        self.messages.append(message)
        self._note(~holds, len(self.messages), values)

    def no_nan(self, arrays: list[Array], is_users: bool, message: str, *values: Array) -> None:
        """In an ordinary run, large arrays and the package's own are searched only at the end."""
        if self.fault.round is None:
            arrays = [array for array in arrays if is_users and array.size <= ALWAYS_SEARCHED]
        if arrays:
            self.require(~has_nan(arrays), message, *values)

    def _note(self, has_failed: Array, kind: Any, values: tuple[Array, ...]) -> None:
        old, has_failed = self.fault, has_failed & self.is_live
        if old.values is None:
            self.fault = Fault(old.kind | has_failed.astype(jnp.int32))
            return
        shown = jnp.concatenate([*(jnp.ravel(value).astype(jnp.float32) for value in values), old.values])
        new = Fault(jnp.int32(kind), jnp.int32(self.round), shown[: len(old.values)])
        self.fault = jax.tree.map(
            lambda new, first: jnp.where(has_failed & (old.kind == 0), new, first), new, old
        )


@pytree
class Explained:
    """A fault, with the messages that its kind chooses from."""

    fault: Fault
    messages: tuple[str, ...] = static()


def has_nan(arrays: Any) -> Array:
    floats = [leaf for leaf in jax.tree.leaves(arrays) if jnp.issubdtype(leaf.dtype, jnp.floating)]
    return jnp.stack([jnp.bool_(False), *(jnp.isnan(leaf).any() for leaf in floats)]).any()


def vector_template(size: int, first: int = 0) -> str:
    """A format string for a vector whose entries start at this place among the values."""
    entries = ", ".join(f"{{{first + place}:.6g}}" for place in range(min(size, SHOWN)))
    return f"[{entries}{', ...' * (size > SHOWN)}]"
