"""Frozen dataclasses that pass through `jit`."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

import jax
import numpy as np
from numpy.typing import ArrayLike

T = TypeVar("T")


def static(default: Any = dataclasses.MISSING) -> Any:
    """Mark a field that sets shapes or code paths. Changing one compiles again; other fields are traced."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def pytree(cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass and a JAX pytree."""
    built: Any = dataclasses.dataclass(frozen=True, eq=False)(cls)
    fixed = [field.name for field in dataclasses.fields(built) if field.metadata.get("static")]
    traced = [field.name for field in dataclasses.fields(built) if field.name not in fixed]

    def flatten(tree: T) -> tuple[list[Any], tuple[Any, ...]]:
        # The class is part of the structure. Under `register_dataclass`, two classes with like fields
        # compare equal, and `jit` now and then runs one's program for the other.
        children = [(jax.tree_util.GetAttrKey(name), getattr(tree, name)) for name in traced]
        return children, (built, *(getattr(tree, name) for name in fixed))

    def unflatten(structure: tuple[Any, ...], children: Any) -> T:
        return built(**dict(zip(fixed + traced, (*structure[1:], *children), strict=True)))

    jax.tree_util.register_pytree_with_keys(built, flatten, unflatten)
    return built


def single(values: ArrayLike) -> Any:
    """Host values in the device's precision, ready to be a traced field."""
    return np.asarray(values, dtype=np.float32, order="C")
