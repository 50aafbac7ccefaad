"""Which sampler serves which shape."""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import Chart, Cube, Facets, Membership, UnitBall
from jaxbandit.errors import InputError
from jaxbandit.kit.adjusted import AdjustedLangevin
from jaxbandit.kit.arrays import product
from jaxbandit.kit.closed_form import Tilted, TiltedBall, TiltedCube
from jaxbandit.kit.kernel import Kernel
from jaxbandit.kit.reflected import ReflectedLangevin
from jaxbandit.pytrees import pytree, single, static
from jaxbandit.tracing.functions import Traced, as_state

Sampler = Literal["auto", "langevin"]
# A bounce keeps its facet's number in the lowest bits of its time.
MAX_FACETS = 2**12
_CLOSED_FORMS: dict[type, Callable[[Array], Any]] = {Cube: TiltedCube, UnitBall: TiltedBall}


def closed_form_for(chart: Chart, sampler: Sampler) -> Callable[[Array], Tilted] | None:
    return _CLOSED_FORMS.get(type(chart.shape)) if sampler == "auto" else None


def kernel_for(chart: Chart) -> Kernel:
    """The Langevin kernel for a body's chart: reflected on a polytope, and Metropolis-adjusted elsewhere."""
    m = chart.dimension
    match Cube.facets(m) if isinstance(chart.shape, Cube) else chart.shape:
        case Facets(normals) if len(normals) > MAX_FACETS:
            raise InputError(
                f"the body has {len(normals):,} facets, and sampling is limited to {MAX_FACETS:,}"
            )
        case Facets() as facets:
            return ReflectedLangevin.inside(facets)
    return AdjustedLangevin(membership_for(chart), m)


def least_particles(chart: Chart) -> int:
    """Enough for the particles' covariance to be well conditioned."""
    return max(64, 4 * chart.dimension)


@pytree
class MembershipTest:
    numbers: list[Array]
    test: Callable[[list[Array], Array], Array] = static()

    def __call__(self, point: Array) -> Array:
        return self.test(self.numbers, point)


def membership_for(chart: Chart) -> MembershipTest:
    """A test of one point of the shape."""
    match chart.shape:
        case Membership(contains):
            numbers, structure = jax.tree.flatten(as_state(contains))

            def test(numbers: list[Array], point: Array) -> Array:
                return jax.tree.unflatten(structure, numbers)(point)

            point = np.zeros(chart.dimension, np.float32)
            return MembershipTest(numbers, Traced.of_users("membership", test, numbers, point, horizon=0))
        case Facets(normals, distances):
            return MembershipTest([single(normals), single(distances)], _under_facets)
    return MembershipTest([], _in_cube if isinstance(chart.shape, Cube) else _in_unit_ball)


def _in_cube(_: list[Array], point: Array) -> Array:
    return (jnp.abs(point) <= 1).all()


def _in_unit_ball(_: list[Array], point: Array) -> Array:
    return product(point, point) <= 1


def _under_facets(numbers: list[Array], point: Array) -> Array:
    normals, distances = numbers
    return (product(normals, point) <= distances).all()
