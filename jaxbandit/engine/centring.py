"""Whether a user's adversary draws losses with the mean that it states. Bounds rest on that."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.actions.frame import loss_span
from jaxbandit.inputs.fields import Floats
from jaxbandit.numerics.compiling import compile_for
from jaxbandit.numerics.pytree import single
from jaxbandit.numerics.random import Round, stream_keys
from jaxbandit.numerics.rows import Rows, Tile

if TYPE_CHECKING:
    from jaxbandit.adversaries.single_run import BatchedRule

RUNS = 32
# The horizon is also tested in this many parts, since errors at different times may cancel.
PARTS = 16
# Sound draws fail one of the tests with a chance below this.
FALSE_ALARM = 1e-6


def draws_have_their_mean(rule: "BatchedRule", actions: ActionSet, horizon: int) -> bool:
    """Play an oblivious adversary alone, and test that its noise sums to what noise of mean zero could."""
    whitening = None if isinstance(actions, Arms) else single(loss_span(actions).basis.T)
    edges = np.linspace(0, horizon, PARTS + 1).astype(np.int32)
    sums = compile_for(jax.default_backend(), _noise, (3,))(
        rule, whitening, edges, Tile(RUNS, jax.default_backend())
    )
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


def _noise(rule: "BatchedRule", whitening: Array | None, edges: Array, tile: Tile) -> Array:
    """For each part of the horizon: the sum of the noise, the sum of its squares, and its largest size."""

    def at(index: Array) -> Round:
        return Round(tile, stream_keys(0), jnp.arange(RUNS, dtype=jnp.uint32), index)

    def step(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        (state, (total, squares, largest)), now = carry, at(index)
        mean = rule.mean(state, now)
        noise: Rows = (rule.draw(state, mean, now) or mean) - mean
        error = (noise if whitening is None else noise.transform(whitening)).array
        ignored = jnp.zeros(RUNS, jnp.int32) if whitening is None else mean
        sums = jnp.stack([total + error, squares + error**2, jnp.maximum(largest, jnp.abs(error))])
        return rule.update(state, ignored, now), sums

    def part(state: Any, ends: tuple[Array, Array]) -> tuple[Any, Array]:
        size = rule.dimension if whitening is None else len(whitening)
        return lax.fori_loop(*ends, step, (state, jnp.zeros((3, size, RUNS), jnp.float32)))

    return lax.scan(part, rule.init(tile, at(jnp.int32(0))), (edges[:-1], edges[1:]))[1]
