"""What users' code came to on a device. Unlike its source, this changes with a file that the code reads."""

from typing import TypedDict

import numpy as np

# Two machines may round an array differently by this share of its length, or this much if it should be zero.
ROUNDING = 1e-5
NOISE = 1e-12

Sketch = list[list[float]]  # for each array, its length and its components along two fixed directions


class Behaviour(TypedDict):
    environment: str
    exact: str  # a digest of the programs and the arrays' bits
    programs: list[str]  # the digests of the traced functions
    arrays: Sketch
    frame: Sketch
    # The arrays that users' `init` methods gave. None if their code may have shaped other arrays too.
    states: Sketch | None


def alike(first: Behaviour | None, second: Behaviour | None) -> bool:
    """Whether two cells with the same source are the same experiment."""
    if first is None or second is None:
        return first is second
    if first["environment"] == second["environment"]:
        return first["exact"] == second["exact"]
    if first["programs"] != second["programs"]:
        return False
    if first["states"] is None or second["states"] is None or _close(first["frame"], second["frame"]):
        return _close(first["arrays"], second["arrays"])
    # Another machine may choose other coordinates for a symmetric body, which changes our own arrays.
    return _close(first["states"], second["states"])


def _close(first: Sketch, second: Sketch) -> bool:
    return len(first) == len(second) and all(
        np.allclose(one, other, rtol=0, atol=ROUNDING * one[0] + NOISE)
        for one, other in zip(first, second, strict=True)
    )
