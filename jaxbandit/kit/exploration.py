"""Drawing from a design."""

from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.design import CubeDesign, Design
from jaxbandit.inputs.fields import Floats
from jaxbandit.kit.arrays import pick
from jaxbandit.kit.urn import AliasTable
from jaxbandit.pytrees import pytree, single, static


class Explorer(Protocol):
    """A design. On a body, its points are in the chart."""

    def draw(self, key: Array) -> Array: ...


@pytree
class ListedExplorer:
    points: Array  # (m, support)
    table: AliasTable

    def draw(self, key: Array) -> Array:
        return pick(self.points, self.table.draw(key), axis=1)


@pytree
class CubeExplorer:
    """Uniform on the vertices of [-1, 1]^m."""

    dimension: int = static()

    def draw(self, key: Array) -> Array:
        return 1 - 2 * (jax.random.bits(key, (self.dimension,), jnp.uint32) & 1).astype(jnp.float32)


def explorer_for(design: Design, points: Floats) -> Explorer:
    """`points` stand for the design's, a row each."""
    if isinstance(design, CubeDesign):
        return CubeExplorer(design.chart.dimension)
    # Padded with weights of zero, so that action sets of one shape share a compilation.
    count, usual = len(design.weights), design.rank * (design.rank + 1)
    size = usual if count <= usual else 1 << (count - 1).bit_length()
    points = np.pad(points, ((0, size - count), (0, 0)), mode="edge")
    return ListedExplorer(single(points.T), AliasTable.build(np.pad(design.weights, (0, size - count))))
