"""What convex bodies share: everything follows from the chart."""

from abc import abstractmethod
from functools import cached_property

from jaxbandit.actions.base import ActionSet
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.rows import Flags
from jaxbandit.geometry.shapes import Facets
from jaxbandit.geometry.span import Span
from jaxbandit.inputs.fields import Floats


class Body(ActionSet):
    """A compact convex set of actions."""

    @property
    @abstractmethod
    def chart(self) -> Chart:
        """The body as an affine image of a well-rounded shape."""

    @property
    def frame(self) -> Chart:
        """Well-rounded coordinates on the affine hull: the chart's, unless others are cheaper to find."""
        return self.chart

    @property
    def generators(self) -> Floats | None:
        """Points whose hull is the body, where listing them is the best way to know it."""
        shape = self.chart.shape
        return self.vertices if isinstance(shape, Facets) and shape.listable else None

    @property
    def dimension(self) -> int:
        return len(self.chart.offset)

    @property
    def span(self) -> Span:
        return self.chart.span

    @property
    def affine_dimension(self) -> int:
        return self.chart.dimension

    @property
    def constant_direction(self) -> Floats | None:
        return self.chart.constant_direction

    @cached_property
    def vertices(self) -> Floats:
        return self.chart.to_actions(self.chart.shape.vertices(self.chart.dimension))

    def contains(self, points: Floats) -> Flags:
        return self.chart.contains(points)

    def minimise(self, losses: Floats) -> Floats:
        return self.chart.to_actions(self.chart.shape.minimise(losses @ self.chart.matrix))

    def lowest_bound(self, losses: Floats) -> Floats:
        if isinstance(self.chart.shape, Facets):
            return losses @ self.chart.offset + self.chart.shape.lowest_bound(losses @ self.chart.matrix)
        return self.lowest(losses)
