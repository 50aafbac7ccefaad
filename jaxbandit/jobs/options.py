"""How many runs to play, and what to record of them besides regret."""

from typing import Annotated, Literal, NamedTuple

import pydantic

from jaxbandit.actions import Arms, Body
from jaxbandit.actions.frame import loss_frame
from jaxbandit.engine.match import Recorder
from jaxbandit.engine.recorders import CONTROLS, ActionCounts, ControlVariates, RealisedLosses
from jaxbandit.engine.records import MARKS
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Count, Positive, component
from jaxbandit.inputs.limits import check_numbers
from jaxbandit.jobs.cells import Cell, Problem
from jaxbandit.pytrees import single

MAX_COUNTED_ACTIONS = 1024
# A block's counts between two marks are stored in 32 bits.
MAX_COUNTED_HORIZON = 2 * 10**8

Extra = Literal["realised_regret", "action_shares"]
Extras = Annotated[
    tuple[Extra, ...], pydantic.BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


@component
class Precision:
    """Play until the standard error of mean regret is at most `se`, but no more than `max_runs` runs.

    Each policy, at each point of a sweep and on each instance, stops on its own.
    """

    se: Positive
    max_runs: Count = 1_000_000


class Recording(NamedTuple):
    extras: tuple[Extra, ...] = ()
    control_variates: bool = False

    def check(self, problem: Problem, cells: int) -> None:
        if "action_shares" not in self.extras:
            return
        actions = problem.actions
        if isinstance(actions, Body):
            raise InputError(
                "action_shares needs finitely many actions: for a polytope, play FiniteSet(body.vertices)"
            )
        if (count := action_count(problem)) > MAX_COUNTED_ACTIONS or problem.rounds > MAX_COUNTED_HORIZON:
            raise InputError(
                f"action_shares is limited to {MAX_COUNTED_ACTIONS:,} actions and {MAX_COUNTED_HORIZON:,} "
                f"rounds, and there are {count:,} and {problem.rounds:,}"
            )
        shares = cells * min(MARKS, problem.rounds) * count
        check_numbers(shares, f"recording the shares of {count:,} actions in {cells:,} cells")

    def recorders(self, cell: Cell) -> tuple[Recorder, ...]:
        problem, recorders = cell.problem, list[Recorder]()
        if cell.name is None:
            return ()
        drawn_from, frame = cell.learner.methods["act"].output.drawn_from, loss_frame(problem.actions)
        if self.control_variates and drawn_from and drawn_from.has_control_variate:
            size = problem.actions.dimension if frame is None else frame.matrix.shape[1]
            recorders.append(
                ControlVariates(single(CONTROLS / problem.rounds), None if problem.game.iid else size)
            )
        if "realised_regret" in self.extras and problem.opponent.is_noisy:
            recorders.append(RealisedLosses(max(problem.actions.rank, 1)))
        if "action_shares" in self.extras:
            recorders.append(ActionCounts((MARKS, action_count(problem))))
        return tuple(recorders)


def action_count(problem: Problem) -> int:
    return problem.actions.k if isinstance(problem.actions, Arms) else len(problem.actions.vertices)
