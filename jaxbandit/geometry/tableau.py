"""Gaussian elimination on a polytope's constraints, which keeps track of its own rounding.

Every entry carries the size of the largest term that went into it. That tells a sum that cancelled from a
number that is merely small, whatever the other rows and coordinates hold.
"""

import numpy as np

from jaxbandit.geometry.rows import Flags, Indices
from jaxbandit.inputs.fields import Floats
from jaxbandit.inputs.limits import MAX_ENTRY

# As shares of an entry's size: what rounding usually leaves, and what a long elimination may leave.
NOISE = 1e-13
DOUBTFUL = 1e-11
# Beside an entry of 1, this much is what computing a zero leaves, as in cos(pi / 2).
DUST = 1e-15


class Tableau:
    """Each constraint's slack, and each coordinate of the action, as an affine function of free variables.

    Row i stands for `entries[i, 0] + entries[i, 1:] @ y`. The slacks come first. At the start y is the
    action, in the given `units`.
    """

    def __init__(self, normals: Floats, limits: Floats, units: Floats) -> None:
        normals, limits = unit_rows(normals * units, limits)
        normals[np.abs(normals) < DUST] = 0.0
        self.entries = np.block(
            [[limits[:, None], -normals], [np.zeros((len(units), 1)), np.eye(len(units))]]
        )
        self.sizes = np.abs(self.entries)
        self.slacks, self.coordinates = np.arange(len(limits)), len(limits) + np.arange(len(units))

    @property
    def dimension(self) -> int:
        return self.entries.shape[1] - 1

    def varying(self) -> Indices:
        """The constraints whose slack depends on the free variables."""
        return np.flatnonzero(self.entries[self.slacks, 1:].any(axis=1))

    def at(self, point: Floats, rows: Indices) -> tuple[Floats, Floats]:
        """The values of some rows at y = `point`, and how much of each may be rounding."""
        point = np.append(1.0, point)
        return self.entries[rows] @ point, NOISE * (self.sizes[rows] @ np.abs(point))

    def impose(self, rows: Indices) -> None:
        """Hold these slacks at zero, which uses up a free variable for each independent one."""
        left = np.ones(1 + self.dimension, bool)
        left[self._exchange(rows, np.ones(len(rows)))[1]] = False
        self.entries, self.sizes = self.entries[:, left], self.sizes[:, left]
        self.entries[rows, 1:] = 0.0
        self.entries[~self._certain(slice(None))[:, 1:].any(axis=1), 1:] = 0.0

    def move_to_nearest(self, rows: Indices, slacks: Floats) -> Floats:
        """Make the smallest slacks at a point the free variables, and return that point in them.

        A narrow coordinate is then never the difference of two wide ones.
        """
        chosen, columns = self._exchange(rows, 1 / slacks)
        point = np.zeros(1 + self.dimension)
        point[columns] = slacks[chosen]
        return point[1:]

    def _exchange(self, rows: Indices, weights: Floats) -> tuple[list[int], list[int]]:
        """Pivot on the largest weighted entry of `rows` until none is left. Returns the pivots' places."""
        chosen, columns = [], []
        unused = np.arange(1 + self.dimension) > 0

        def candidates(among: Indices) -> Floats:
            return np.abs(self.entries[among]) * (self._certain(among) & unused)

        largest = candidates(rows).max(axis=1)
        while largest.any():
            place = int((weights * largest).argmax())
            column = int(candidates(rows[[place]]).argmax())
            changed = self._pivot(rows[place], column)[rows]
            unused[column] = False
            largest[changed] = candidates(rows[changed]).max(axis=1)
            chosen.append(place)
            columns.append(column)
        return chosen, columns

    def _pivot(self, row: int, column: int) -> Flags:
        """Let `row` take the place of the free variable in `column`. Returns which rows changed."""
        entries, sizes = self.entries, self.sizes
        changed, pivot = entries[:, column] != 0, entries[row, column]
        rows, columns = np.flatnonzero(changed), np.flatnonzero(sizes[row])
        shares, share_sizes = entries[rows, column] / pivot, sizes[rows, column] / abs(pivot)
        block = np.ix_(rows, columns)
        updated = entries[block] - np.outer(shares, entries[row, columns])
        size = np.maximum(sizes[block], np.outer(share_sizes, np.abs(entries[row, columns])))
        np.maximum(size, np.outer(np.abs(shares), sizes[row, columns]), out=size)
        kept = np.abs(updated) > NOISE * size
        # A constant that cancelled keeps its size, which says how far from zero it might have been.
        entries[block], sizes[block] = updated * kept, size * (kept | (columns == 0))
        entries[rows, column], sizes[rows, column] = shares, share_sizes
        sizes[row] = np.abs(entries[row])
        return changed

    def _certain(self, rows: Indices | slice) -> Flags:
        return np.abs(self.entries[rows]) > DOUBTFUL * self.sizes[rows]


def unit_rows(normals: Floats, limits: Floats) -> tuple[Floats, Floats]:
    """The same constraints, scaled by powers of two so that each row's largest entry is about 1."""
    exponents = -np.frexp(np.abs(normals).max(axis=1))[1]
    with np.errstate(over="ignore"):
        return np.ldexp(normals, exponents[:, None]), np.ldexp(limits, exponents).clip(-MAX_ENTRY, MAX_ENTRY)


def balanced_units(normals: Floats) -> Floats:
    """Units for the coordinates that bring the entries closest to one size, whatever the rows' scales."""
    # A bound on one coordinate says nothing about its unit.
    normals = normals[np.count_nonzero(normals, axis=1) > 1]
    sizes = np.abs(normals) / np.abs(normals).max(axis=1, keepdims=True)
    counted = sizes > DUST * sizes.max(axis=0, initial=0.0)
    logs = np.log2(np.where(counted, sizes, 1.0))
    # Least squares in the logarithms, with each row's own scale eliminated.
    shares = counted / counted.sum(axis=1, keepdims=True)
    system = np.diag(counted.sum(axis=0)) - shares.T @ counted
    target = shares.T @ logs.sum(axis=1) - logs.sum(axis=0)
    return np.exp2(np.linalg.solve(system + 1e-8 * np.eye(len(system)), target).round(), dtype=np.float64)
