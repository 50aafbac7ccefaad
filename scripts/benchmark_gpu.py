"""Check the reference values on an accelerator, and time the built-in workloads beside plain JAX.

    python scripts/benchmark_gpu.py           # 4,096 and 2^20 runs, within eight minutes
    python scripts/benchmark_gpu.py --small   # a rehearsal, on any device

Compiling takes most of the time, so it is done first, on several cores. Only then is anything timed.
"""

import argparse
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import baselines_jax
import jax
from reference_values import REFERENCES, Reference
from timing import seconds
from workloads import HORIZON, WORKLOADS, Problem, Workload

import jaxbandit as jb
from jaxbandit.engine.tiles import FIXED_ROUNDS
from jaxbandit.jobs.tasks import footprint_of
from jaxbandit.kit.tuning import power_of_two_below

DEADLINE_SECONDS = 460
# Plain JAX holds all its runs' arrays at once, so it gets only as many runs as fit in this many numbers.
PLAIN_NUMBERS = 2**30


class Row(NamedTuple):
    name: str
    problem: Problem
    runs: int
    plain_problem: Problem
    plain_runs: int

    def ours(self) -> jb.Result:
        return self.problem.simulate(self.runs)

    def plain(self) -> jax.Array:
        return self.plain_problem.baseline(baselines_jax, self.plain_runs)


def make_row(workload: Workload, runs: int, longest: int) -> Row:
    """The workload with its usual tuning, but cut short if its rounds are costly."""
    problem = workload.make(HORIZON, 0)
    experiment = problem.experiment(runs)
    cell = experiment.grid.distinct_cells[0]
    footprint = footprint_of(cell, experiment.recording)
    rounds = min(longest, max(FIXED_ROUNDS, power_of_two_below(2**38 / (runs * footprint))))
    policy = replace(problem.policy, learning_rate=cell.tuned.parameters["learning_rate"])
    plain = workload.make(min(rounds, 1024 if runs < 2**16 else FIXED_ROUNDS), 0)
    # A key for each round, and on a finite set a (k, d) array.
    points = problem.actions.vertices.size if isinstance(problem.actions, jb.FiniteSet) else 0
    plain_runs = min(runs, power_of_two_below(PLAIN_NUMBERS / max(2 * plain.horizon, points)))
    return Row(workload.name, problem._replace(policy=policy, horizon=rounds), runs, plain, plain_runs)


def check(reference: Reference, runs: int) -> bool:
    result = reference.simulate(runs)
    away, mean = reference.errors_away(result), result.summary()["mean"].iloc[0]
    print(f"{reference.name}: {mean:.1f} against {reference.mean}, {away:+.1f} standard errors", flush=True)
    return abs(away) < 4


def nanoseconds(play: Callable[[], Any], run_rounds: int) -> float:
    return min(seconds(play) for _ in range(2)) / run_rounds * 1e9


def give_up() -> None:
    print(f"Stopped after {DEADLINE_SECONDS} s: the rows above are all that finished.", flush=True)
    os._exit(1)


def main(small: bool) -> None:
    device = jax.devices()[0]
    if device.platform == "cpu" and not small:
        sys.exit("JAX sees no accelerator. Install the cuda or tpu extra, or rehearse with --small.")
    jax.config.update("jax_default_device", device)
    print(f"{device.device_kind}, jax {jax.__version__}", flush=True)
    sizes, longest = ([32], FIXED_ROUNDS) if small else ([4096, 2**20], 8192)
    built_in = [workload for workload in WORKLOADS if not workload.name.startswith("textbook")]
    rows = [make_row(workload, runs, longest) for runs in sizes for workload in built_in]
    with ThreadPoolExecutor(min(6, os.cpu_count() or 1)) as pool:
        agreed = list(pool.map(lambda reference: check(reference, 256 if small else 4096), REFERENCES))
        list(pool.map(Row.ours, rows))

    print(
        "\n| work | runs | plain JAX's runs | plain JAX, ns | jaxbandit, ns | ratio |\n" + "| --- " * 6 + "|"
    )
    for row in rows:
        plain = nanoseconds(row.plain, row.plain_runs * row.plain_problem.horizon)
        ours = nanoseconds(row.ours, row.runs * row.problem.horizon)
        cells = f"{row.runs:,} | {row.plain_runs:,} | {plain:.3g} | {ours:.3g} | {plain / ours:.3g}"
        print(f"| {row.name} | {cells} |", flush=True)
    sys.exit(None if all(agreed) else "Some reference values were missed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--small", action="store_true", help="use sizes that a CPU can play")
    deadline = threading.Timer(DEADLINE_SECONDS, give_up)
    deadline.daemon = True
    deadline.start()
    main(parser.parse_args().small)
