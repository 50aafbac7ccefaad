"""Digests and sketches of what reaches the device, by which a folder tells one experiment from another."""

from typing import Any

import jax
import numpy as np

from jaxbandit.engine.methods import digests_in
from jaxbandit.geometry.chart import Frame
from jaxbandit.jobs.provenance import describe
from jaxbandit.store.behaviour import Behaviour, Sketch
from jaxbandit.store.manifest import fingerprint

CHUNK = 2**20


class Digests:
    """Reads each array once, however many cells share it."""

    def __init__(self, environment: str) -> None:
        self.environment = environment
        # By `id`. Each array is kept, so that no other can take its `id`.
        self._digests: dict[int, tuple[Any, str]] = {}
        self._sketches: dict[int, tuple[Any, list[float]]] = {}

    def digest(self, tree: Any) -> str:
        """Of a pytree's traced functions and the bits of its arrays."""
        leaves = jax.tree.leaves(tree)
        for leaf in leaves:
            if id(leaf) not in self._digests:
                self._digests[id(leaf)] = leaf, fingerprint(describe(leaf))
        return fingerprint([_programs(tree), [self._digests[id(leaf)][1] for leaf in leaves]])

    def behaviour(self, halves: list[Any], frame: Frame | None) -> Behaviour:
        """`halves` are the learner, the opponent or both: those that users' code had a part in."""
        states = [leaf for half in halves if half.methods.is_users for leaf in half.initial]
        return Behaviour(
            environment=self.environment,
            exact=self.digest(halves),
            programs=_programs(halves),
            arrays=self._sketch(jax.tree.leaves(halves)),
            frame=self._sketch([frame.offset, frame.matrix] if frame else []),
            states=self._sketch(states) if all(half.methods.runs_users_code for half in halves) else None,
        )

    def _sketch(self, arrays: list[Any]) -> Sketch:
        for array in arrays:
            if id(array) not in self._sketches:
                self._sketches[id(array)] = array, _sketch_of(array)
        return [self._sketches[id(array)][1] for array in arrays]


def _programs(tree: Any) -> list[str]:
    return digests_in(jax.tree.structure(tree))


def _sketch_of(array: Any) -> list[float]:
    if isinstance(array, jax.Array) and jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        array = jax.random.key_data(array)
    # Unlike `default_rng`, this generator gives the same numbers in every version of NumPy.
    values, random = np.ravel(np.asarray(array)), np.random.RandomState(0)
    squares, components = 0.0, np.zeros(2)
    for start in range(0, values.size, CHUNK):
        # Huge entries are shrunk, or they would hide a change in the others.
        part = np.arcsinh(np.nan_to_num(values[start : start + CHUNK].astype(np.float64)))
        squares += part @ part
        components += random.uniform(-1, 1, (2, part.size)) @ part
    return [float(np.sqrt(squares)), *components.tolist()]
