"""The action sets and adversaries that the specs here name as their `problem`."""

import functools

import numpy as np

import jaxbandit as jb
from jaxbandit.actions import ActionSet
from jaxbandit.protocols import SingleRunAdversary

Problem = tuple[ActionSet, SingleRunAdversary]


def one_better_arm(gap: float) -> Problem:
    return jb.Arms(5), jb.Bernoulli(losses=[0.5 - gap, 0.5, 0.5, 0.5, 0.5])


def random_unit_vectors(random: np.random.Generator, d: int = 8, k: int = 256) -> Problem:
    """An action's loss is minus its first coordinate."""
    return jb.FiniteSet(_unit(random.normal(size=(k, d)))), jb.LossSequence(-np.eye(1, d), repeat=True)


def small_sphere() -> Problem:
    return random_unit_vectors(np.random.default_rng(0), d=4, k=50)


def cluster_and_outlier() -> Problem:
    """Only the outlier tells much about the second coordinate. It is worst at first, and then best."""
    cluster = np.column_stack([np.ones(49), np.linspace(-0.01, 0.01, 49)])
    return jb.FiniteSet(np.vstack([cluster, [0, 1]])), jb.Switching([[0, 1], [0, -1]], shares=[1, 3])


def ball(d: int) -> Problem:
    """A steady loss, along no axis or diagonal of a cover's grid."""
    return jb.Ball(np.zeros(d)), jb.LossSequence(_unit(np.sqrt(np.arange(1, d + 1)))[None], repeat=True)


def digits() -> Problem:
    """Each round brings the next image of a 3. An action's reward is its cosine with that image."""
    images, wanted = _digit_features()
    return jb.FiniteSet(images), jb.LossSequence(rewards=wanted, repeat=True)


def digits_as_arms() -> Problem:
    images, wanted = _digit_features()
    return jb.Arms(len(images)), jb.LossSequence(-wanted @ images.T, repeat=True, rescale=True)


@functools.cache
def _digit_features() -> tuple[np.ndarray, np.ndarray]:
    """All the images and those of a 3, as unit vectors of eight principal components.

    The data is E. Alpaydin's Optical Recognition of Handwritten Digits, from the UCI repository.
    """
    from sklearn.datasets import load_digits
    from sklearn.decomposition import PCA

    pixels, labels = load_digits(return_X_y=True)
    images = _unit(PCA(8, svd_solver="full").fit_transform(pixels))
    return images, images[labels == 3]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
