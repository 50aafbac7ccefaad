"""Small operations on arrays, in the forms that every back end runs fastest."""

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.pytrees import single

__all__ = ["add_at", "multiply_at", "pick", "product", "put", "single"]

# Up to this length, rewriting a whole vector is faster than a scatter.
MAX_REWRITTEN = 64


def product(left: Array, right: Array) -> Array:
    """A matrix product in full float32. GPUs and TPUs would otherwise round to TF32 and bfloat16."""
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)


def pick(array: Array, index: Array | int, axis: int = 0) -> Array:
    """`array[index]` along an axis, for an index that is not negative."""
    return lax.dynamic_index_in_dim(array, index, axis, keepdims=False, allow_negative_indices=False)


def put(vector: Array, index: Array, value: Array) -> Array:
    """The vector with `value` at an index that is in range."""
    if len(vector) <= MAX_REWRITTEN:
        return jnp.where(jnp.arange(len(vector), dtype=jnp.int32) == index, value, vector)
    return lax.dynamic_update_index_in_dim(vector, value, index, 0, allow_negative_indices=False)


def add_at(vector: Array, index: Array, amount: Array | float) -> Array:
    """`vector.at[index].add(amount)`, for an index that is in range."""
    return put(vector, index, (vector if len(vector) <= MAX_REWRITTEN else pick(vector, index)) + amount)


def multiply_at(vector: Array, index: Array, factor: Array) -> Array:
    """`vector.at[index].multiply(factor)`, for an index that is in range."""
    return put(vector, index, (vector if len(vector) <= MAX_REWRITTEN else pick(vector, index)) * factor)
