"""Which sampler serves which shape."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxbandit.actions import Chart, Cube, Facets, Membership, UnitBall
from jaxbandit.errors import InputError
from jaxbandit.numerics.pytree import single
from jaxbandit.numerics.random import Stream
from jaxbandit.numerics.rows import Rows, product
from jaxbandit.numerics.user_code import UserFunction, as_state
from jaxbandit.sampling.adjusted import AdjustedLangevin
from jaxbandit.sampling.closed_form import Exact, on_ball, on_cube
from jaxbandit.sampling.kernel import Kernel
from jaxbandit.sampling.reflected import ReflectedLangevin

Sampler = Literal["auto", "langevin"]
# A bounce keeps its facet's number in the lowest bits of its time.
MAX_FACETS = 2**12


def closed_form_for(chart: Chart, sampler: Sampler) -> Callable[[Rows, Stream], Exact] | None:
    return {Cube: on_cube, UnitBall: on_ball}.get(type(chart.shape)) if sampler == "auto" else None


def kernel_for(chart: Chart) -> Kernel:
    m = chart.dimension
    match Cube.facets(m) if isinstance(chart.shape, Cube) else chart.shape:
        case Facets(normals) if len(normals) > MAX_FACETS:
            raise InputError(
                f"the body has {len(normals):,} facets, and sampling is limited to {MAX_FACETS:,}"
            )
        case Facets() as facets:
            return ReflectedLangevin.inside(facets)
    return AdjustedLangevin(membership_for(chart), m)


def membership_for(chart: Chart) -> Callable[[Array], Array]:
    """A test of one point of the shape, which can be passed through `jit`."""
    match chart.shape:
        case Membership(contains):
            numbers, structure = jax.tree.flatten(contains)
            point = np.zeros(chart.dimension, np.float32)

            def test(numbers: list[Array], point: Array) -> Array:
                return jax.tree.unflatten(structure, numbers)(point)

            return Partial(
                UserFunction.traced("membership", test, as_state(numbers), point), as_state(numbers)
            )
        case UnitBall():
            return Partial(_in_unit_ball)
    facets = chart.shape if isinstance(chart.shape, Facets) else Cube.facets(chart.dimension)
    return Partial(_under_facets, single(facets.normals), single(facets.distances))


def least_particles(chart: Chart) -> int:
    """Enough for the ensemble's covariance to be well conditioned."""
    return max(64, 4 * chart.dimension)


def _in_unit_ball(point: Array) -> Array:
    return jnp.asarray(sum(coordinate**2 for coordinate in point)) <= 1


def _under_facets(normals: Array, distances: Array, point: Array) -> Array:
    return (product(normals, point) <= distances).all()
