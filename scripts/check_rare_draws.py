"""Exp3 beside its exact law where an arm's chance falls to about 2^-24: python scripts/check_rare_draws.py

The losses are (0, a) for half of the horizon and (1, 0) for the rest. Only one arm loses in each half, so a
run is described by how often that arm was drawn, and the law of regret needs no Monte Carlo. It needs the
`benchmark` extra, and takes a few minutes.
"""

import math
import sys

import numba
import numpy as np
from scipy.optimize import brentq
from scipy.stats import binomtest

import jaxbandit as jb

RUNS = 4096
NEGLIGIBLE = 1e-25


@numba.njit
def chain(theta: float, step: float, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The losing arm's lag in eta L, and its chance, after 0, 1, 2... draws of it."""
    lags, chances = np.zeros(most + 1), np.zeros(most + 1)
    for draws in range(most + 1):
        lags[draws], chance = theta, 1 / (1 + math.exp(min(theta, 700)))
        if chance < NEGLIGIBLE or draws == most:
            break
        chances[draws] = chance
        theta += step / chance
    return lags[: draws + 1], chances[: draws + 1]


@numba.njit
def law_of_draws(chances: np.ndarray, rounds: int) -> np.ndarray:
    """The law of a count that, in each round, rises from j with probability `chances[j]`."""
    law, low, high = np.zeros(len(chances) + 1), 0, 0
    law[0] = 1
    for _ in range(rounds):
        high += high < len(chances) - 1 and law[high] > NEGLIGIBLE
        for count in range(high, low - 1, -1):
            moved = law[count] * chances[count]
            law[count], law[count + 1] = law[count] - moved, law[count + 1] + moved
        while law[low] < NEGLIGIBLE:
            law[low], low = 0, low + 1
    return law[:-1]


def exact_law(horizon: int, loss: float) -> tuple[np.ndarray, np.ndarray]:
    """Each outcome of the first half: its probability, and the expected regret at the horizon given it."""
    rate, half = math.sqrt(math.log(2) / horizon), horizon // 2
    lags, chances = chain(0.0, loss * rate, half)
    law, regrets = law_of_draws(chances, half), []
    for draws in (likely := np.flatnonzero(law > 1e-9)):
        # While the other arm's chance is below e^-25, the first is drawn in every round.
        sure = int(np.clip((lags[draws] - 25) / rate, 0, half))
        later = law_of_draws(chain(sure * rate - lags[draws], rate, half - sure)[1], half - sure)
        regrets.append(loss * (draws - half) + sure + later @ np.arange(len(later)))
    return law[likely], np.array(regrets)


def loss_with_chance(horizon: int, chance: float, near: float) -> float:
    """A loss just above `near`, under which the arm has this chance after some number of draws."""
    rate = math.sqrt(math.log(2) / horizon)
    lag, (lags, _) = math.log(1 / chance - 1), chain(0.0, near * rate, horizon)
    draws = np.flatnonzero(lags < lag)[-1]
    return brentq(lambda loss: chain(0.0, loss * rate, draws)[0][-1] - lag, near, near * 1.001, xtol=1e-15)


def main() -> None:
    print("| n | chance x 2^24 | arms | exact mean | jaxbandit | exact P(regret > n / 8) | jaxbandit |")
    print("| --- " * 7 + "|")
    misses = 0
    for horizon in 10**6, 2 * 10**6:
        for multiple in 1.02, 0.98:
            loss = loss_with_chance(horizon, multiple * 2**-24, 0.045)
            law, regrets = exact_law(horizon, loss)
            mean, tail = law @ regrets, law[regrets > horizon / 8].sum()
            error = math.sqrt((law @ regrets**2 - mean**2) / RUNS)
            for order, step in ("in order", 1), ("reversed", -1):
                adversary = jb.Switching(np.array([[0, loss], [1, 0]])[:, ::step])
                played = jb.simulate(jb.Exp3(), jb.Arms(2), adversary, horizon, RUNS, progress=False)
                regret = played.data.regret.to_numpy()
                count = int((regret > horizon / 8).sum())
                misses += abs(regret.mean() - mean) > 4 * error or binomtest(count, RUNS, tail).pvalue < 1e-4
                cells = f"{mean:,.0f} | {regret.mean():,.0f} ± {error:,.0f} | {tail:.4f} | {count / RUNS:.4f}"
                print(f"| {horizon:,} | {multiple} | {order} | {cells} |", flush=True)
    sys.exit(int(misses))


if __name__ == "__main__":
    main()
