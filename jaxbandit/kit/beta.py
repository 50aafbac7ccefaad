"""Beta draws without rejection, from a polynomial that turns a normal number into a gamma one."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.special import gammainccinv, gammaincinv, ndtr

from jaxbandit.kit.special import polynomial

# `jax.random.normal` reaches no further.
LARGEST_NORMAL = 5.9
# The polynomial's degree in z / sqrt(a), for each power of 1 / a.
DEGREES = (14, 12, 8, 4)


def beta_log_odds(key: Array, first: Array, second: Array) -> Array:
    """log(X / (1 - X)) for X drawn from Beta(first, second), entry by entry.

    For whole-number shapes, the distribution function of X is within 2e-5 of the exact one.
    """
    shapes = jnp.stack([first, second]).astype(jnp.float32)
    ratios = log_gamma_ratio(shapes, jax.random.normal(key, shapes.shape, jnp.float32))
    return jnp.log(shapes[0] / shapes[1]) + (ratios[0] - ratios[1])


def log_gamma_ratio(shape: Array, normal: Array) -> Array:
    """log(G / shape), for the G that has the same rank in Gamma(shape) as `normal` has among normals."""
    root = lax.rsqrt(shape)
    scaled, inverse = normal * root, root * root
    *lower, value = (polynomial(scaled, coefficients) for coefficients in _coefficients())
    for term in reversed(lower):
        value = value * inverse + term
    return value


@cache
def _coefficients() -> list[list[float]]:
    """A weighted least-squares fit to SciPy's quantiles. Its first term is exact as a grows."""
    grid = np.linspace(-LARGEST_NORMAL, LARGEST_NORMAL, 60), np.unique(np.geomspace(1, 1e4, 40).round())
    normal, shape = (values.ravel() for values in np.meshgrid(*grid))
    quantile = np.where(normal < 0, gammaincinv(shape, ndtr(normal)), gammainccinv(shape, ndtr(-normal)))
    scaled, weight = normal / np.sqrt(shape), np.exp(-(normal**2) / 8) * np.sqrt(shape)
    powers = [(i, j) for j, degree in enumerate(DEGREES) for i in range(degree + 1)][2:]
    terms = np.stack([weight * scaled**i / shape**j for i, j in powers], axis=1)
    sizes = np.linalg.norm(terms, axis=0)
    fitted = np.linalg.lstsq(terms / sizes, weight * (np.log(quantile / shape) - scaled))[0] / sizes
    ends = np.cumsum(np.add(DEGREES, 1))[:-1]
    return [part.tolist() for part in np.split(np.concatenate([[0.0, 1.0], fitted]), ends)]
