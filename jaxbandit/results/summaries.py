"""Each cell's means: at the horizon as tables, and by round for figures."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxbandit.errors import InputError
from jaxbandit.inputs.arrays import Floats
from jaxbandit.kit.bias import ALLOWED_BIAS, sampler_bias
from jaxbandit.results.cells import Cells, Notion
from jaxbandit.results.statistics import (
    Estimate,
    average,
    count,
    estimate_mean,
    mean_of_units,
    pooled,
    ratio,
    runs_needed_by_row,
    standard_deviation,
)

_BOUNDS = {"regret": "bound", "switching": "switching_bound"}


def summarise(cells: Cells, of: Notion) -> pd.DataFrame:
    plain, values = cells.runs(of), cells.runs_for_means(of)
    played = count(plain) > 0
    columns = {
        **estimate_mean(values).columns("mean"),
        "std": standard_deviation(pooled(plain)),
        **cells.counts(plain),
        "runs_needed": runs_needed_by_row(pooled(values)),
        "bound": _over_instances(cells.at_horizon(_BOUNDS[of]), played) if of in _BOUNDS else np.nan,
        **_uniform(cells, played, of),
    }
    return pd.DataFrame(
        columns | _large_bias(cells, played, np.asarray(columns["mean"], float)), index=cells.index()
    )


def action_shares(cells: Cells) -> pd.DataFrame:
    if "action_share" not in cells.data:
        raise InputError('this result has no action shares: simulate with record="action_shares"')
    shares = _over_instances(cells.at_horizon("action_share", "action"), count(cells.runs("regret")) > 0)
    return pd.DataFrame(shares, cells.index(), pd.Index(cells.data["action"].to_numpy(), name="action"))


def share_curves(cells: Cells) -> Floats:
    """The action shares by (cell, round, action), averaged over instances."""
    _check_shares(cells)
    shares = cells.array(cells.data["action_share"], "round", "action")
    return _over_instances(shares, count(cells.runs("regret")) > 0)


def mean_curves(data: xr.Dataset) -> xr.Dataset:
    """By (policy, swept..., round), pooled over instances; NaN where a cell has no value.

    `mean` regret, the `margin` of its confidence interval, the `std` of single runs, the `bound`, and
    `uniform` play's regret. `runs` has no round. Control variates play no part: they exist at the horizon.
    """
    cells = Cells(data)
    runs = count(cells.runs("regret"))
    mean, std, bound, uniform = (
        cells.array(cells.optional(name), "round")
        for name in ("mean_regret", "std_regret", "bound", "uniform_regret")
    )
    if cells.instances == 1:
        estimate, spread = Estimate(mean[:, 0], ratio(std[:, 0], np.sqrt(runs)), runs), std[:, 0]
    else:
        weights = runs[..., None]
        estimate = mean_of_units(np.where(weights > 0, mean, np.nan).swapaxes(1, 2))
        total = weights.sum(axis=1)
        center = ratio(np.sum(weights * mean, axis=1, where=weights > 0), total)
        within = np.sum((weights - 1) * std**2, axis=1, where=weights > 1)
        between = np.sum(weights * (mean - center[:, None]) ** 2, axis=1, where=weights > 0)
        spread = np.sqrt(ratio(within + between, total - 1))
    curves = {
        "mean": estimate.value,
        "margin": estimate.margin,
        "std": spread,
        "bound": _over_instances(bound, runs > 0),
        "uniform": _over_instances(uniform, runs > 0),
    }
    names, shape = list(cells.sizes), list(cells.sizes.values())
    variables = {name: ([*names, "round"], curve.reshape(*shape, -1)) for name, curve in curves.items()}
    variables["runs"] = (names, runs.sum(axis=1).reshape(shape))
    return xr.Dataset(variables, {name: data[name] for name in [*names, "round"]})


def _check_shares(cells: Cells) -> None:
    if "action_share" not in cells.data:
        raise InputError("this result has no action shares: ask `simulate` to record them")


def _over_instances(values: Floats, played: np.ndarray) -> Floats:
    """The mean of (cell, instance, ...) over the instances played, or over all in a cell with none.

    It is NaN if any of them is: a bound on some instances is no bound on the mean.
    """
    included = played | ~played.any(axis=1, keepdims=True)
    return values.mean(axis=1, where=np.expand_dims(included, tuple(range(2, values.ndim))))


def _large_bias(cells: Cells, played: np.ndarray, mean: Floats) -> dict[str, Floats]:
    """The estimate of a sampler's bias, in the cells where it is more than is allowed."""
    lag, error, mixing = map(cells.at_horizon, ("lag_regret", "lag_regret_se", "sampler_mixing"))
    bias = _over_instances(sampler_bias(lag, mixing), played)
    error = np.sqrt(_over_instances(sampler_bias(error, mixing) ** 2, played) / played.sum(axis=1).clip(1))
    if not (is_large := np.abs(bias) > ALLOWED_BIAS * np.abs(mean)).any():
        return {}
    return {
        "sampler_bias": np.where(is_large, bias, np.nan),
        "sampler_bias_se": np.where(is_large, error, np.nan),
    }


def _uniform(cells: Cells, played: np.ndarray, of: Notion) -> dict[str, Floats]:
    if of != "regret":
        return dict.fromkeys(["uniform", "uniform_se"], np.full(len(cells), np.nan))
    regret = cells.at_horizon("uniform_regret")
    if cells.instances == 1:
        error = average(cells.at_horizon("uniform_regret_se"))
    else:
        error = mean_of_units(np.where(played, regret, np.nan)).se
    uniform = _over_instances(regret, played)
    return {"uniform": uniform, "uniform_se": np.where(np.isnan(uniform), np.nan, error)}
