"""Small tools that several test files share."""

import numpy as np

import jaxbandit as jb


def simulate(*arguments, **options):
    return jb.simulate(*arguments, progress=False, **options)


def errors_apart(first, second):
    """The difference between two independent samples' means, in standard errors."""
    first, second = np.ravel(first), np.ravel(second)
    return (first.mean() - second.mean()) / np.sqrt(first.var() / first.size + second.var() / second.size)


def cube(dimension):
    return jb.Box(-np.ones(dimension), np.ones(dimension))
