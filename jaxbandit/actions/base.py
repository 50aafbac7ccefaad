"""What every action set answers, and the checks on losses that follow from it."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import TOLERANCE, Flags, Indices, blocks
from jaxbandit.geometry.span import Span
from jaxbandit.inputs.fields import Floats

T = TypeVar("T")


def _taking_rows(method: Callable[[Any, Floats], T]) -> Callable[[Any, Floats], T]:
    @functools.wraps(method)
    def checked(actions: Any, given: Floats, /) -> T:
        rows, d = np.asarray(given, dtype=np.float64), actions.dimension
        if rows.ndim != 2 or rows.shape[1] != d:
            raise InputError(f"{method.__name__} takes an array of shape (q, {d}), not {rows.shape}")
        return method(actions, rows)

    return checked


class ActionSet(ABC):
    """A compact set of actions in R^d. All arrays are float64, on the host, in the user's coordinates."""

    def __init_subclass__(cls) -> None:
        # Users call these too, and NumPy would broadcast a wrong shape into a wrong answer.
        for name in {"contains", "minimise", "lowest"} & vars(cls).keys():
            setattr(cls, name, _taking_rows(vars(cls)[name]))

    @property
    @abstractmethod
    def dimension(self) -> int:
        """d, the number of coordinates of an action."""

    @property
    @abstractmethod
    def span(self) -> Span:
        """Well-conditioned coordinates on the linear span."""

    @property
    def rank(self) -> int:
        """r, the dimension of the linear span."""
        return self.span.rank

    @property
    @abstractmethod
    def affine_dimension(self) -> int:
        """m, the dimension of the affine hull: r or r - 1."""

    @property
    @abstractmethod
    def constant_direction(self) -> Floats | None:
        """A vector c with <a, c> = 1 for every action, where there is one."""

    @property
    @abstractmethod
    def vertices(self) -> Floats:
        """The (k, d) points of a finite set, or the vertices of a polytope."""

    @abstractmethod
    def contains(self, points: Floats) -> Flags:
        """Which of the (q, d) points are actions, up to rounding."""

    @abstractmethod
    def minimise(self, losses: Floats) -> Floats:
        """A best action for each of the (q, d) loss vectors."""

    def lowest(self, losses: Floats) -> Floats:
        """The loss of the best action for each of the (q, d) loss vectors."""
        return np.einsum("ij,ij->i", self.minimise(losses), losses)

    def lowest_bound(self, losses: Floats) -> Floats:
        """A lower bound on `lowest`. Sets for which that is costly give a cheap one."""
        return self.lowest(losses)

    def check_losses(self, losses: Floats) -> None:
        """Refuse an (n, d) sequence unless |<a, y>| <= 1 for every action a and round's loss y."""
        self._check_shape(losses)
        for block in blocks(len(losses), self.dimension):
            part = self._finite_block(losses, block)
            bound = -np.minimum(self.lowest_bound(part), self.lowest_bound(-part))
            doubtful = np.flatnonzero(bound > 1 + TOLERANCE)
            doubtful = doubtful[_first_of_each(part[doubtful])]
            for batch in blocks(len(doubtful), 1, entries=256):
                rounds = doubtful[batch]
                low, high = self.lowest(part[rounds]), -self.lowest(-part[rounds])
                worst = np.where(high >= -low, high, low)
                if (bad := np.flatnonzero(np.abs(worst) > 1 + TOLERANCE)).size:
                    self._refuse(losses, block.start + rounds[bad[0]], worst[bad[0]])

    def loss_range(self, losses: Floats) -> tuple[float, float]:
        """The lowest and highest loss of any action in any round of an (n, d) sequence."""
        self._check_shape(losses)
        return self._least(losses, 1.0), -self._least(losses, -1.0)

    def rescaling(self, losses: Floats) -> tuple[Floats, float]:
        """A (d,) shift and a scale that put `(losses - shift) / scale` in the model.

        The shift costs every action the same, so regret is `scale` times the rescaled problem's.
        """
        low, high = self.loss_range(losses)
        if self.constant_direction is None:
            return np.zeros(self.dimension), max(-low, high) or 1.0
        # A range that is all rounding noise must not be magnified.
        scale = max((high - low) / 2, 1e-9 * abs(high)) or 1.0
        return (high + low) / 2 * self.constant_direction, scale

    def _least(self, losses: Floats, sign: float) -> float:
        """The minimum over rounds of `lowest(sign * loss)`, skipping rounds that the bound rules out."""
        least = np.inf
        for block in blocks(len(losses), self.dimension):
            part = sign * self._finite_block(losses, block)
            bound = self.lowest_bound(part)
            if bound.min() >= least:
                continue
            least = min(least, self.lowest(part[[bound.argmin()]])[0])
            order = np.flatnonzero(bound < least - 1e-12 * abs(least))
            order = order[_first_of_each(part[order])]
            order = order[np.argsort(bound[order])]
            for batch in blocks(len(order), 1, entries=256):
                if bound[order[batch.start]] >= least:
                    break
                least = min(least, self.lowest(part[order[batch]]).min())
        return float(least)

    def _check_shape(self, losses: Floats) -> None:
        if losses.ndim != 2 or losses.shape[1] != self.dimension:
            raise InputError(
                f"the losses have shape {losses.shape}, but the actions have {self.dimension} "
                f"coordinates: give one row a round and {self.dimension} columns"
            )

    @staticmethod
    def _finite_block(losses: Floats, block: slice) -> Floats:
        part = np.asarray(losses[block], dtype=np.float64)
        if not np.isfinite(part).all():
            row, column = np.argwhere(~np.isfinite(part))[0]
            raise InputError(
                f"the loss in round {block.start + row + 1}, column {column + 1}, is {part[row, column]}"
            )
        return part

    def _refuse(self, losses: Floats, index: int, value: float) -> NoReturn:
        low, high = self.loss_range(losses)
        raise InputError(
            f"in round {index + 1} an action has loss {value:.7g}, but every action's loss must lie in "
            f"[-1, 1]. Divide the losses by {max(-low, high):.7g}, or pass rescale=True to the adversary"
        )


def once_per_set(function: Callable[..., T]) -> Callable[..., T]:
    """Remember `function(actions, *arguments)` for as long as the action set lives."""
    known: WeakKeyDictionary[ActionSet, dict[Any, T]] = WeakKeyDictionary()

    @functools.wraps(function)
    def remembering(actions: ActionSet, *arguments: Any) -> T:
        results = known.setdefault(actions, {})
        if arguments not in results:
            results[arguments] = function(actions, *arguments)
        return results[arguments]

    return remembering


def _first_of_each(rows: Floats) -> Indices:
    """The index of the first copy of each distinct row, in order."""
    return np.sort(np.unique(rows, axis=0, return_index=True)[1])
