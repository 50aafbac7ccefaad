"""One run, round by round."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array, lax

from jaxbandit.actions import ActionSet, Body
from jaxbandit.actions.frame import Frame
from jaxbandit.adversaries.shared import SharedGame
from jaxbandit.engine.health import Health
from jaxbandit.engine.loop import Match, States
from jaxbandit.engine.recorders import Listing
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Floats
from jaxbandit.jobs.cells import Cell
from jaxbandit.jobs.experiment import MAX_RUNS, Experiment
from jaxbandit.numerics.compiling import available_devices, compile_for, refuse_fork
from jaxbandit.numerics.rows import Rows, Tile
from jaxbandit.protocols import Adversary, Policy

MAX_NUMBERS = 2**27
_DIMENSIONS = {
    **dict.fromkeys(["action", "mean_losses", "estimate", "theta"], ("coordinate",)),
    "probabilities": ("choice",),
    "Q": ("coordinate", "coordinate_"),
    "particles": ("particle", "coordinate"),
    "weights": ("particle",),
}


def trace(
    policy: Policy,
    actions: ActionSet,
    adversary: Adversary,
    horizon: int | None = None,
    run: int = 0,
    seed: int = 0,
) -> xr.Dataset:
    """Play one run, with the random numbers that it has in `simulate`, and keep every round.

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
    if not isinstance(policy, Policy):
        raise InputError(f"a trace follows one policy, such as Exp3(), not {policy!r}")
    if isinstance(run, bool) or not isinstance(run, int | np.integer) or not 0 <= run < MAX_RUNS:
        raise InputError(f"run must be a whole number from 0 to {MAX_RUNS - 1:,}, not {run!r}")
    experiment = Experiment(policy, actions, adversary, horizon, 1, seed)  # type: ignore[arg-type]
    return trace_runs(experiment, [run])[0]


def trace_runs(experiment: Experiment, numbers: Sequence[int]) -> list[xr.Dataset]:
    """Trace these runs of the experiment's first policy, side by side."""
    cell, platform = experiment.grid.distinct_cells[0], available_devices()[0].platform
    frame, actions, horizon = cell.plan.frame, cell.problem.actions, cell.problem.rounds
    match = replace(experiment.group([cell], platform).matches[cell], tile=Tile(len(numbers), platform))
    listing = Listing.of(actions, frame) if frame and not isinstance(actions, Body) else None
    interval, runs = cell.plan.refresh_interval, np.array(numbers, np.uint32)
    play, last = compile_for(platform, _play, (4,)), np.int32(horizon - 1)
    own, shown = play.eval_shape(match, listing, runs, (np.zeros(1, np.int32), last), interval)[0]
    if (size := horizon * len(runs) * _numbers_a_round(own | shown, actions.dimension, frame)) > MAX_NUMBERS:
        raise InputError(
            f"this trace needs {8 * size / 1e9:,.1f} GB, and the limit is {MAX_NUMBERS:,} numbers: "
            "trace a shorter horizon"
        )
    blocks = np.arange(0, horizon, interval, dtype=np.int32)
    played, health = jax.device_get(play(match, listing, runs, (blocks, last), interval))
    health.check(cell.label, numbers)
    is_scored = jax.eval_shape(lambda: match.opponent.unscored(match.start(runs).state.opponent)) is None  # type: ignore[arg-type]
    hindsight = cell.problem.game.hindsight_regret(np.arange(1, horizon + 1)) if is_scored else np.nan
    return [
        _as_dataset(cell, hindsight, *jax.tree.map(partial(_of_one_run, horizon, place), played))
        for place in range(len(runs))
    ]


def _numbers_a_round(block: Mapping[str, Any], d: int, frame: Frame | None) -> int:
    """From the shapes of one block. In the user's coordinates, vectors may be longer than on the device."""
    total = 0
    for name, leaf in block.items():
        sizes, axes = leaf.shape[2:-1], _DIMENSIONS.get(name, ()) if frame else ()
        coordinates = sum(axis.startswith("coordinate") for axis in axes)  # they come last
        total += math.prod(sizes[: len(sizes) - coordinates]) * d**coordinates
    return total + d


def _play(
    match: Match, listing: Listing | None, runs: Array, timing: tuple[Array, Array], interval: int
) -> Any:
    firsts, last = timing

    def step(state: States, index: Array) -> tuple[States, tuple[Mapping[str, Array], ...]]:
        now = match.round(runs, jnp.minimum(index, last), jnp.float32(index <= last))
        state, (before, action, memo, loss, excess) = match.turn(state, now)
        slopes, origin, level = match.opponent.means(before.opponent, now)
        own = {
            "action": action.array if isinstance(action, Rows) else action,
            "loss": loss,
            "excess": excess,
            "slopes": (slopes + jnp.zeros_like(loss)).array,
            "constant": jnp.broadcast_to(origin + level, loss.shape),
        }
        own |= {"index": listing.number(action)} if listing else {}
        return state, (own, dict(match.player.inspect(before.player, memo, loss, now)))

    def block(state: States, first: Array) -> Any:
        state = match.refresh(state, match.round(runs, first))
        return lax.scan(step, state, first + jnp.arange(interval, dtype=jnp.int32))

    state, played = lax.scan(block, match.start(runs).state, firsts)
    excesses = played[0]["excess"].reshape(-1, len(runs))
    return played, Health.of(match, state, excesses, 1 + jnp.arange(len(excesses)), last)


def _of_one_run(horizon: int, place: int, values: np.ndarray) -> Floats:
    array = values[..., place].reshape(-1, *values.shape[2:-1])[:horizon]
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def _as_dataset(cell: Cell, hindsight: Any, own: dict[str, Any], shown: dict[str, Floats]) -> xr.Dataset:
    frame, slopes, constant = cell.plan.frame, own.pop("slopes"), own.pop("constant")[:, None]
    if isinstance(game := cell.problem.game, SharedGame):
        own["mean_losses"] = np.diff(game.totals(np.arange(cell.problem.rounds + 1)), axis=0)
    elif frame is None:
        own["mean_losses"] = slopes + constant
    else:  # the device knows only the part that the policy's actions can feel
        span = cell.problem.actions.span
        placed = span.dual @ np.column_stack([frame.matrix, frame.offset])
        own["mean_losses"] = np.hstack([slopes, constant]) @ np.linalg.pinv(placed) @ span.dual
    if frame is not None:
        own["action"] = (
            cell.problem.actions.vertices[own["index"]] if "index" in own else frame.to_actions(own["action"])
        )
    own["regret"] = game.scale * (np.cumsum(own.pop("excess")) + hindsight)
    variables = {name: _labelled(name, values) for name, values in (own | cell.plan.translate(shown)).items()}
    return xr.Dataset(variables, {"round": 1 + np.arange(cell.problem.rounds)})


def _labelled(name: str, values: Floats) -> tuple[tuple[str, ...], Floats]:
    usual, inner = _DIMENSIONS.get(name, ()), values.ndim - 1
    return ("round", *(usual if len(usual) == inner else (f"{name}_{axis}" for axis in range(inner)))), values
