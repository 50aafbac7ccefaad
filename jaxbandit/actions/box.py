"""Axis-aligned boxes."""

from functools import cached_property

import numpy as np

from jaxbandit.actions.body import Body
from jaxbandit.errors import InputError
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.shapes import Cube
from jaxbandit.inputs.fields import Floats, Vector, component
from jaxbandit.inputs.limits import check_dimension


@component
class Box(Body):
    """The actions with `lower <= a <= upper`. A side may have zero width."""

    lower: Vector
    upper: Vector

    def __post_init__(self) -> None:
        check_dimension(len(self.lower))
        if len(self.lower) != len(self.upper):
            raise InputError(
                f"lower has {len(self.lower)} coordinates and upper has {len(self.upper)}: "
                "they need the same number"
            )
        if (crossed := np.flatnonzero(self.lower > self.upper)).size:
            side = crossed[0]
            raise InputError(
                f"the box is empty: in coordinate {side + 1}, lower is {self.lower[side]:g} "
                f"and upper is {self.upper[side]:g}"
            )

    @cached_property
    def chart(self) -> Chart:
        half_widths = (self.upper - self.lower) / 2
        return Chart((self.lower + self.upper) / 2, np.diag(half_widths)[:, half_widths > 0], Cube())

    @cached_property
    def vertices(self) -> Floats:
        directions = Cube().vertices(self.affine_dimension) @ self.chart.matrix.T
        return self.minimise(-directions)

    def minimise(self, losses: Floats) -> Floats:
        return np.where(losses < 0, self.upper, self.lower)
