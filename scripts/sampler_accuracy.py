"""The bias of the Langevin particles in mean regret, with their default settings, against exact sampling.

    python scripts/sampler_accuracy.py [words that choose rows]
    python scripts/sampler_accuracy.py --bad   # samplers made bad on purpose, beside their diagnostics

It needs the `benchmark` extra. Both sides have the same design, learning rate and exploration, and the
exploration is held to 0.2 so that it cannot hide the sampler.

After a reversal, most of a run's regret is luck: the error in its summed estimates when the true sum crosses
zero. That error has mean zero whatever the sampler, so it is regressed out of the comparison.
"""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import ortho_group
from watching import Watched

import jaxbandit as jb
from jaxbandit.kit.bias import ALLOWED_BIAS
from jaxbandit.policies.continuous_weights import NEAR_ZERO


class Case(NamedTuple):
    body: str
    d: int
    horizon: int
    rate_scale: float
    adversary: str
    runs: int

    def __str__(self) -> str:
        return " | ".join(field if isinstance(field, str) else f"{field:,}" for field in self)


class Comparison(NamedTuple):
    exact: float
    bias: float
    error: float
    allowed: float
    diagnosed: float  # the bias that the particles' own diagnostics estimate
    interval: int


def losses_of(case: Case) -> np.ndarray:
    """In the body's own axes: a loss on one coordinate, which may reverse a third of the way through."""
    losses = np.zeros((case.horizon, case.d))
    losses[:, 0] = 1
    if case.adversary == "reverses":
        losses[case.horizon // 3 :] *= -1
    return losses


def bodies_of(case: Case) -> tuple[Any, Any, np.ndarray]:
    """The body as the exact sampler and as the particles get it, and the map from its axes to theirs."""
    d, matrix = case.d, np.eye(case.d)
    if case.body in ("ball", "simplex"):
        body = jb.Ball(np.zeros(d)) if case.body == "ball" else jb.Simplex(d)
        return body, body, matrix
    offset = np.zeros(d)
    if case.body != "cube":
        matrix = ortho_group.rvs(d, random_state=0)
    if case.body == "stretched cube":
        matrix = matrix * np.geomspace(1, 1000, d)
    if case.body == "shifted cube":
        offset = 1000 * matrix[:, -1]  # across the losses, which keeps them in the model
    normals = np.vstack([np.linalg.inv(matrix), -np.linalg.inv(matrix)])
    exact = jb.Affine(jb.Box(-np.ones(d), np.ones(d)), matrix, offset)
    return exact, jb.Polytope(normals, 1 + normals @ offset), matrix


def compare(case: Case, **options: Any) -> Comparison:
    exact_body, body, matrix = bodies_of(case)
    losses = losses_of(case) @ np.linalg.inv(matrix)
    default = jb.ContinuousWeights().init(exact_body, case.horizon)
    eta = case.rate_scale * default.parameters["learning_rate"]
    gamma = min(0.2, eta * default.parameters["g"])
    crossing = 2 * (case.horizon // 3)

    def play(actions: Any, **more: Any) -> tuple[Any, np.ndarray]:
        policy = jb.ContinuousWeights(eta, exploration=gamma, design=jb.optimal_design(exact_body), **more)
        watched = Watched(policy, crossing)
        result = jb.simulate(watched, actions, jb.LossSequence(losses), runs=case.runs, progress=False)
        return result.data.isel(policy=0), watched.sums

    particles, particle_sums = play(body, sampler="langevin", **options)
    if case.body == "simplex":
        from ideal_simplex import one_run

        with ThreadPoolExecutor() as pool:
            played = pool.map(lambda seed: one_run(losses, eta, gamma, crossing, seed), range(case.runs))
            exact, exact_sums = map(np.array, zip(*played, strict=True))
    else:
        data, exact_sums = play(exact_body)
        exact = data.regret.values
    axis = matrix[:, 0] - (1 / case.d if case.body == "simplex" else 0)
    luck = [(sums - losses[:crossing].sum(axis=0)) @ axis for sums in (particle_sums, exact_sums)]
    bias, error = mean_without(particles.regret.values - exact, *luck)
    regret, bound = mean_without(exact, luck[1])[0], default.bound(np.array([case.horizon]))[0]
    allowed = ALLOWED_BIAS * max(abs(regret), NEAR_ZERO * bound)
    diagnosed = float(particles.lag_regret / particles.sampler_mixing)
    return Comparison(regret, bias, error, allowed, diagnosed, int(particles.refresh_interval))


def mean_without(values: np.ndarray, *controls: np.ndarray) -> tuple[float, float]:
    """A mean and its standard error, by regression on controls whose own means are known to be zero."""
    columns = np.column_stack([np.ones(len(values)), *controls])
    fit, squares = np.linalg.lstsq(columns, values)[:2]
    return fit[0], np.sqrt(squares[0] / (len(values) - len(fit)) * np.linalg.inv(columns.T @ columns)[0, 0])


CASES = [
    Case("cube", 2, 10**4, 1, "reverses", 2048),
    Case("rotated cube", 2, 10**5, 5, "reverses", 256),
    Case("shifted cube", 2, 10**4, 5, "presses", 1024),
    Case("cube", 8, 10**4, 1, "reverses", 2048),
    Case("rotated cube", 8, 10**4, 5, "reverses", 1024),
    Case("stretched cube", 8, 10**5, 1, "reverses", 512),
    Case("stretched cube", 8, 10**5, 5, "presses", 128),
    Case("shifted cube", 8, 10**4, 1, "reverses", 2048),
    Case("shifted cube", 8, 10**5, 5, "presses", 128),
    Case("rotated cube", 32, 10**4, 1, "reverses", 128),
    Case("shifted cube", 32, 10**4, 5, "presses", 32),
    Case("stretched cube", 32, 10**5, 5, "reverses", 32),
    Case("ball", 2, 10**4, 1, "reverses", 2048),
    Case("ball", 2, 10**5, 5, "reverses", 256),
    Case("ball", 8, 10**4, 5, "reverses", 1024),
    Case("ball", 8, 10**5, 1, "reverses", 512),
    Case("ball", 8, 10**5, 5, "presses", 128),
    Case("ball", 32, 10**4, 1, "reverses", 128),
    Case("ball", 32, 10**5, 5, "reverses", 32),
    Case("simplex", 2, 10**4, 5, "reverses", 1024),
    Case("simplex", 8, 10**4, 1, "reverses", 1024),
    Case("simplex", 8, 10**5, 5, "reverses", 128),
    Case("simplex", 8, 10**4, 5, "presses", 256),
    Case("simplex", 32, 10**4, 1, "reverses", 64),
]


BAD_SAMPLERS = [
    ("cube", {"refresh_interval": 32}),
    ("cube", {"refresh_interval": 64}),
    ("cube", {"refresh_interval": 128}),
    ("cube", {"refresh_interval": 256}),
    ("cube", {"particles": 4, "refresh_interval": 8}),
    ("ball", {"refresh_interval": 64}),
    ("ball", {"particles": 4, "refresh_interval": 8}),
]
COLUMNS = "refresh | exact regret | bias, % | diagnosed, % | allowed, %"


def cells(comparison: Comparison) -> str:
    exact, bias, error, allowed, diagnosed, interval = comparison
    percent = 100 / abs(exact)
    return (
        f"{interval} | {exact:,.0f} | {bias * percent:+z.2f} ± {error * percent:.2f} "
        f"| {diagnosed * percent:+z.2f} | {allowed * percent:.1f}"
    )


def report_defaults(words: list[str]) -> bool:
    print(f"| body | d | n | rate | loss | runs | {COLUMNS} |\n" + "| --- " * 11 + "|")
    passed = True
    for case in CASES:
        if all(word in str(case) for word in words):
            comparison = compare(case)
            print(f"| {case} | {cells(comparison)} |", flush=True)
            passed &= abs(comparison.bias) <= comparison.allowed
    return passed


def report_bad_samplers() -> None:
    print(f"| body | particles | {COLUMNS} |\n" + "| --- " * 7 + "|")
    for body, options in BAD_SAMPLERS:
        comparison = compare(Case(body, 3, 2000, 1, "reverses", 2048), check_sampler=False, **options)
        print(f"| {body} | {options.get('particles', 64)} | {cells(comparison)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", jb.TuningWarning)  # about the default exploration, which is not used
    if sys.argv[1:] == ["--bad"]:
        report_bad_samplers()
    elif not report_defaults(sys.argv[1:]):
        sys.exit("Some bias is more than is allowed.")
