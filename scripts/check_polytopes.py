"""Compare 2,000 degenerate polytopes with SciPy's linprog: python scripts/check_polytopes.py [first last]

They are flows, transport plans and metabolic networks, drawn by tests/actions/degenerate.py. It prints each
one that is refused or differs in dimension, rank or best actions, and fails if there is any.
"""

import sys
from pathlib import Path

import jaxbandit as jb

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.actions.degenerate import compare_with_linprog


def main(first: int = 0, last: int = 1999) -> bool:
    seeds, dimensions = range(first, last + 1), []
    for seed in seeds:
        try:
            dimensions.append(compare_with_linprog(seed))
        except (AssertionError, jb.InputError) as error:
            print(f"seed {seed}: {error!r}", flush=True)
    print(f"{len(dimensions):,} of {len(seeds):,} agree, in up to {max(dimensions, default=0)} dimensions")
    return len(dimensions) < len(seeds)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
