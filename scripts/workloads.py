"""The problems that the benchmark times, each with the call that plays it in a baseline."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import textbook

import jaxbandit as jb
from jaxbandit.engine.learner import tuning as tuning_of
from jaxbandit.study.experiment import Experiment

HORIZON = 10_000


class Problem(NamedTuple):
    policy: Any
    actions: Any
    adversary: Any
    horizon: int
    # (module of baselines, runs) -> the final regrets, with the same tuning
    baseline: Callable[[ModuleType, int], Any]

    def experiment(self, runs: int) -> Experiment:
        return Experiment(self.policy, self.actions, self.adversary, self.horizon, runs)

    def simulate(self, runs: int) -> jb.Result:
        return jb.simulate(self.policy, self.actions, self.adversary, self.horizon, runs, progress=False)


class Workload(NamedTuple):
    name: str
    # (horizon, seed) -> a problem. Other seeds give other numbers in the same shapes.
    make: Callable[[int, int], Problem]
    target: float  # the least speed that the project promises, as a multiple of the faster baseline's


def exp3(arms: int, horizon: int, seed: int) -> Problem:
    means = np.random.default_rng(seed).uniform(0.3, 0.7, arms)
    eta = jb.Exp3().init(jb.Arms(arms), horizon).parameters["learning_rate"]
    return Problem(
        jb.Exp3(),
        jb.Arms(arms),
        jb.Bernoulli(losses=means),
        horizon,
        lambda module, runs: module.exp3(means, horizon, runs, eta),
    )


def linear_exp3(count: int, dimension: int, horizon: int, seed: int) -> Problem:
    random = np.random.default_rng(seed)
    points = _unit_rows(random.normal(size=(count, dimension)))
    losses = _unit_rows(random.normal(0.5, size=(horizon, dimension)))
    twin = jb.FiniteSet(points)  # the design is kept with its set, and `simulate` must solve its own
    eta, gamma = _tuning(jb.LinearExp3(), twin, horizon)
    optimal = jb.optimal_design(twin)
    design = np.bincount(optimal.indices, optimal.weights, count)
    return Problem(
        jb.LinearExp3(),
        jb.FiniteSet(points),
        jb.LossSequence(losses),
        horizon,
        lambda module, runs: module.linear_exp3(points, losses, design, runs, eta, gamma),
    )


def cube(sampler: str, dimension: int, horizon: int, seed: int) -> Problem:
    losses = np.random.default_rng(seed).uniform(-0.5, 1, (horizon, dimension)) / dimension
    box = jb.Box(-np.ones(dimension), np.ones(dimension))
    eta, gamma = _tuning(jb.ContinuousWeights(), box, horizon)
    return Problem(
        jb.ContinuousWeights(sampler=sampler),
        box,
        jb.LossSequence(losses),
        horizon,
        lambda module, runs: module.cube_weights(losses, runs, eta, gamma),
    )


def rival_on_arms(policy: Any, name: str, tuning: list[str], arms: int, horizon: int, seed: int) -> Problem:
    """`name` is the baseline's, and `tuning` names the policy's parameters that it takes."""
    means = np.random.default_rng(seed).uniform(0.3, 0.7, arms)
    parameters = tuning_of(policy, jb.Arms(arms), horizon).parameters
    return Problem(
        policy,
        jb.Arms(arms),
        jb.Bernoulli(losses=means),
        horizon,
        lambda module, runs: getattr(module, name)(means, horizon, runs, *map(parameters.get, tuning)),
    )


def rival_on_body(
    policy: Any, name: str, body: Callable[[int], Any], d: int, horizon: int, seed: int
) -> Problem:
    actions, losses = body(d), np.random.default_rng(seed).uniform(-0.5, 1, (horizon, d)) / d
    eta = policy.init(actions, horizon).parameters["learning_rate"]

    def baseline(module: ModuleType, runs: int) -> Any:
        if not isinstance(actions, jb.Polytope):
            return getattr(module, name)(losses, runs, eta)
        best = actions.lowest(losses.sum(axis=0, keepdims=True))
        return getattr(module, name)(np.array(actions.A), np.array(actions.b), losses, runs, eta) - best

    return Problem(policy, actions, jb.LossSequence(losses), horizon, baseline)


def played_by(
    policy: Callable[[], Any], make: Callable[[int, int], Problem], horizon: int, seed: int
) -> Problem:
    return make(horizon, seed)._replace(policy=policy())


def from_the_manual(name: str) -> Any:
    """One of the policies that docs/algorithms.md defines."""
    page, names = (Path(__file__).parents[1] / "docs/algorithms.md").read_text(), {"__name__": "manual"}
    for block in re.findall(r"```python\n((?:import|class).*?)```", page, re.S):
        exec(block, names)
    return names[name]()


def _ball(d: int) -> jb.Ball:
    return jb.Ball(np.zeros(d))


def _cube(d: int) -> jb.Box:
    return jb.Box(-np.ones(d), np.ones(d))


def _cut_cube(d: int) -> jb.Polytope:
    return jb.Polytope(np.vstack([np.eye(d), -np.eye(d), np.full(d, -2 / d)]), np.ones(2 * d + 1))


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _tuning(policy: Any, actions: Any, horizon: int) -> tuple[float, float]:
    parameters = policy.init(actions, horizon).parameters
    return float(parameters["learning_rate"]), float(parameters["exploration"])


WORKLOADS = [
    Workload("Exp3, k = 2", partial(exp3, 2), 22),
    Workload("Exp3, k = 10", partial(exp3, 10), 15),
    Workload("Exp3, k = 50", partial(exp3, 50), 6.5),
    Workload("linear Exp3, (20, 4)", partial(linear_exp3, 20, 4), 16),
    Workload("linear Exp3, (100, 8)", partial(linear_exp3, 100, 8), 7.5),
    Workload("linear Exp3, (1000, 16)", partial(linear_exp3, 1000, 16), 4.2),
    Workload("cube, d = 8, closed form", partial(cube, "auto", 8), 11),
    Workload("cube, d = 8, Langevin", partial(cube, "langevin", 8), 0.17),
    Workload("textbook Exp3, k = 10", partial(played_by, textbook.Exp3, partial(exp3, 10)), 8),
    Workload(
        "textbook linear Exp3, (20, 4)",
        partial(played_by, textbook.LinearExp3, partial(linear_exp3, 20, 4)),
        12,
    ),
    Workload(
        "textbook linear Exp3, (100, 8)",
        partial(played_by, textbook.LinearExp3, partial(linear_exp3, 100, 8)),
        4,
    ),
]

# The rivals have one baseline, in `baselines_rivals`. Each takes a size, then the horizon and the seed.
ON_ARMS = {
    "uniform play": partial(rival_on_arms, jb.Uniform(), "uniform", []),
    "anytime Exp3": partial(rival_on_arms, jb.AnytimeExp3(), "anytime_exp3", []),
    "Auer's Exp3": partial(rival_on_arms, jb.AuerExp3(), "auer_exp3", ["exploration"]),
    "Exp3-IX": partial(rival_on_arms, jb.Exp3IX(), "exp3_ix", ["learning_rate"]),
    "Exp3.S": partial(rival_on_arms, jb.Exp3S(), "auer_exp3", ["exploration", "sharing"]),
    "Tsallis-INF": partial(rival_on_arms, jb.TsallisINF(), "tsallis_inf", []),
    "UCB": partial(rival_on_arms, jb.UCB(), "ucb", []),
    "Thompson sampling": partial(rival_on_arms, jb.ThompsonSampling(), "thompson", []),
}
ON_BODIES = {
    "ball FTRL": partial(rival_on_body, jb.BallFTRL(), "ball_ftrl", _ball),
    "SCRiBLe, ball": partial(rival_on_body, jb.SCRiBLe(), "scrible_ball", _ball),
    "SCRiBLe, cube": partial(rival_on_body, jb.SCRiBLe(), "scrible_cube", _cube),
    "SCRiBLe, polytope": partial(rival_on_body, jb.SCRiBLe(), "scrible_polytope", _cut_cube),
}
RIVALS = [
    *(
        Workload(f"{name}, k = {k}", partial(make, k), 2)
        for name, make in ON_ARMS.items()
        for k in (2, 10, 50)
    ),
    *(
        Workload(f"{name}, d = {d}", partial(make, d), 2)
        for name, make in ON_BODIES.items()
        for d in (3, 8, 12)
    ),
]
