"""Count the kernels that a round launches on an H100, without one.

pip install ".[cuda]"
JAX_PLATFORMS=cpu python scripts/kernel_counts.py [words that choose rows]
"""

import sys
from functools import partial
from typing import Any

import jax
import numpy as np
from h100 import Launches, compile_for_h100, launches
from workloads import HORIZON, ON_ARMS, ON_BODIES, Problem, cube, exp3, linear_exp3

import jaxbandit as jb
from jaxbandit.backends.batches import FlatStages, Fused
from jaxbandit.backends.stack import Stack
from jaxbandit.engine.tiles import FIXED_ROUNDS, stages_for

RUNS = 4096


def ball(sampler: str, horizon: int, seed: int) -> Problem:
    return cube(sampler, 8, horizon, seed)._replace(actions=jb.Ball(np.zeros(8)))


def against(adversary: Any, horizon: int, seed: int) -> Problem:
    if isinstance(adversary, jb.NoisyLinear):
        return cube("auto", 8, horizon, seed)._replace(adversary=adversary)
    return exp3(10, horizon, seed)._replace(adversary=adversary)


PHASES = np.linspace([0.1, 0.9], [0.9, 0.1], 10).T
ADVERSARIES = [
    jb.LossSequence(PHASES, repeat=True),
    jb.Switching(PHASES),
    jb.Drifting(PHASES),
    jb.LossFunction(lambda round: PHASES[0] * (round % 7) / 7),
    jb.LowerBound(),
    jb.StochasticallyConstrained(0.1),
    jb.Adaptive(),
]

# Each with the most kernels a round that the project aims for, where it has an aim.
ROWS = [
    *((f"Exp3, k = {arms}", partial(exp3, arms), 0.5) for arms in (2, 10, 16)),
    ("Exp3, k = 50", partial(exp3, 50), None),
    ("linear Exp3, (20, 4)", partial(linear_exp3, 20, 4), 8),
    ("linear Exp3, (100, 8)", partial(linear_exp3, 100, 8), 8),
    ("linear Exp3, (256, 8)", partial(linear_exp3, 256, 8), 8),
    ("linear Exp3, (1000, 8)", partial(linear_exp3, 1000, 8), 8),
    ("linear Exp3, (1000, 16)", partial(linear_exp3, 1000, 16), None),
    ("cube, d = 8, closed form", partial(cube, "auto", 8), 8),
    ("cube, d = 8, Langevin", partial(cube, "langevin", 8), None),
    ("ball, d = 8, closed form", partial(ball, "auto"), 8),
    ("ball, d = 8, Langevin", partial(ball, "langevin"), None),
    *((f"{name}, k = 10", partial(make, 10), None) for name, make in ON_ARMS.items()),
    *((f"{name}, d = 8", partial(make, 8), None) for name, make in ON_BODIES.items()),
    *((f"Exp3 on 10 arms against {type(one).__name__}", partial(against, one), None) for one in ADVERSARIES),
    ("the cube's closed form against NoisyLinear", partial(against, jb.NoisyLinear(np.full(8, 0.05))), None),
]


def count(problem: Problem) -> Launches:
    """The launches of one call of the engine, which plays `FIXED_ROUNDS` rounds and records them."""
    experiment = problem.experiment(RUNS)
    cell, zero = experiment.grid.distinct_cells[0], np.int32(0)
    stack = Stack.of(experiment.group([cell], "gpu").matches[cell])
    flat, (shared,) = FlatStages(stages_for(stack.trees[0], "gpu"), stack.shape), stack.leaves
    state = jax.eval_shape(Fused.over_runs(flat.start), shared, [np.arange(RUNS, dtype=np.uint32)])
    return launches(compile_for_h100(Fused.over_runs(flat.step), [*shared, zero, zero], state, donated=1))


def main(words: list[str]) -> None:
    print("| work | kernels a round | aim | waits for the host | library calls |\n" + "| --- " * 5 + "|")
    passed = True
    for name, make, most in ROWS:
        if not words or any(word in name for word in words):
            kernels, waits, calls = count(make(HORIZON, 0))
            solvers = [call for call in calls if "cublas" not in call]  # cuBLAS only multiplies matrices
            passed &= kernels / FIXED_ROUNDS <= (most or np.inf) and not waits and not solvers
            cells = name, f"{kernels / FIXED_ROUNDS:.2f}", most or "", waits, ", ".join(calls) or "none"
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
