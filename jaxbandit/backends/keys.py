"""JAX keys whose random numbers depend on (stream, run, round) alone, and that cost nothing to split.

A key is six words: a path, a stream, a run and a round. `split` and `fold_in` change only the path, which
starts as a constant, so a compiler works it out in advance. Numbers come from the Threefry cipher, with the
path and the stream as its key, and the run and the round as its counter.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import define_prng_impl, threefry2x32_p

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_SPLIT, _FOLD_IN = np.uint32(1), np.uint32(2)  # so that split(key)[i] is unrelated to fold_in(key, i)


def threefry(key: tuple[Any, Any], counter: tuple[Any, Any]) -> tuple[Any, Any]:
    """The 20-round Threefry-2x32 block of Salmon et al. (2011), on anything that acts as uint32 does."""
    keys = key[0], key[1], key[0] ^ key[1] ^ np.uint32(0x1BD11BDA)
    left, right = counter[0] + keys[0], counter[1] + keys[1]
    for group in range(1, 6):
        for rotation in _ROTATIONS[(group - 1) % 2]:
            left = left + right
            right = left ^ ((right << rotation) | (right >> (32 - rotation)))
        left, right = left + keys[group % 3], right + (keys[(group + 1) % 3] + np.uint32(group))
    return left, right


def round_key(stream: Any, run: Any, round: Any) -> Array:
    """The key of one round of one run. `stream` is two uint32 words, and each stream is unrelated."""
    counter = (lax.convert_element_type(word, np.uint32) for word in (run, round))
    words = jnp.stack([np.uint32(0), np.uint32(0), *jnp.unstack(stream), *counter])
    return jax.random.wrap_key_data(words, impl=ROUND_KEYS)


def _block(shape: tuple[int, ...], *words: Any) -> list[Array]:
    """`threefry` as JAX's own primitive, which is one equation to trace in place of a hundred."""
    return threefry2x32_p.bind(*(jnp.broadcast_to(word, shape) for word in words))


def _branch(key: Array, numbers: Array, domain: np.uint32) -> Array:
    first, second, *rest = jnp.unstack(key)
    path = _block(numbers.shape, first, second, numbers, domain)
    return jnp.stack([*path, *(jnp.broadcast_to(word, numbers.shape) for word in rest)], axis=-1)


def _split(key: Array, shape: tuple[int, ...]) -> Array:
    return _branch(key, lax.iota(np.uint32, math.prod(shape)).reshape(shape), _SPLIT)


def _fold_in(key: Array, number: Any) -> Array:
    return _branch(key, lax.convert_element_type(number, np.uint32), _FOLD_IN)


def _random_bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    path0, path1, stream0, stream1, run, round = jnp.unstack(key)
    size = math.prod(shape)
    pairs = size if width == 64 else (size + 1) // 2
    numbers = lax.iota(np.uint32, pairs)
    left, right = _block((pairs,), path0 ^ stream0, path1 ^ stream1 ^ numbers, run, round)
    if width == 64:
        return (left.astype(np.uint64) << 32 | right.astype(np.uint64)).reshape(shape)
    return jnp.stack([left, right], axis=-1).ravel()[:size].reshape(shape).astype(f"uint{width}")


def _seed(seed: Array) -> Array:
    return jnp.pad(jax.random.key_data(jax.random.key(seed, impl="threefry2x32")), 2)


ROUND_KEYS: Any = define_prng_impl(
    key_shape=(6,),
    seed=_seed,
    split=_split,
    random_bits=_random_bits,
    fold_in=_fold_in,
    name="jaxbandit_rounds",
    tag="round",
)
