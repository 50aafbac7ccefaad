"""Lay the cells' tallies out as the variables of a result, in the user's units."""

import functools
import itertools
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from jaxbandit.inputs.arrays import Floats
from jaxbandit.store.ledger import Ledger
from jaxbandit.store.manifest import Manifest
from jaxbandit.store.tally import Tally

# The dimensions that follow those of the grid. Any other variable is one number for each cell.
_INNER = {
    **dict.fromkeys(["regret", "controlled_regret", "realised_regret", "switching_regret"], ("run",)),
    **dict.fromkeys(["mean_regret", "std_regret", "bound", "uniform_regret"], ("round",)),
    "regret_path": ("path", "round"),
    "action_share": ("round", "action"),
}

Variables = Mapping[str, Any]


def as_dataset(ledger: Ledger) -> xr.Dataset:
    """The result, which is marked as partial unless every run has been played and reviewed."""
    manifest, tallies, swept = ledger.manifest, ledger.tallies, ledger.manifest.axes
    for tally in tallies:
        tally.skip_gaps()
    of_cell = functools.cache(lambda cell: _of_cell(manifest, tallies[cell]))

    def uniform_play(known: Floats | int) -> Variables:
        if not isinstance(known, int):
            return {"uniform_regret": known, "uniform_regret_se": 0.0}
        return {
            "uniform_regret": of_cell(known)["mean_regret"],
            "uniform_regret_se": tallies[known].standard_error,
        }

    points = list(itertools.product(*(range(len(labels)) for labels in swept.values())))
    cells, names = {}, list(manifest.cells)
    for row, name in enumerate(names):
        for point, cell, defaults in zip(points, manifest.cells[name], manifest.defaults[name], strict=True):
            cells[row, *point] = {**of_cell(cell), **{f"default_{key}": x for key, x in defaults.items()}}
    uniform = dict(zip(points, map(uniform_play, manifest.uniform), strict=True))
    variables = {**_laid_out(cells, {"policy": names, **swept}), **_laid_out(uniform, swept)}
    variables["kind"] = "policy", [policy["kind"] for policy in manifest.spec["policies"]]
    used = [set().union(*(tallies[cell].backends for cell in manifest.cells[name])) - {""} for name in names]
    variables |= {"backend": ("policy", [", ".join(sorted(each)) for each in used])} if any(used) else {}
    # A swept parameter is its own coordinate.
    data = xr.Dataset({name: variable for name, variable in variables.items() if name not in swept})
    numbered = {name: range(data.sizes[name]) for name in ("run", "path", "action") if name in data.sizes}
    data = data.assign_coords({"policy": names, **swept, "round": manifest.rounds, **numbered})
    return data.assign_attrs(
        horizon=int(manifest.rounds[-1]),
        runs=data.sizes["run"],
        seed=manifest.spec["seed"],
        spec=json.dumps(manifest.spec),
        fingerprint=manifest.fingerprint,
        versions=manifest.versions,
        **({"rules": manifest.rules} if manifest.rules else {}),
        device=", ".join(sorted(set().union(*(tally.devices for tally in tallies)))),
        **({} if ledger.is_finished else {"partial": 1}),
    )


def _of_cell(manifest: Manifest, tally: Tally) -> Variables:
    outcome, sheet, spec = tally.outcome, tally.sheet, manifest.spec
    scale, count, extras = sheet.scale, tally.count or np.nan, spec.get("record", ())

    def by_run(values: Floats) -> Floats:
        placed = np.full(tally.planned, np.nan)
        placed[outcome.runs] = scale * values
        return placed

    mean, squares = np.full((2, len(sheet.hindsight)), np.nan)
    if tally.count:
        mean[:], squares[:] = tally.mean + sheet.hindsight, tally.squares
        mean[-1], squares[-1] = outcome.final.mean(), outcome.final.var() * count
    paths = tally.paths[: tally.planned] + sheet.hindsight
    shown = outcome.runs < len(paths)
    paths[outcome.runs[shown], -1] = outcome.final[shown]
    variables = {
        "regret": by_run(outcome.final),
        "mean_regret": scale * mean,
        "std_regret": scale * np.sqrt(squares / (count - 1 or np.nan)),
        "regret_path": scale * paths,
        "bound": np.full(len(mean), np.nan) if sheet.bound is None else scale * sheet.bound,
        **sheet.parameters,
        **{
            name: values.mean() * (scale if name.endswith("_regret") else 1)
            for name, values in outcome.diagnostics.items()
        },
    }
    if len(lag := outcome.diagnostics.get("lag_regret", ())) > 1:
        variables["lag_regret_se"] = scale * np.std(lag, ddof=1) / np.sqrt(count)
    if spec.get("control_variates"):
        variables["controlled_regret"] = by_run(outcome.controlled)
    if "realised_regret" in extras:
        variables["realised_regret"] = by_run(outcome.realised)
    if "action_shares" in extras and sheet.name and tally.count:
        variables["action_share"] = np.cumsum(tally.counts, axis=0) / (
            count * manifest.rounds[: len(mean), None]
        )
    if "switches" in spec:
        variables["switching_regret"] = by_run(outcome.final + sheet.switching_advantage)
        variables["switching_bound"] = scale * sheet.switching_bound
    return variables


def _laid_out(cells: Mapping[tuple[int, ...], Variables], axes: Mapping[str, list[Any]]) -> dict[str, Any]:
    """One array for each variable, with NaN wherever a cell has fewer runs, rounds or actions than others."""
    variables = {}
    for name in dict.fromkeys(name for known in cells.values() for name in known):
        given = {place: np.asarray(known[name]) for place, known in cells.items() if name in known}
        inner = map(max, zip(*(values.shape for values in given.values()), strict=True))
        array = np.full((*map(len, axes.values()), *inner), np.nan)
        for place, values in given.items():
            array[place + tuple(slice(size) for size in values.shape)] = values
        variables[name] = (*axes, *_INNER.get(name, ())), array
    return variables
