"""One run, round by round."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array, lax

from jaxbandit.actions import ActionSet, Arms, Body
from jaxbandit.actions.frame import loss_frame
from jaxbandit.backends.batches import Stages, run_once
from jaxbandit.backends.devices import available_devices, refuse_fork
from jaxbandit.engine.faults import has_nan
from jaxbandit.engine.match import UPDATE, Match, State
from jaxbandit.engine.tiles import explain
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Floats
from jaxbandit.jobs.cells import Cell
from jaxbandit.jobs.tasks import first_of_equals
from jaxbandit.protocols import SingleRunAdversary, SingleRunPolicy
from jaxbandit.regret.comparators import KnownTotals
from jaxbandit.study.experiment import MAX_RUNS, Experiment

MAX_NUMBERS = 2**27
_DIMENSIONS = {
    **dict.fromkeys(["action", "mean_losses", "estimate", "theta"], ("coordinate",)),
    "probabilities": ("choice",),
    "Q": ("coordinate", "coordinate_"),
    "particles": ("particle", "coordinate"),
    "weights": ("particle",),
}


def trace(
    policy: SingleRunPolicy,
    actions: ActionSet,
    adversary: SingleRunAdversary,
    horizon: int | None = None,
    run: int = 0,
    seed: int = 0,
) -> xr.Dataset:
    """Play one of `simulate`'s runs again, and keep every round.

    Returns:
        By `round`, from 1: the `action`, the `loss` seen, the adversary's `mean_losses` and the `regret` so
        far, and whatever the policy has of `probabilities`, `particles` with their `weights`, `Q`, the
        `estimate` and `theta`.

    Example:
        >>> import jaxbandit as jb
        >>> steps = jb.trace(jb.Exp3(), jb.Arms(2), jb.Bernoulli(losses=[0.2, 0.8]), horizon=100)
        >>> steps.probabilities.sel(round=1).values.tolist()
        [0.5, 0.5]
    """
    refuse_fork()
    if not isinstance(policy, SingleRunPolicy):
        raise InputError(f"a trace follows one policy, such as Exp3(), not {policy!r}")
    if isinstance(run, bool) or not isinstance(run, int | np.integer) or not 0 <= run < MAX_RUNS:
        raise InputError(f"run must be a whole number from 0 to {MAX_RUNS - 1:,}, not {run!r}")
    experiment = Experiment(policy, actions, adversary, horizon, 1, seed)  # type: ignore[arg-type]
    return trace_runs(experiment, [run])[0]


def trace_runs(experiment: Experiment, numbers: Sequence[int]) -> list[xr.Dataset]:
    """Trace these runs of the experiment's first policy, side by side."""
    cell, device = experiment.grid.distinct_cells[0], available_devices()[0]
    match, horizon = experiment.group([cell], device.platform).matches[cell], cell.problem.rounds
    stages = Stages(_play, options=(-(-horizon // (interval := int(cell.learner.interval))), interval))
    shapes = jax.eval_shape(lambda match: _play(match, jnp.uint32(0), 1, 1), match)[:2]
    each = sum(leaf.size for leaf in jax.tree.leaves(shapes)) + 2 * cell.problem.actions.dimension
    if (size := horizon * len(numbers) * each) > MAX_NUMBERS:
        raise InputError(
            f"this trace needs {8 * size / 1e9:,.1f} GB, and the limit is {MAX_NUMBERS:,} numbers: "
            "trace a shorter horizon"
        )
    *played, has_failed, unscored = run_once(stages, match, np.array(numbers, np.uint32))
    if has_failed.any():
        raise explain(match, cell.label, numbers[has_failed.argmax()], device.platform, device)
    hindsight = (
        cell.problem.comparator.hindsight_regret(np.arange(1, horizon + 1)) if unscored is None else np.nan
    )
    return [
        _as_dataset(
            cell, hindsight, *jax.tree.map(lambda values, at=at: _of_one_run(values, horizon, at), played)
        )
        for at in range(len(numbers))
    ]


def _play(match: Match, run: Array, blocks: int, interval: int) -> Any:
    learner, last = match.learner, match.marks[match.last_mark] - 1

    def one_round(state: State, round: Array) -> tuple[State, tuple[Mapping[str, Array], ...]]:
        round, is_live = jnp.minimum(round, last), round <= last
        after, (_, _, choice, _, response, _) = match.turn(state, round, 0 * round, is_live)
        (slopes, origin, level, _), loss = response.means, response.loss
        own = {
            "action": choice.action,
            "loss": loss,
            "excess": response.excess,
            "slopes": slopes,
            "constant": origin + level,
        }
        drawn = choice.action if choice.drawn is None else choice.drawn
        shown = choice.drawn_from.shown(drawn, loss) if choice.drawn_from else {}
        seen = choice.action, loss, round, choice.memo, match.key(UPDATE, run, round)
        shown |= learner.methods["inspect"](learner.whole(state.learner), *seen)
        return after, (
            own,
            {name: x for name, x in shown.items() if not jnp.issubdtype(x.dtype, jax.dtypes.prng_key)},
        )

    def between_refreshes(state: State, first: Array) -> Any:
        return lax.scan(
            one_round, match.refreshed(state, first), first + jnp.arange(interval, dtype=jnp.int32)
        )

    state, (own, shown) = lax.scan(
        between_refreshes, match.start(run), interval * jnp.arange(blocks, dtype=jnp.int32)
    )
    has_failed = (state.fault.kind != 0) | has_nan((state.learner, state.opponent, own["excess"]))
    return own, shown, has_failed, match.opponent.unscored(state.opponent)


def _of_one_run(values: np.ndarray, horizon: int, place: int) -> Floats:
    array = values[..., place].reshape(values.shape[0] * values.shape[1], *values.shape[2:-1])[:horizon]
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def _as_dataset(cell: Cell, hindsight: Any, own: dict[str, Any], shown: dict[str, Floats]) -> xr.Dataset:
    problem, actions, frame = cell.problem, cell.problem.actions, cell.tuned.frame
    slopes, constant = own.pop("slopes"), own.pop("constant")[:, None]
    if isinstance(problem.comparator, KnownTotals):
        own["mean_losses"] = np.diff(problem.comparator.totals(np.arange(problem.rounds + 1)), axis=0)
    elif (felt := loss_frame(actions)) is None:
        own["mean_losses"] = slopes + constant
    else:  # the device knows only the part that actions can feel
        own["mean_losses"] = np.hstack([slopes, constant]) @ felt.loss_vectors(actions.span).T
    if frame is not None:
        own["action"] = frame.to_actions(own["action"])
        shown |= {
            name: frame.to_actions(shown[name]) for name in ("particles", "mean_action") if name in shown
        }
    elif not isinstance(actions, Body) and (not isinstance(actions, Arms) or "Q" in shown):
        own["index"] = first_of_equals(actions)[own["action"]]
        own["action"] = actions.vertices[own["index"]]
    own["regret"] = problem.game.scale * (np.cumsum(own.pop("excess")) + hindsight)
    variables = {name: _labelled(name, values) for name, values in (own | shown).items()}
    return xr.Dataset(variables, {"round": 1 + np.arange(problem.rounds)})


def _labelled(name: str, values: Floats) -> tuple[tuple[str, ...], Floats]:
    usual, inner = _DIMENSIONS.get(name, ()), values.ndim - 1
    return ("round", *(usual if len(usual) == inner else (f"{name}_{axis}" for axis in range(inner)))), values
