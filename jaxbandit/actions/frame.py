"""Coordinates centred on an action set, in which float32 tells its actions apart wherever it lies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxbandit.actions.arms import Arms
from jaxbandit.actions.base import ActionSet, once_per_set
from jaxbandit.actions.span import Span, affine_hull, left_inverse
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
        """(d, size + 1): takes a loss's slopes in this frame, and its value at the origin, to a loss vector."""
        return span.dual.T @ np.linalg.pinv(span.dual @ np.column_stack([self.matrix, self.offset])).T


def loss_span(actions: ActionSet) -> Span:
    """The loss vector y is `y @ basis` on the device, and comes back as `that @ dual`.

    In the user's coordinates it may be huge where the actions are thin, and float32 would lose the rest.
    """
    zeros = np.zeros((1, actions.dimension))
    return actions.span if actions.rank else Span(zeros.T, zeros)


@once_per_set
def loss_frame(actions: ActionSet) -> Frame | None:
    """The coordinates in which actions meet their losses on the device; None for arms, which are numbers."""
    if isinstance(actions, Arms):
        return None
    if actions.affine_dimension == 0:
        return Frame(actions.minimise(np.zeros((1, actions.dimension)))[0], np.zeros((actions.dimension, 1)))
    return getattr(actions, "frame", None) or centred_frame(actions)[0]


@once_per_set
def centred_frame(actions: ActionSet) -> tuple[Frame, Floats]:
    """A frame in which a finite set has mean zero and uncorrelated coordinates, and its points there."""
    if actions.affine_dimension == 0:
        frame = Frame(actions.vertices[0], np.zeros((actions.dimension, 1)))
    else:
        centre, span = affine_hull(actions.vertices, actions.affine_dimension)
        frame = Frame(centre, span.basis)
    return frame, frame.from_actions(actions.vertices)
