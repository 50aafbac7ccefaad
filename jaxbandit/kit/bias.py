"""How much a particle sampler biases regret, judged from its diagnostics. Results use this without JAX."""

import numpy as np

from jaxbandit.inputs.arrays import Floats

ALLOWED_BIAS = 0.01  # as a share of the regret


def sampler_bias(lag_regret: Floats, mixing: Floats) -> Floats:
    """A move that undoes a share of the particles' lag saves that share of the loss that the lag costs."""
    return lag_regret / np.clip(mixing, 1e-3, 1)
