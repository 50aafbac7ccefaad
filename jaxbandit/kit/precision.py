"""Whether float32 can follow a user's function of the round to the horizon."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Floats

# The share of the losses' range by which float32 may misplace one.
MAX_BLUR = 1e-3


def check_cancellation(actions: ActionSet, largest: Floats) -> None:
    """Refuse loss vectors, with entries of these sizes, whose losses are small differences of large terms."""
    if isinstance(actions, Arms):
        terms = largest.max()
    else:
        axes = np.diag(largest)
        terms = -np.minimum(actions.lowest(axes), actions.lowest(-axes)).sum()
    if terms * np.finfo(np.float32).eps > MAX_BLUR:
        raise InputError(
            f"the function's losses are differences of terms {terms:.2g} times their range, which 32-bit "
            "arithmetic cannot follow. Centre and rescale the problem, or give a LossSequence"
        )


def check_precision(function: Callable[[Array], Any], horizon: int) -> None:
    """Refuse a function that float32 computes well in early rounds, but not in late ones."""
    early, spread = np.arange(256), np.random.default_rng(0).integers(horizon, size=256)
    rounds = np.concatenate([early, spread])

    def evaluated(wide: bool) -> np.ndarray:
        with jax.enable_x64(wide):
            vectors = jax.jit(jax.vmap(lambda round: jnp.asarray(function(round), float)))
            return np.asarray(vectors(rounds.astype(np.int64 if wide else np.int32)), np.float64)

    try:
        narrow, wide = evaluated(False), evaluated(True)
    except TypeError:  # it names its own types, so it has no float64 form to compare with
        return
    # A median ignores the few rounds that fall on the other side of a jump.
    early_error, error = np.median(np.abs(narrow - wide).max(axis=1).reshape(2, -1), axis=1)
    size = np.abs(wide).max()
    # Random draws differ between the two precisions from the start, and are none the worse for it.
    if early_error <= 1e-5 * size and error > 1e-3 * size:
        raise InputError(
            f"over {horizon:,} rounds, 32-bit arithmetic changes the function's values by about {error:.2g}. "
            "Reduce the round as an integer first, as in `jnp.sin(2 * jnp.pi * (round % period) / period)`"
        )
