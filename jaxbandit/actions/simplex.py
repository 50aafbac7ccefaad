"""The probability simplex."""

from functools import cached_property

import numpy as np

from jaxbandit.actions.arms import Arms
from jaxbandit.actions.body import Body
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.shapes import Cube, Facets
from jaxbandit.inputs.fields import Count, Floats, component
from jaxbandit.inputs.limits import check_dimension


@component
class Simplex(Body):
    """The non-negative vectors of R^d that sum to 1: mixtures of `d` arms, with losses in [-1, 1]."""

    d: Count

    def __post_init__(self) -> None:
        check_dimension(self.d)

    @cached_property
    def chart(self) -> Chart:
        d = self.d
        if d == 1:
            return Chart(np.ones(1), np.zeros((1, 0)), Cube())
        axes = np.linalg.qr(np.ones((d, 1)), mode="complete")[0][:, 1:]
        inradius = 1 / np.sqrt(d * (d - 1))
        return Chart(np.full(d, 1 / d), inradius * axes, Facets(-axes * d * inradius, np.ones(d)))

    @property
    def constant_direction(self) -> Floats:
        return np.ones(self.d)

    @cached_property
    def vertices(self) -> Floats:
        return Arms(self.d).vertices

    def minimise(self, losses: Floats) -> Floats:
        return Arms(self.d).minimise(losses)

    def lowest_bound(self, losses: Floats) -> Floats:
        return losses.min(axis=1)
