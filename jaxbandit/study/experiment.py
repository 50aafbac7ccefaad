"""An experiment: policies, an action set and an adversary, played many times over."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pydantic

from jaxbandit.actions import ActionSet
from jaxbandit.backends.batches import Backend
from jaxbandit.backends.devices import refuse_fork
from jaxbandit.engine.records import MAX_PATHS
from jaxbandit.errors import InputError
from jaxbandit.inputs.code import Function
from jaxbandit.inputs.fields import Count, Natural, Seed, component
from jaxbandit.jobs import provenance
from jaxbandit.jobs.cells import Cell, Problem
from jaxbandit.jobs.cluster import workers_for
from jaxbandit.jobs.options import Extra, Extras, Precision, Recording
from jaxbandit.jobs.stages import run_job
from jaxbandit.jobs.tasks import Group, footprint_of
from jaxbandit.jobs.tiling import Tiling, accelerator_tiling, choose_tiling
from jaxbandit.protocols import SingleRunAdversary, SingleRunPolicy
from jaxbandit.results.result import Result
from jaxbandit.store.manifest import fingerprint
from jaxbandit.study.grid import Grid
from jaxbandit.study.problems import problem_maker
from jaxbandit.study.sweep import Axis, resolve

# A result holds the final regret of every run.
MAX_RUNS = 10**8
MAX_RESULT_RUNS = 5 * 10**8
# Where uniform play's regret is not known exactly, it is estimated from this many runs at most.
UNIFORM_RUNS = 64
# A sweep keeps fewer whole paths at each point, and about this many in all for each policy.
PATHS_IN_ALL = 1024
TYPICAL_MEMORY = 16 * 2**30  # of an accelerator

Policies = SingleRunPolicy | Sequence[SingleRunPolicy] | Mapping[str, SingleRunPolicy]


def _by_name(policies: Any) -> dict[str, SingleRunPolicy]:
    """Name unnamed policies after their kinds, numbered where a kind comes more than once."""
    if not isinstance(policies, Mapping):
        listed = list(policies) if isinstance(policies, list | tuple) else [policies]
        kinds = [type(policy).__name__ for policy in listed]
        totals, numbers = Counter(kinds), {kind: itertools.count(1) for kind in kinds}
        names = [kind if totals[kind] == 1 else f"{kind} {next(numbers[kind])}" for kind in kinds]
        policies = dict(zip(names, listed, strict=True))
    if not policies:
        raise InputError("give at least one policy")
    for name, policy in policies.items():
        if not isinstance(policy, SingleRunPolicy):
            raise InputError(f"{policy!r} is not a policy, such as Exp3() or LinearExp3()")
        if not isinstance(name, str) or not name or "\0" in name:
            raise InputError(f"a policy's name must be text, not empty and free of NULs, but one is {name!r}")
    return dict(policies)


def _named(name: str, table: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, **{"own_name" if key == "name" else key: item for key, item in table.items()}}


@component
class Experiment:
    """Everything that decides a result. Making one checks it and tunes its policies; `run` does the work."""

    policies: Annotated[dict[str, SingleRunPolicy], pydantic.PlainValidator(_by_name)]
    actions: ActionSet | None = None
    adversary: SingleRunAdversary | None = None
    horizon: Count | None = None
    runs: Count | Precision = 1024
    seed: Seed = 0
    _: KW_ONLY
    sweep: Mapping[str, Any] | None = None
    problem: Function | None = None
    instances: Count | None = None
    record: Extras = ()
    switches: Natural | None = None
    control_variates: bool = False
    backend: Backend = "auto"

    def __post_init__(self) -> None:
        if (runs := self.most_runs) > MAX_RUNS:
            raise InputError(
                f"{runs:,} runs need {8 * runs / 1e9:,.1f} GB for each policy's final regrets; "
                f"the limit is {MAX_RUNS:,} runs"
            )
        cells = len(self.policies) * math.prod(len(axis.values) for axis in self.axes)
        if (total := runs * cells) > MAX_RESULT_RUNS:
            raise InputError(
                f"{total:,} runs in all need {8 * total / 1e9:,.1f} GB for their final regrets; "
                f"the limit is {MAX_RESULT_RUNS:,}"
            )
        for problem in self.grid.problems.values():
            self.recording.check(problem, cells)
        self.switching_advantages, self.description  # noqa: B018

    @property
    def most_runs(self) -> int:
        return self.runs.max_runs if isinstance(self.runs, Precision) else self.runs

    @property
    def target_se(self) -> float | None:
        return self.runs.se if isinstance(self.runs, Precision) else None

    @property
    def recording(self) -> Recording:
        return Recording(self.record, self.control_variates)

    @cached_property
    def axes(self) -> list[Axis]:
        given = {"problem": self.problem, "actions": self.actions, "adversary": self.adversary}
        owners = {name: [owner] for name, owner in given.items() if owner is not None}
        axes = resolve(self.sweep or {}, {**owners, "policies": self.policies.values()})
        numbers: Any = range(self.instances or 0)
        return [*axes, Axis("instance", "instance", numbers, numbers)] if numbers else axes

    @cached_property
    def grid(self) -> Grid:
        make = problem_maker(self.actions, self.adversary, self.problem, self.seed, self.instances)
        return Grid(self.policies, make, self.horizon, self.axes)

    @cached_property
    def switching_advantages(self) -> dict[Problem, float]:
        problems = dict.fromkeys(self.grid.problems.values())
        return (
            {}
            if self.switches is None
            else {p: p.comparator.switching_advantage(self.switches) for p in problems}
        )

    @cached_property
    def description(self) -> dict[str, Any]:
        """The experiment apart from its number of runs, as JSON data in the form of a spec."""
        horizons = {problem.rounds for problem in self.grid.problems.values()}
        given = {
            "horizon": horizons.pop() if len(horizons) == 1 else None,
            "seed": self.seed,
            "instances": self.instances,
            "record": sorted(set(self.record)) or None,
            "switches": self.switches,
            "control_variates": self.control_variates or None,
            "problem": self.problem,
            "actions": self.actions,
            "adversary": self.adversary,
            "sweep": {axis.name: axis.values for axis in self.axes if axis.owner != "instance"} or None,
        }
        described = provenance.describe({key: value for key, value in given.items() if value is not None})
        if self.problem:
            made = [
                (problem.actions, problem.adversary) for problem in dict.fromkeys(self.grid.problems.values())
            ]
            described["problems_sha256"] = fingerprint(provenance.describe(made))
        policies = [_named(name, provenance.describe(policy)) for name, policy in self.policies.items()]
        return {**described, "policies": policies}

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.description)

    @property
    def paths(self) -> int:
        return int(np.clip(PATHS_IN_ALL // len(self.grid.points), 1, MAX_PATHS))

    def runs_of(self, cell: Cell) -> int:
        return self.most_runs if cell.name else min(self.most_runs, UNIFORM_RUNS)

    def group(self, cells: Sequence[Cell], platform: str, tiling: Tiling | None = None) -> Group:
        """Cells of one shape, ready for a device of this kind."""
        first, runs = cells[0], self.runs_of(cells[0])
        if tiling is None:
            tiling = choose_tiling(
                len(cells), runs, first.problem.rounds, footprint := footprint_of(first, self.recording)
            )
            if platform != "cpu":
                tiling = accelerator_tiling(
                    tiling.block, len(cells), runs, footprint, platform, TYPICAL_MEMORY, 1
                )
        rounds = self.grid.rounds_of(first.problem)
        return Group(cells, runs, tiling, rounds, self.seed, self.recording, self.paths, self.backend)

    def run(
        self,
        progress: bool = True,
        *,
        out: Any = None,
        shard: Any = None,
        client: Any = None,
        device: Any = None,
    ) -> Result:
        return run_job(self, workers_for(device, client), out, shard, progress)


def simulate(
    policies: Policies,
    actions: ActionSet | None = None,
    adversary: SingleRunAdversary | None = None,
    horizon: int | None = None,
    runs: int | Precision = 1024,
    seed: int = 0,
    *,
    sweep: Mapping[str, Any] | None = None,
    problem: Callable[..., tuple[ActionSet, SingleRunAdversary]] | None = None,
    instances: int | None = None,
    record: Extra | Sequence[Extra] = (),
    switches: int | None = None,
    control_variates: bool = False,
    out: str | os.PathLike[str] | None = None,
    shard: tuple[int, int] | str | None = None,
    client: Any = None,
    device: str | None = None,
    backend: Backend = "auto",
    progress: bool = True,
) -> Result:
    """Play each policy against the adversary `runs` times over, and measure its regret.

    Args:
        policies: one policy, a list of them, or a dictionary from names to policies.
        actions: the action set. Regret is measured against its best fixed action.
        adversary: the source of losses. All policies face the same random losses.
        horizon: the number of rounds. It defaults to the length of a `LossSequence`.
        runs: the number of independent runs of each policy, or a `Precision` to run to.
        seed: a run's random numbers depend on the seed, the run's number and the round alone.
        sweep: lists of values for "horizon", or for parameters of the policies, the adversary, the action
            set or `problem`. Every combination is played, and each name becomes a dimension of the result.
        problem: instead of `actions` and `adversary`, a function that returns the two. It is given those
            of the swept values, `horizon` and a NumPy generator `random` that its signature names.
        instances: how many random problems `problem` makes at each point. Errors are clustered by them.
        record: "realised_regret", "action_shares" or both.
        switches: also measure regret against the best sequence of actions that switches so many times.
        control_variates: estimate the mean regret of exponential-weights policies with less noise.
        out: a folder, as a path or an fsspec URL, in which the work is stored as it is done. A second call
            plays only what is missing, also with more runs or more policies.
        shard: (i, n) or "i/n", with i from 0, to play one of n shares into `out`. The result holds what
            all the shares have stored so far, and is marked as partial until that is everything.
        client: a `dask.distributed.Client`, whose workers play the tiles.
        device: "cpu", "gpu" or "tpu", to insist on that kind. All its local devices are used.
        backend: "vmap" plays the same code under plain `jit(vmap(...))`, and not on the fastest back end.
        progress: whether work that takes more than a moment reports on standard error.

    Raises:
        InputError: before any work starts, if the experiment cannot be run as given.
        SimulationError: if the numbers could not be trusted.

    Example:
        >>> import jaxbandit as jb
        >>> result = jb.simulate(jb.Exp3(), jb.Arms(2), jb.Bernoulli(losses=[0.2, 0.8]), horizon=1000)
        >>> bool(result.summary().loc["Exp3", "mean"] < result.summary().loc["Exp3", "bound"])
        True
    """
    refuse_fork()
    study: dict[str, Any] = {"sweep": sweep, "problem": problem, "instances": instances}
    study |= {
        "record": record,
        "switches": switches,
        "control_variates": control_variates,
        "backend": backend,
    }
    experiment = Experiment(policies, actions, adversary, horizon, runs, seed, **study)  # type: ignore[arg-type]
    return experiment.run(progress, out=out, shard=shard, client=client, device=device)
