"""Time the manual's new algorithms, and a cold sweep: taskset -c 0 python scripts/benchmark_algorithms.py"""

import sys
from functools import partial

import numpy as np
from timing import seconds
from workloads import HORIZON, cube, exp3, from_the_manual, linear_exp3

import jaxbandit as jb

MOST_RATIO = 1.5
MOST_COLD_SECONDS = 11
# The manual's class, the nearest built-in policy, their problem, and the runs.
ROWS = [
    ("Optimistic", jb.LinearExp3(), partial(linear_exp3, 20, 4), 16_384),
    ("LogBarrier", jb.TsallisINF(), partial(exp3, 10), 16_384),
    ("Doubling", jb.ContinuousWeights(), partial(cube, "auto", 8), 16_384),
]


def sweep_over_arms() -> None:
    for k in range(2, 21):
        losses = jb.Bernoulli(losses=np.linspace(0.4, 0.6, k))
        jb.simulate([jb.Exp3(), jb.TsallisINF()], jb.Arms(k), losses, 1000, 256, progress=False)


def main() -> None:
    cold = seconds(sweep_over_arms)
    print(f"Exp3 and Tsallis-INF on 2 to 20 arms, cold: {cold:.1f} s\n")
    print("| algorithm | ns | built-in | ns | ratio |\n" + "| --- " * 5 + "|")
    passed = cold <= MOST_COLD_SECONDS
    for name, built_in, make, runs in ROWS:
        pair = [make(HORIZON, 0)._replace(policy=policy) for policy in (from_the_manual(name), built_in)]
        times = [[seconds(problem.simulate, runs) for problem in pair] for _ in range(3)]
        new, old = np.min(times, axis=0) / (runs * HORIZON) * 1e9
        print(f"| {name} | {new:.1f} | {type(built_in).__name__} | {old:.1f} | {new / old:.2f} |", flush=True)
        passed &= new / old <= MOST_RATIO
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
