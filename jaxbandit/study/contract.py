"""The checks that every policy and adversary must pass: the package's own, and yours."""

import re
import warnings
from typing import Any

import jax
import numpy as np
import xarray as xr

from jaxbandit.actions import ActionSet, Arms, Body
from jaxbandit.adversaries.sequence import LossSequence
from jaxbandit.backends.batches import FlatStages, Fused
from jaxbandit.backends.stack import Stack
from jaxbandit.engine.learner import check_arguments
from jaxbandit.engine.tiles import compiled, stages_for
from jaxbandit.errors import SimulationError, TuningWarning
from jaxbandit.inputs.limits import check_numbers
from jaxbandit.policies.uniform import Uniform
from jaxbandit.protocols import SingleRunAdversary, SingleRunPolicy
from jaxbandit.study.experiment import Experiment
from jaxbandit.study.traces import trace_runs

RUNS = 16
ROUNDING = 1e-3
STANDARD_ERRORS = 5


class ContractError(AssertionError):
    """A policy or an adversary broke one of the rules that results rest on."""


def check_policy(
    policy: SingleRunPolicy, actions: ActionSet, horizon: int = 256, *, accelerators: bool = True
) -> None:
    """Play a few runs against a fixed sequence, and raise `ContractError` at the first rule that is broken.

    Every action must lie in the set, and no NaN may appear. A run must depend on its own number alone.
    Probabilities must sum to one, and a bound must hold. With `accelerators`, the rounds must be free of
    what makes a GPU wait: loops and branches that depend on data, and calls of a solver library.
    A warning says what, if anything, keeps the policy off the native back end.
    """
    _check_arguments(policy, SingleRunPolicy, actions, horizon)
    random = np.random.default_rng(0)
    losses = random.normal(size=actions.dimension) + random.normal(size=(horizon, actions.dimension))
    experiment, runs = _traced(policy, actions, LossSequence(losses, rescale=True), horizon, accelerators)
    played = _played(runs, actions)
    _require(actions.contains(_pulled_in(played, actions)).all(), "an action lay outside the set")
    if "probabilities" in runs:
        chances = runs["probabilities"].to_numpy()
        valid = chances.min() >= 0 and np.allclose(chances.sum(axis=-1), 1, atol=ROUNDING)
        _require(valid, "the probabilities were negative, or did not sum to one")
    cell = experiment.grid.distinct_cells[0]
    if cell.tuned.bound and not cell.tuned.bound_needs_iid:
        regret = runs["regret"].to_numpy() / cell.problem.game.scale
        least = regret.mean(axis=0) - STANDARD_ERRORS * regret.std(axis=0, ddof=1) / np.sqrt(RUNS)
        broken = least > cell.tuned.bound(runs["round"].to_numpy()) + ROUNDING
        _require(not broken.any(), f"mean regret was above the bound in round {broken.argmax() + 1}")


def check_adversary(
    adversary: SingleRunAdversary, actions: ActionSet, horizon: int = 256, *, accelerators: bool = True
) -> None:
    """Let uniform play face it for a few runs, and raise `ContractError` at the first rule that is broken.

    Losses and their means must lie in the model, and the noise must have mean zero. Regret must be what
    the mean losses say. A run must depend on its own number alone. `accelerators` is as in `check_policy`.
    """
    _check_arguments(adversary, SingleRunAdversary, actions, horizon)
    experiment, runs = _traced(Uniform(), actions, adversary, horizon, accelerators)
    problem = experiment.grid.distinct_cells[0].problem
    means, seen = runs["mean_losses"].to_numpy(), runs["loss"].to_numpy()
    low, high = actions.loss_range(means.reshape(-1, actions.dimension))
    floor = 0 if isinstance(actions, Arms) else -1
    inside = min(low, seen.min()) >= floor - ROUNDING and max(high, seen.max()) <= 1 + ROUNDING
    _require(inside, f"a loss lay outside [{floor}, 1]")
    played = _played(runs, actions)
    expected = (played.reshape(means.shape) * means).sum(axis=-1)
    noise = (seen - expected).ravel()
    # Along each coordinate too, since errors on different actions may cancel.
    coordinates = played if isinstance(actions, Arms) else played @ actions.span.dual.T
    weights = np.column_stack([np.ones(len(noise)), coordinates])
    # Few rounds cannot show a rare loss, so the spread is taken over all of them, with room for one more.
    errors = np.maximum(np.sqrt(noise**2 @ weights**2), noise.std() * np.linalg.norm(weights, axis=0)) + 1
    allowed = STANDARD_ERRORS * errors * problem.opponent.is_noisy + ROUNDING * np.abs(weights).sum(axis=0)
    _require((np.abs(noise @ weights) <= allowed).all(), "the losses seen were not centred on their means")
    regret = expected.sum(axis=1) - actions.lowest(means.sum(axis=1))
    reported = runs["regret"].to_numpy()[:, -1] / problem.game.scale
    _require(
        not (abs(regret - reported) > ROUNDING * horizon / 16).any(), "regret did not match the mean losses"
    )


def _check_arguments(checked: Any, kind: type, actions: ActionSet, horizon: int) -> None:
    check_arguments(checked, kind, actions, horizon)
    check_numbers(8 * RUNS * int(horizon) * actions.dimension, "the check", "use a shorter horizon")


def _traced(
    policy: SingleRunPolicy,
    actions: ActionSet,
    adversary: SingleRunAdversary,
    horizon: int,
    accelerators: bool,
) -> tuple[Experiment, xr.Dataset]:
    with warnings.catch_warnings(action="ignore", category=TuningWarning):
        experiment = Experiment(policy, actions, adversary, horizon, RUNS)  # type: ignore[arg-type]
    try:
        runs, shifted = (trace_runs(experiment, range(first, first + RUNS)) for first in (0, 1))
    except SimulationError as error:
        raise ContractError(str(error)) from None
    same = all(run["action"].equals(twin["action"]) for run, twin in zip(runs[1:], shifted, strict=False))
    _require(same, "a run changed when the runs beside it did")
    cell = experiment.grid.distinct_cells[0]
    if reason := compiled(Stack.of(experiment.group([cell], "cpu").matches[cell]), RUNS, "cpu").reason:
        warnings.warn(
            f"on a CPU this will run under plain vmap, several times slower: {reason}",
            TuningWarning,
            stacklevel=3,
        )
    if accelerators:
        check_accelerator_program(experiment)
    return experiment, xr.concat(runs, "run")


def check_accelerator_program(experiment: Experiment) -> None:
    """Lower the experiment's first policy for CUDA and TPU, and read the program."""
    cell = experiment.grid.distinct_cells[0]
    match = experiment.group([cell], "gpu").matches[cell]
    flat, shared = FlatStages(stages_for(match, "gpu"), Stack.of(match).shape), Stack.of(match).leaves[0]

    def first_rounds(shared: list[Any], runs: Any, first: Any) -> list[Any]:
        start, step = map(Fused.over_runs, (flat.start, flat.step))
        return step([*shared, first, first], start(shared, [runs]))

    stretch = jax.jit(first_rounds)
    arguments = shared, np.arange(RUNS, dtype=np.uint32), np.int32(0)
    text = jax.export.export(stretch, platforms=["cuda", "tpu"])(*arguments).mlir_module()
    advice = "; pass accelerators=False if that does not matter"
    # Some primitives, such as the gamma sampler, show their loops only once they are lowered.
    conditions = [
        re.findall(r"stablehlo\.(\w+)", body) for body in re.findall(r"cond \{(.*?)\} do", text, re.S)
    ]
    counted = all(
        [step for step in steps if step != "constant"] == ["compare", "return"] for steps in conditions
    )
    found = re.search(r"\b(while|cond)\[", str(stretch.trace(*arguments).jaxpr))
    _require(counted and not found, f"a round has a loop or a branch that depends on data{advice}")
    _require("custom_call" not in text, f"a round calls a solver library, as jnp.linalg does{advice}")
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    precise = all("precision = [HIGHEST, HIGHEST]" in product for product in products)
    _require(precise, f"a matrix product asks for less than full precision{advice}")
    _require("f64>" not in text, f"a round uses float64, which a TPU lacks{advice}")


def _played(runs: xr.Dataset, actions: ActionSet) -> np.ndarray:
    """The actions as rows of a matrix."""
    chosen = runs["action"].to_numpy()
    if chosen.ndim == 2:
        return (chosen.reshape(-1, 1) == np.arange(actions.dimension)).astype(np.float64)
    return chosen.reshape(-1, chosen.shape[2])


def _pulled_in(points: np.ndarray, actions: ActionSet) -> np.ndarray:
    """Float32 may leave a point just past a body's boundary."""
    return points + ROUNDING * (actions.chart.offset - points) if isinstance(actions, Body) else points


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ContractError(otherwise)
