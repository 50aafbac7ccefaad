"""A convex body as an affine image of a standard shape."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxbandit.geometry.rows import TOLERANCE, Flags
from jaxbandit.geometry.shapes import Shape
from jaxbandit.geometry.span import RANK_TOLERANCE, Span, left_inverse
from jaxbandit.inputs.fields import Floats


@dataclass(frozen=True, eq=False)
class Frame:
    """The point x stands for the action `offset + matrix @ x`."""

    offset: Floats  # (d,)
    matrix: Floats  # (d, size)

    @property
    def centred(self) -> bool:
        return not self.offset.any()

    def to_actions(self, points: Floats) -> Floats:
        """The (q, d) actions at the (q, size) points."""
        return self.offset + points @ self.matrix.T

    def from_actions(self, actions: Floats) -> Floats:
        """The inverse of `to_actions`."""
        return (actions - self.offset) @ self.inverse.T

    @cached_property
    def inverse(self) -> Floats:
        return left_inverse(self.matrix) if self.matrix.any() else self.matrix.T

    def loss_vectors(self, span: Span) -> Floats:
        """(d, size + 1): from a loss's slopes in this frame, and its value at the origin, to its vector."""
        return span.dual.T @ np.linalg.pinv(span.dual @ np.column_stack([self.matrix, self.offset])).T


@dataclass(frozen=True, eq=False)
class Chart(Frame):
    """The body {offset + matrix @ x : x in shape}.

    The matrix has full column rank and absorbs all stretching and flatness, so that float32 code can
    work in x.
    """

    shape: Shape

    @property
    def dimension(self) -> int:
        """m, the dimension of the shape."""
        return self.matrix.shape[1]

    def on_hull(self, actions: Floats) -> Flags:
        """Which of the (q, d) points lie on the body's affine hull, up to rounding."""
        size = np.abs(self.offset) + np.abs(self.matrix).sum(axis=1)
        room = np.where(size > 0, TOLERANCE * size, RANK_TOLERANCE * size.max())
        return (np.abs(self.to_actions(self.from_actions(actions)) - actions) <= room).all(axis=1)

    def contains(self, actions: Floats) -> Flags:
        points = self.from_actions(actions)
        # Float64 cannot place a point exactly on a face of a body that is thin and far from the origin.
        blur = 4 * np.finfo(float).eps * (np.abs(self.inverse) @ np.abs(self.offset))
        return self.on_hull(actions) & self.shape.holds(points - np.clip(points, -blur, blur))

    @cached_property
    def constant_direction(self) -> Floats | None:
        """A vector c with <a, c> = 1 on the body, unless its affine hull passes through the origin."""
        if self.dimension == len(self.offset):
            return None
        size = np.abs(self.offset) + np.abs(self.matrix).sum(axis=1)
        size[size == 0] = 1.0
        across = np.linalg.qr(self.matrix / size[:, None], mode="complete")[0][:, self.dimension :]
        height = (self.offset / size) @ across
        if np.linalg.norm(height) <= RANK_TOLERANCE * np.sqrt(len(size)):
            return None
        return across @ height / (height @ height) / size

    @cached_property
    def span(self) -> Span:
        """Coordinates in which `offset offset^T + matrix matrix^T` is the identity."""
        span = Span(self.matrix, self.inverse)
        if self.centred:
            return span
        if (constant := self.constant_direction) is not None:
            dual = np.vstack([self.inverse - np.outer(self.inverse @ self.offset, constant), constant])
            return Span(np.column_stack([self.matrix, self.offset]), dual)
        return span.whiten(np.vstack([self.offset, self.matrix.T]))
