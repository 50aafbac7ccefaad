"""Whether a user's adversary draws losses with the mean that it states. Bounds rest on that."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.backends.batches import Stages, run_once
from jaxbandit.backends.keys import round_key
from jaxbandit.engine.faults import Checks, Fault
from jaxbandit.engine.opponent import Opponent
from jaxbandit.inputs.fields import Floats
from jaxbandit.kit.arrays import product
from jaxbandit.kit.losses import Noise

RUNS = 32
# The horizon is also tested in this many parts, since errors at different times may cancel.
PARTS = 16
# Sound draws fail one of the tests with a chance below this.
FALSE_ALARM = 1e-6


def draws_have_their_mean(opponent: Opponent, horizon: int) -> bool:
    """Play an oblivious adversary alone, and test that its noise sums to what noise of mean zero could."""
    if not opponent.methods.is_users or not opponent.is_noisy or opponent.vectors is None:
        return True
    edges = np.linspace(0, horizon, PARTS + 1).astype(np.int32)
    sums = run_once(Stages(_noise), (opponent, edges), np.arange(RUNS, dtype=np.uint32))
    totals, squares, largest = np.asarray(sums, np.float64).swapaxes(0, 1)  # each (parts, size, runs)
    # A loss too rare to have shown may be up to the model's range in size.
    step, level = max(1.0, largest.max()), np.log(4 * totals[..., 0].size / FALSE_ALARM)

    def allowed(variance: Floats) -> Floats:
        return np.sqrt(2 * level * variance) + level * step  # Bernstein's inequality

    for total, variance in (totals, squares), (totals.sum(axis=0), squares.sum(axis=0)):
        # Sizes too: where runs draw their own instances, their errors may have either sign.
        error = np.maximum(np.abs(total.sum(axis=-1)), (np.abs(total) - np.sqrt(variance)).sum(axis=-1))
        if (error > allowed(variance.sum(axis=-1))).any():
            return False
    return True


def _noise(shared: tuple[Opponent, Array], run: Array) -> Array:
    """For each part of the horizon: the sum of the noise, the sum of its squares, and its largest size."""
    (opponent, edges), stream = shared, np.zeros(2, np.uint32)
    vectors = opponent.vectors
    assert vectors
    methods, checks = opponent.methods, Checks(Fault.none(False), 0)

    def one_round(round: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        (own, (total, squares, largest)), keys = carry, jax.random.split(round_key(stream, run, round))
        whole = methods.whole(opponent.initial, own)
        mean = methods["mean"](whole, round)
        drawn = methods["draw"](whole, mean, keys[0], round)
        if isinstance(drawn, Noise):
            drawn = drawn.vector(jnp.int32(0), drawn.loss(jnp.int32(0), mean[0]))
        error = drawn - mean if vectors.to_span is None else product(vectors.to_span, drawn - mean)
        ignored = jnp.int32(0) if vectors.to_span is None else mean
        sums = jnp.stack([total + error, squares + error**2, jnp.maximum(largest, jnp.abs(error))])
        return methods.own(methods["update"](whole, ignored, keys[1], round)), sums

    def part(own: Any, ends: tuple[Array, Array]) -> tuple[Any, Array]:
        size = methods["mean"].output.size if vectors.to_span is None else len(vectors.to_span)
        return lax.fori_loop(*ends, one_round, (own, jnp.zeros((3, size), jnp.float32)))

    first = opponent.start(round_key(stream + 1, run, 0), checks).own
    return lax.scan(part, first, (edges[:-1], edges[1:]))[1]
