"""Pytrees of one shape, such as the points of a sweep, played as one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np


def shape_of(tree: Any) -> Hashable:
    """Equal for the pytrees that one compiled program serves."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)


def is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def plain_leaves(tree: Any) -> list[Any]:
    """With each key as its data."""
    return [jax.random.key_data(leaf) if is_key(leaf) else leaf for leaf in jax.tree.leaves(tree)]


def varying_leaves(trees: Sequence[Any]) -> tuple[bool, ...]:
    """Which leaves differ between pytrees of one shape."""
    columns = zip(*map(plain_leaves, trees), strict=True)
    return tuple(
        not all(leaf is first or np.array_equal(leaf, first) for leaf in rest) for first, *rest in columns
    )


@dataclass(frozen=True, eq=False)
class Stack:
    trees: Sequence[Any]
    # On an accelerator, the other leaves are held and computed once: loss tables, and often the keys.
    varying: tuple[bool, ...] = ()

    @classmethod
    def of(cls, tree: Any) -> Self:
        return cls([tree])

    @cached_property
    def shape(self) -> Hashable:
        return shape_of(self.trees[0])

    @cached_property
    def leaves(self) -> list[list[Any]]:
        return list(map(plain_leaves, self.trees))
