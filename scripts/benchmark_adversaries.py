"""What each adversary costs beside the cheapest, in CPU nanoseconds a run-round. Run it on one core.

With `--long`, play 10^8 rounds of each instead, and print the set-up time and the peak memory.
"""

import resource
import sys
import time

import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxbandit as jb
from jaxbandit.actions import ActionSet
from jaxbandit.protocols import SingleRunAdversary
from jaxbandit.study.experiment import Experiment


class Echo(jb.SingleRunAdversary):
    def init(self, actions: ActionSet, horizon: int) -> Array:
        return jnp.zeros(actions.dimension)

    def mean(self, last: Array, round: Array) -> Array:
        return 0.1 + 0.1 * last

    def update(self, last: Array, action: Array, key: Array, round: Array) -> Array:
        return action if action.ndim else jnp.float32(jnp.arange(len(last)) == action)


def adversaries(d: int, on_arms: bool) -> dict[str, SingleRunAdversary]:
    rows = np.random.default_rng(0).uniform(0.2, 0.8, (4, d)) / (1 if on_arms else d)
    cheapest = {"Bernoulli": jb.Bernoulli(losses=rows[0])} if on_arms else {}
    return {
        **cheapest,
        "LossSequence": jb.LossSequence(rows, repeat=True),
        "Switching": jb.Switching(rows, bernoulli=on_arms),
        "Drifting": jb.Drifting(rows, bernoulli=on_arms),
        "LossFunction": jb.LossFunction(
            lambda round: rows[0] * (1 + 0.2 * jnp.sin(2 * jnp.pi * (round % 1000) / 1000)), bernoulli=on_arms
        ),
        "NoisyLinear": jb.NoisyLinear(rows[0]),
        "LowerBound": jb.LowerBound(),
        **({"StochasticallyConstrained": jb.StochasticallyConstrained(0.1)} if on_arms else {}),
        "Adaptive": jb.Adaptive(memory=10, bernoulli=on_arms),
        "SingleRunAdversary": Echo(),
    }


def cpu_seconds(experiment: Experiment) -> float:
    start = time.process_time()
    experiment.run(progress=False)
    return time.process_time() - start


def costs(wanted: list[str]) -> None:
    for policy, actions, horizon in [
        (jb.Exp3(), jb.Arms(10), 40_000),
        (jb.Exp3(), jb.Arms(100), 8_000),
        (jb.LinearExp3(), jb.CubeVertices(4), 8_000),
    ]:
        print(type(policy).__name__, "on", actions)
        for name, adversary in adversaries(actions.dimension, isinstance(actions, jb.Arms)).items():
            if not wanted or name in wanted:
                experiment = Experiment(policy, actions, adversary, horizon, 1024)
                seconds = min(cpu_seconds(experiment) for _ in range(3))
                print(f"  {name:26} {seconds / (1024 * horizon) * 1e9:6.1f}", flush=True)


def long_runs(wanted: list[str]) -> None:
    for name, adversary in adversaries(2, on_arms=True).items():
        if not wanted or name in wanted:
            start = time.process_time()
            experiment = Experiment(jb.Exp3(), jb.Arms(2), adversary, 10**8, 4)
            prepared = time.process_time()
            regret = float(experiment.run(progress=False).data.regret.mean())
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(
                f"{name:26} set-up {prepared - start:5.2f} s, play {time.process_time() - prepared:5.1f} s, "
                f"peak {peak:4.0f} MiB, regret {regret:,.0f}",
                flush=True,
            )


if __name__ == "__main__":
    (long_runs if "--long" in sys.argv else costs)([word for word in sys.argv[1:] if word != "--long"])
