"""The k-armed bandit's action set."""

from functools import cached_property
from typing import NoReturn

import numpy as np

from jaxbandit.actions.base import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import TOLERANCE, Flags, blocks
from jaxbandit.geometry.span import Span
from jaxbandit.inputs.fields import Count, Floats, component
from jaxbandit.inputs.limits import MAX_DIMENSION, MAX_POINTS


@component
class Arms(ActionSet):
    """`k` arms with losses in [0, 1]. As vectors, they are the standard basis of R^k."""

    k: Count

    def __post_init__(self) -> None:
        if self.k > MAX_POINTS:
            raise InputError(f"there are {self.k:,} arms, and the limit is {MAX_POINTS:,}")

    @property
    def dimension(self) -> int:
        return self.k

    @property
    def rank(self) -> int:
        return self.k

    @property
    def affine_dimension(self) -> int:
        return self.k - 1

    @property
    def span(self) -> Span:
        return Span(self.vertices, self.vertices)

    @property
    def constant_direction(self) -> Floats:
        return np.ones(self.k)

    @cached_property
    def vertices(self) -> Floats:
        if self.k > MAX_DIMENSION:
            raise InputError(
                f"listing {self.k:,} arms as vectors needs {self.k**2:,} numbers; the limit is "
                f"{MAX_DIMENSION:,} arms. Use a k-armed policy such as Exp3"
            )
        return np.eye(self.k)

    def contains(self, points: Floats) -> Flags:
        return np.abs(points - self.minimise(-points)).max(axis=1) <= TOLERANCE

    def minimise(self, losses: Floats) -> Floats:
        return (losses.argmin(axis=1)[:, None] == np.arange(self.k)).astype(np.float64)

    def lowest(self, losses: Floats) -> Floats:
        return losses.min(axis=1)

    def check_losses(self, losses: Floats) -> None:
        """Refuse an (n, k) sequence unless every loss is in [0, 1]."""
        self._check_shape(losses)
        for block in blocks(len(losses), self.k):
            part = self._finite_block(losses, block)
            if part.min() < -TOLERANCE or part.max() > 1 + TOLERANCE:
                row, arm = np.argwhere((part < -TOLERANCE) | (part > 1 + TOLERANCE))[0]
                self._refuse(losses, block.start + row, part[row, arm])

    def loss_range(self, losses: Floats) -> tuple[float, float]:
        self._check_shape(losses)
        parts = (self._finite_block(losses, block) for block in blocks(len(losses), self.k))
        lows, highs = zip(*((part.min(), part.max()) for part in parts), strict=True)
        return float(min(lows)), float(max(highs))

    def rescaling(self, losses: Floats) -> tuple[Floats, float]:
        low, high = self.loss_range(losses)
        return np.full(self.k, low), (high - low) or abs(high) or 1.0

    def _refuse(self, losses: Floats, index: int, value: float) -> NoReturn:
        low, high = self.loss_range(losses)
        if low >= -TOLERANCE:
            mend = f"Divide the losses by {high:.7g}"
        else:
            mend = f"Add {-low:.7g} to the losses and divide them by {(high - low) or 1:.7g}"
        raise InputError(
            f"in round {index + 1} an arm has loss {value:.7g}, but losses on arms must lie in [0, 1]. "
            f"{mend}, or pass rescale=True to the adversary"
        )
