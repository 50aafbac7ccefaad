"""What the linear policies ask of a weight measure, and how its frame sits in their coordinates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from jax import Array

from jaxbandit.actions import Span
from jaxbandit.actions.frame import Frame
from jaxbandit.numerics.moments import Moment
from jaxbandit.numerics.pytree import pytree, single, static
from jaxbandit.numerics.random import Round
from jaxbandit.numerics.rows import Rows, Tile

# The slot of the policy's stream that decides whether to explore, and the first that is free for draws.
# Those before it are the design's.
EXPLORE_SLOT = 8
DRAW_SLOT = EXPLORE_SLOT + 1


class Tilted(NamedTuple):
    """A draw from the measure, and the second moment of exactly the distribution that it came from."""

    draw: Rows  # in the frame
    moment: Moment  # in whitened coordinates
    # These are worked out only if they are called: the mean, in the frame, and what a trace shows.
    mean: Callable[[], Rows]
    details: Callable[[], Mapping[str, Array]] = dict


class Measure(ABC):
    """A family of measures on the actions, tilted by a theta in whitened coordinates."""

    placement: "Placement"

    @property
    @abstractmethod
    def footprint(self) -> int:
        """About how many numbers one run works on at a time."""

    def init(self, tile: Tile, now: Round) -> Any:
        """What the measure carries from round to round, at theta = 0."""
        return ()

    def refresh(self, carried: Any, theta: Rows, recent_estimates: Rows, now: Round) -> Any:
        """Catch up with theta, given the sum of the loss estimates since the last refresh."""
        return carried

    @abstractmethod
    def tilt(self, carried: Any, theta: Rows, now: Round) -> Tilted: ...

    def diagnostics(self, carried: Any) -> Mapping[str, Array]:
        return {}


@pytree
class Placement:
    """The map z = matrix @ x + offset, from a frame to the coordinates that the design whitens."""

    matrix: Array  # (r, m)
    offset: Array  # (r,)
    # Whether it is only z = matrix[0, 0] * x, which keeps the structure of closed-form moments.
    is_scaling: bool = static()

    @classmethod
    def of(cls, frame: Frame, whitened: Span) -> Self:
        matrix = whitened.dual @ frame.matrix
        scaling = matrix[0, 0] * np.eye(*matrix.shape)
        is_scaling = frame.centred and np.allclose(matrix, scaling, rtol=0, atol=1e-8)
        return cls(single(matrix), single(whitened.dual @ frame.offset), bool(is_scaling))

    def direction(self, x: Rows) -> Rows:
        return x * self.matrix[0, 0] if self.is_scaling else x.transform(self.matrix)

    def point(self, x: Rows) -> Rows:
        return self.direction(x) if self.is_scaling else self.direction(x) + x.tile.shared(self.offset)

    def pull_back(self, theta: Rows) -> Rows:
        """The tilt on the shape that matches a tilt on the actions."""
        return theta * self.matrix[0, 0] if self.is_scaling else theta.transform(self.matrix.T)
