"""Factors of small matrices, which a policy carries because their squares are too ill-conditioned."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kit.arrays import pick, product


def orthonormalise(matrix: Array, follower: Array) -> tuple[Array, Array]:
    """With `matrix = Q R`, give Q and `follower @ R^-1`, by modified Gram-Schmidt.

    Unlike a Cholesky factor of the Gram matrix, this does not square the condition number.
    """
    height, size = matrix.shape
    column = jnp.arange(size, dtype=jnp.int32)

    def step(index: Array, both: Array) -> Array:
        pivot = pick(both, index, axis=1)
        overlaps = product(pivot[:height], both[:height])
        squared = pick(overlaps, index)
        shares = jnp.where(column > index, overlaps / squared, 0.0)
        return (
            jnp.where(column == index, lax.rsqrt(squared), 1.0)[None] * both - pivot[:, None] * shares[None]
        )

    both = lax.fori_loop(np.int32(0), np.int32(size), step, jnp.concatenate([matrix, follower]))
    return both[:height], both[height:]


def divide_by_root(matrix: Array, square: Array) -> Array:
    """`matrix @ R^-1`, where `square = R^T R` is a Cholesky factorisation. It must be well conditioned."""
    columns, done = matrix.T, []
    for _ in range(len(square)):
        shares = square[1:, :1] * (1 / square[0, 0])
        done.append(columns[0] * lax.rsqrt(square[0, 0]))
        square, columns = square[1:, 1:] - shares * square[:1, 1:], columns[1:] - shares * columns[:1]
    return jnp.stack(done, axis=1)
