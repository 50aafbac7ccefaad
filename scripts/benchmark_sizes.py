"""Time `simulate` beside Numba at odd, small and large sizes: taskset -c 0 python scripts/benchmark_sizes.py

Times include set-up. It fails if a row of 256 runs or more is slower than Numba.
"""

import sys
import warnings
from functools import partial

import baselines_numba
from timing import seconds
from workloads import cube, exp3, linear_exp3

import jaxbandit as jb

# The work, its horizon, its runs, and the runs that Numba is timed on.
ROWS = [
    *(("Exp3, k = 7", partial(exp3, 7), 1000, runs, min(runs, 1024)) for runs in (8, 256, 10**6)),
    *((f"Exp3, k = {k:,}", partial(exp3, k), 4000, 256, 1 + 2000 // k) for k in (65, 129, 777, 10**4, 10**5)),
    *(
        (f"linear Exp3, ({k:,}, {d})", partial(linear_exp3, k, d), horizon, 256, runs)
        for k, d, horizon, runs in [
            (5, 2, 2000, 64),
            (67, 13, 2000, 8),
            (301, 31, 500, 2),
            (130, 64, 500, 1),
            (10**5, 5, 50, 1),
        ]
    ),
    *((f"cube, d = {d}", partial(cube, "auto", d), 2000, 256, 32) for d in (1, 17, 64)),
]


def main() -> None:
    warnings.simplefilter("ignore", jb.TuningWarning)
    print("| work | n | runs | Numba | jaxbandit | ratio | first call, s |\n" + "| --- " * 7 + "|")
    passed = True
    for name, make, horizon, runs, few in ROWS:
        first, *later = (seconds(make(horizon, 0).simulate, runs) for _ in range(3))
        numba = min(seconds(make(horizon, 0).baseline, baselines_numba, few) for _ in range(3)) / few
        ours = min(later) / runs
        passed &= runs < 256 or ours < numba
        times = f"{numba / horizon * 1e9:,.0f} | {ours / horizon * 1e9:,.1f} | {numba / ours:.3g}"
        print(f"| {name} | {horizon:,} | {runs:,} | {times} | {first - min(later):.1f} |", flush=True)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
