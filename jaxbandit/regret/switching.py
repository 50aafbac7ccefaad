"""The best sequence of actions with a limited number of switches, by dynamic programming.

A best sequence need switch only where the mean losses change, so the programs run over stretches of
constant means. `totals(numbers)` gives the summed mean loss vectors at the ends of the numbered stretches.
"""

from collections.abc import Callable

import numpy as np

from jaxbandit.actions import ActionSet, Arms, Body, Cube, Facets, Finite, Hull
from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import Indices, blocks
from jaxbandit.geometry.shapes import FEW_VERTICES
from jaxbandit.inputs.fields import Floats

Totals = Callable[[Indices], Floats]

# The most (switches + 1) x stretches x actions, which takes about ten seconds.
MAX_STEPS = 10**9
# The most stretches when the actions are not listed, and each pair of ends needs its own best action.
MAX_PAIRED = 1000


def least_switching_loss(actions: ActionSet, totals: Totals, stretches: int, switches: int) -> float:
    """The least summed loss of a sequence of actions that changes at most `switches` times."""
    switches = min(switches, stretches - 1)
    count = _vertex_count(actions)
    steps = np.inf if count is None else (switches + 1) * stretches * count
    if switches == stretches - 1 and stretches * (count or actions.dimension) <= MAX_STEPS:
        return _of_each_stretch(actions, totals, stretches)
    if count is not None and steps <= MAX_STEPS:
        return _over_vertices(actions, totals, stretches, switches, count)
    if stretches <= MAX_PAIRED:
        return _over_pairs(actions, totals, stretches, switches)
    if count is None:
        raise InputError(
            f"on a {type(actions).__name__} whose vertices cannot be listed, the switching comparator needs "
            f"mean losses that are constant on at most {MAX_PAIRED:,} stretches, but there are {stretches:,}"
        )
    raise InputError(
        f"the switching comparator needs {steps:,} steps ({switches + 1:,} pieces x {stretches:,} stretches "
        f"of constant losses x {count:,} actions), and the limit is {MAX_STEPS:,}"
    )


def _vertex_count(actions: ActionSet) -> int | None:
    if isinstance(actions, Arms):
        return actions.k
    if isinstance(actions, Finite | Hull):
        return len(actions.vertices)
    if isinstance(actions, Body):
        shape = actions.chart.shape
        if isinstance(shape, Cube) and 2**actions.affine_dimension <= FEW_VERTICES:
            return 2**actions.affine_dimension
        if isinstance(shape, Facets) and shape.most_vertices <= FEW_VERTICES:
            return len(actions.vertices)
    return None


def _of_each_stretch(actions: ActionSet, totals: Totals, stretches: int) -> float:
    least, before = 0.0, np.zeros((1, actions.dimension))
    for block in blocks(stretches, actions.dimension):
        summed = totals(np.arange(*block.indices(stretches)))
        least += actions.lowest(np.diff(summed, axis=0, prepend=before)).sum()
        before = summed[-1:]
    return float(least)


def _over_vertices(actions: ActionSet, totals: Totals, stretches: int, switches: int, count: int) -> float:
    """With C an action's summed loss and V the least loss with one switch fewer, the least loss of a
    sequence that ends on that action at time t is C(t) + min over u <= t of V(u) - C(u)."""
    savings = np.zeros((switches, count, 1))  # those minima so far
    for block in blocks(stretches, count):
        summed = totals(np.arange(*block.indices(stretches))).T
        losses = np.ascontiguousarray(summed) if isinstance(actions, Arms) else actions.vertices @ summed
        least = losses.min(axis=0)
        for saving in savings:
            running = np.minimum.accumulate(np.minimum(least - losses, saving), axis=1)
            saving[:] = running[:, -1:]
            least = (losses + running).min(axis=0)
    return float(least[-1])


def _over_pairs(actions: ActionSet, totals: Totals, stretches: int, switches: int) -> float:
    summed = np.vstack([np.zeros(actions.dimension), totals(np.arange(stretches))])
    pieces = np.full((stretches + 1, stretches + 1), np.inf)  # the best action's loss between two ends
    np.fill_diagonal(pieces, 0.0)
    for start in range(stretches):
        pieces[start, start + 1 :] = actions.lowest(summed[start + 1 :] - summed[start])
    least = pieces[0]
    for _ in range(switches):
        least = (least[:, None] + pieces).min(axis=0)
    return float(least[-1])
