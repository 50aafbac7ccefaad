"""Coordinates centred on an action set, in which float32 tells its actions apart wherever it lies."""

import numpy as np

from jaxbandit.actions.arms import Arms
from jaxbandit.actions.base import ActionSet, once_per_set
from jaxbandit.geometry.chart import Frame
from jaxbandit.geometry.span import Span, affine_hull
from jaxbandit.inputs.fields import Floats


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
