"""The grid of an experiment: every problem of its sweep, with every policy tuned to it."""

import contextlib
import functools
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from jaxbandit.actions import ActionSet
from jaxbandit.actions.centroid import centroid
from jaxbandit.engine.learner import tune, tuning
from jaxbandit.engine.records import MAX_HORIZONS, recorded_rounds
from jaxbandit.errors import InputError, TuningWarning
from jaxbandit.inputs.fields import Floats
from jaxbandit.jobs.cells import Cell, Point, Problem
from jaxbandit.policies.uniform import UniformOnAverage
from jaxbandit.protocols import SingleRunAdversary, SingleRunPolicy
from jaxbandit.study.rebuilding import changed
from jaxbandit.study.sweep import MAX_CELLS, Axis, parameters_of


class Grid:
    """Makes and checks every problem, and tunes every policy to it. Points share whatever they can."""

    def __init__(
        self,
        policies: Mapping[str, SingleRunPolicy],
        make: Callable[..., tuple[ActionSet, SingleRunAdversary]],
        horizon: int | None,
        axes: list[Axis],
    ) -> None:
        """`make` comes from `problem_maker`."""
        self.policies, self.axes, self.shape = policies, axes, tuple(len(axis.values) for axis in axes)
        if (count := len(policies) * math.prod(self.shape)) > MAX_CELLS:
            raise InputError(
                f"the sweep has {count:,} combinations of policy, values and instance; "
                f"the limit is {MAX_CELLS:,}"
            )
        self.points: list[Point] = list(itertools.product(*map(range, self.shape)))
        self.problems = self._at_each_point(None, lambda point: self._problem(make, horizon, point))
        if len(horizons := {problem.rounds for problem in self.problems.values()}) > MAX_HORIZONS:
            raise InputError(f"the sweep has {len(horizons):,} horizons, and the limit is {MAX_HORIZONS}")
        self.rounds = recorded_rounds(*horizons)
        self.cells = {name: self._tuned(name, policy) for name, policy in policies.items()}
        self.uniform: dict[Point, Floats | Cell] = self._at_each_point(None, self._uniform_play)

    @property
    def distinct_cells(self) -> list[Cell]:
        rows: tuple[Mapping[Point, Any], ...] = (*self.cells.values(), self.uniform)
        return list(dict.fromkeys(cell for row in rows for cell in row.values() if isinstance(cell, Cell)))

    def rounds_of(self, problem: Problem) -> np.ndarray:
        return self.rounds[self.rounds <= problem.rounds]

    def defaults(self, name: str) -> dict[Point, Mapping[str, float]]:
        """What the policy would have chosen for the parameters that are swept."""
        policy = self.policies[name]
        swept = self._settings(self.points[0], "policies", policy)
        swept = {key: value for key, value in swept.items() if getattr(policy, key, None) is None}

        def chosen(point: Point) -> Mapping[str, float]:
            problem = self.problems[point]
            with warnings.catch_warnings(action="ignore", category=TuningWarning):
                tuned = tuning(policy, problem.actions, problem.rounds).parameters if swept else {}
            return {key: tuned[key] for key in swept if key in tuned}

        return self._at_each_point(None, chosen)

    def _at_each_point(
        self, policy: SingleRunPolicy | None, make: Callable[[Point], Any]
    ) -> dict[Point, Any]:
        """Call `make` once for each setting of the axes that bear on the problem, or on this policy."""
        own, make = parameters_of(policy) if policy else [], functools.cache(make)
        bears = [axis.owner != "policies" or axis.name in own for axis in self.axes]
        return {point: make(tuple(np.multiply(point, bears).tolist())) for point in self.points}

    def _settings(self, point: Point, owner: str, member: Any = None) -> dict[str, Any]:
        return {
            axis.name: axis.values[at]
            for axis, at in zip(self.axes, point, strict=True)
            if axis.owner == owner and (member is None or axis.name in parameters_of(member))
        }

    def _place(self, point: Point, policy: SingleRunPolicy | None) -> str:
        own = self._settings(point, "policies", policy) if policy else {}
        pairs = zip(self.axes, point, strict=True)
        shown = [f"{a.name} = {a.labels[at]}" for a, at in pairs if a.owner != "policies" or a.name in own]
        return f" at {', '.join(shown)}" if shown else ""

    def _problem(self, make: Callable[..., Any], horizon: int | None, point: Point) -> Problem:
        settings = {owner: self._settings(point, owner) for owner in ("problem", "actions", "adversary")}
        horizon = self._settings(point, "horizon").get("horizon", horizon)
        instance = self._settings(point, "instance").get("instance", 0)
        with _prefixed(self._place(point, None).strip()):
            actions, adversary = make(horizon, instance, settings)
            problem = Problem(actions, adversary, horizon, instance)
            problem.game  # noqa: B018
        return problem

    def _tuned(self, name: str, policy: SingleRunPolicy) -> dict[Point, Cell]:
        """A policy's cells. However many of them warn of their tuning, the user hears of it once."""
        doubts: list[str] = []

        def cell_at(point: Point) -> Cell:
            with warnings.catch_warnings(record=True, action="always", category=TuningWarning) as caught:
                cell = self._cell(name, policy, point)
            for warning in caught or ():
                if warning.category is TuningWarning:
                    doubts.append(f"{cell.label}: {warning.message}")
                else:
                    warnings.warn(warning.message, stacklevel=2)
            return cell

        cells = self._at_each_point(policy, cell_at)
        if doubts:
            others = f" The like holds at {len(doubts) - 1:,} more points." if doubts[1:] else ""
            warnings.warn(doubts[0] + others, TuningWarning, stacklevel=2)
        return cells

    def _cell(self, name: str | None, policy: SingleRunPolicy, point: Point) -> Cell:
        problem = self.problems[point]
        label = (f"policy {name!r}" if name else "uniform play") + self._place(point, policy)
        with _prefixed(label):
            swept = changed(policy, self._settings(point, "policies", policy) if name else {})
            return Cell(name, point, label, problem, *tune(swept, problem.actions, problem.rounds), swept)

    def _uniform_play(self, point: Point) -> Floats | Cell:
        problem = self.problems[point]
        centre = centroid(problem.actions)
        exact = None if centre is None else problem.comparator.fixed_regret(centre, self.rounds_of(problem))
        try:
            return self._cell(None, UniformOnAverage(), point) if exact is None else exact
        except InputError:  # a body with too many facets to sample, whose vertices can still be played
            return np.full(len(self.rounds_of(problem)), np.nan)


@contextlib.contextmanager
def _prefixed(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None
