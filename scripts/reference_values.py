"""Mean regrets computed independently in float64, which the tests and the GPU benchmark both check."""

import itertools
from typing import Any, NamedTuple

import numpy as np

import jaxbandit as jb


class Reference(NamedTuple):
    name: str
    policy: Any
    actions: Any
    adversary: Any
    horizon: int
    mean: float
    error: float  # the reference's own standard error
    runs: int  # enough to tell a mistake from noise, and still quick on a CPU

    def simulate(self, runs: int, **options: Any) -> jb.Result:
        problem = self.policy, self.actions, self.adversary, self.horizon
        return jb.simulate(*problem, runs, progress=False, **options)

    def errors_away(self, result: jb.Result) -> float:
        """How many combined standard errors lie between a result and the reference."""
        row = result.summary().iloc[0]
        return float((row["mean"] - self.mean) / np.hypot(row["se"], self.error))


def wave(horizon: int, dimension: int) -> np.ndarray:
    rounds, index = np.arange(1, horizon + 1)[:, None], np.arange(1, dimension + 1)
    return (-1.0) ** index * index * (1 + 2 * np.sin(rounds * index / 100))


def steady(*loss: float) -> jb.LossSequence:
    return jb.LossSequence([loss], repeat=True)


_CLOSE_ARMS = jb.Arms(2), jb.Bernoulli(losses=[0.45, 0.5]), 10_000
_SWITCH = jb.Arms(2), jb.LossSequence(np.repeat([[0, 0.3], [1, 0]], 5000, axis=0)), 10_000
_QUADRATIC = jb.FiniteSet(
    [(1, x, y, x * x, y * y, x * y) for x, y in itertools.product((-1, 0, 1), repeat=2)]
)
_CUBE = jb.Box(-np.ones(4), np.ones(4))
_WAVE = _CUBE, jb.LossSequence(wave(4000, 4) / 30), 4000
_QUICKSTART = _CUBE, jb.LossSequence([[0.25] * 4], repeat=True), 10_000
_LANGEVIN = jb.ContinuousWeights(sampler="langevin")
_TEN_ARMS = jb.Arms(10), jb.Bernoulli(rewards=np.linspace(0.05, 0.95, 10)), 10_000
_FIVE_ARMS = jb.Arms(5), jb.Bernoulli(rewards=np.linspace(0.1, 0.9, 5)), 1000
_SPACED_ARMS = jb.Arms(5), jb.Bernoulli(losses=[0.3, 0.4, 0.5, 0.6, 0.7]), 10_000
_CONGESTION = jb.Adaptive([0.1, 0.3, 0.5], memory=50, strength=0.3, bernoulli=True)
_ELLIPSOID, _TRIANGLE = jb.Ellipsoid([1, 0.5], [[1, 0.3], [0, 0.5]]), jb.Hull([[0, 0], [2, 0], [0.5, 1]])
_REVERSED = jb.Switching([[0.4, -0.3], [-0.4, 0.3]], lengths=[333, 667]), 1000
_DIAGONAL = steady(0.3, -0.3), 1000
_HALVES = jb.Switching([[1, 2, 3, 4, 5], [6, 2, 4, 1, 3]], rescale=True)

REFERENCES = [
    *(
        Reference(f"Exp3, two arms, eta = {eta}", jb.Exp3(eta), *_CLOSE_ARMS, mean, 0.3, 8192)
        for eta, mean in [(0.001, 219.1), (0.005, 128.8), (0.02, 69.9), (0.1, 132.0)]
    ),
    Reference("Exp3, switching sequence", jb.Exp3(), *_SWITCH, 47.067, 0, 32768),
    Reference(
        "linear Exp3, quadratic model",
        *(jb.LinearExp3(), _QUADRATIC, jb.LossSequence(wave(2000, 6) / 63), 2000, 226.9, 0.12, 8192),
    ),
    Reference("cube, wave, closed form", jb.ContinuousWeights(), *_WAVE, 523.2, 0.13, 8192),
    Reference("cube, wave, Langevin", _LANGEVIN, *_WAVE, 523.2, 0.13, 256),
    Reference("quickstart, linear Exp3", jb.LinearExp3(), *_QUICKSTART, 761, 2, 1024),
    Reference("quickstart, closed form", jb.ContinuousWeights(), *_QUICKSTART, 1654.47, 0.23, 1024),
    Reference("quickstart, Langevin", _LANGEVIN, *_QUICKSTART, 1654.47, 0.23, 256),
    Reference("Auer's Exp3, ten arms", jb.AuerExp3(0.036607), *_TEN_ARMS, 800.3, 2.2, 1024),
    Reference("Auer's Exp3, five arms", jb.AuerExp3(0.1), *_FIVE_ARMS, 119.7, 0.3, 8192),
    Reference("Exp3.S, five arms", jb.Exp3S(0.1, 0.001), *_FIVE_ARMS, 184.7, 0.3, 8192),
    Reference("Tsallis-INF, five arms", jb.TsallisINF(), *_FIVE_ARMS, 46.6, 0.12, 8192),
    Reference("UCB, five arms", jb.UCB(), *_FIVE_ARMS, 73.5, 0.13, 8192),
    Reference("Thompson sampling, five arms", jb.ThompsonSampling(), *_FIVE_ARMS, 13.61, 0.03, 8192),
    Reference("Exp3-IX, five arms", jb.Exp3IX(), *_SPACED_ARMS, 282.0, 0.41, 1024),
    Reference("anytime Exp3, five arms", jb.AnytimeExp3(), *_SPACED_ARMS, 164.05, 0.48, 1024),
    Reference("Exp3, adaptive adversary", jb.Exp3(), jb.Arms(3), _CONGESTION, 1000, 41.70, 0.04, 4096),
    Reference(
        "ball FTRL, ball", jb.BallFTRL(), jb.Ball([0] * 3), steady(0.5, -0.4, 0.3), 2000, 241.28, 0.04, 4096
    ),
    Reference("ball FTRL, ellipsoid", jb.BallFTRL(), _ELLIPSOID, *_REVERSED, 57.13, 0.17, 4096),
    Reference("SCRiBLe, disc", jb.SCRiBLe(), jb.Ball([0, 0]), *_DIAGONAL, 68.60, 0.08, 4096),
    Reference("SCRiBLe, triangle", jb.SCRiBLe(), _TRIANGLE, *_DIAGONAL, 58.89, 0.03, 4096),
    Reference("SCRiBLe, box", jb.SCRiBLe(), jb.Box([0, -1], [2, 1]), *_DIAGONAL, 91.03, 0.07, 4096),
    Reference("linear Exp3, subsets", jb.LinearExp3(), jb.Subsets(2, 5), _HALVES, 1000, 710.4, 1.7, 2048),
    Reference("ellipsoid, closed form", jb.ContinuousWeights(), _ELLIPSOID, *_REVERSED, 67.74, 0.11, 4096),
    Reference("triangle, Langevin", jb.ContinuousWeights(), _TRIANGLE, *_REVERSED, 97.80, 0.16, 2048),
    Reference("l3 ball, Langevin", jb.ContinuousWeights(), jb.LpBall(2, 3), *_REVERSED, 87.54, 0.04, 256),
]


if __name__ == "__main__":
    print(
        "| experiment | reference | native | runs | vmap, with a quarter of the runs |\n" + "| --- " * 5 + "|"
    )
    for reference in REFERENCES:
        native, mapped = (
            "{mean:.2f} ± {se:.2f}".format(**reference.simulate(runs, backend=backend).summary().iloc[0])
            for runs, backend in ((4 * reference.runs, "auto"), (reference.runs, "vmap"))
        )
        known = f"{reference.mean} ± {reference.error}" if reference.error else f"{reference.mean}, exact"
        print(f"| {reference.name} | {known} | {native} | {4 * reference.runs:,} | {mapped} |", flush=True)
