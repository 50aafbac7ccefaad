"""Results made from random walks, for tests that need no simulation."""

import numpy as np
import xarray as xr

from jaxbandit.results.result import Result


def random_result(names=("first", "second"), runs=256, drift=1.0, bound=3.0, horizon=1000, seed=0):
    """Policy i has mean regret near `drift * (i + 1) * sqrt(t)`; the first has a bound, `bound * sqrt(t)`."""
    rounds = np.unique(np.r_[np.geomspace(1, horizon, 50), np.linspace(1, horizon, 100)].round().astype(int))
    steps = np.random.default_rng(seed).normal(size=(len(names), runs, len(rounds)))
    paths = 0.3 * np.cumsum(steps * np.sqrt(np.diff(rounds, prepend=0)), axis=-1)
    paths += drift * np.arange(1, len(names) + 1)[:, None, None] * np.sqrt(rounds)
    bounds = np.full((len(names), len(rounds)), np.nan)
    bounds[0] = bound * np.sqrt(rounds)
    variables = {
        "regret": (("policy", "run"), paths[..., -1]),
        "mean_regret": (("policy", "round"), paths.mean(axis=1)),
        "std_regret": (("policy", "round"), paths.std(axis=1, ddof=1) if runs > 1 else paths[:, 0] * np.nan),
        "regret_path": (("policy", "path", "round"), paths[:, :64]),
        "bound": (("policy", "round"), bounds),
        "kind": ("policy", ["Exp3"] * len(names)),
    }
    coords = {"policy": list(names), "run": np.arange(runs), "round": rounds, "path": np.arange(runs)[:64]}
    return Result(xr.Dataset(variables, coords, {"horizon": horizon, "runs": runs, "spec": '{"é": 1}'}))


def result_of(regret, dims=("policy", "run"), coords=(), **variables):
    """A result scored at the horizon alone, with these regrets. Policies are "a", "b", and so on."""
    data = xr.Dataset({"regret": (dims, np.asarray(regret, float)), **variables}, dict(coords))
    data = data.assign_coords(policy=list("abcdefgh"[: data.sizes["policy"]]))
    return Result(data if "round" in data.coords else data.assign_coords(round=[1000]))


def sweep_result(horizons=(100, 400, 1600), rates=(0.01, 0.1), instances=0, runs=256, seed=0):
    """Two policies over a learning rate and the horizon. The first has regret near sqrt(t), the second t^0.7.

    Most of a run's noise is shared by all cells, and each instance scales regret by its own factor.
    """
    rng = np.random.default_rng(seed)
    rounds = np.union1d(np.geomspace(1, max(horizons), 20).round().astype(int), horizons)
    coords = {"policy": ["first", "second"], "learning_rate": list(rates), "horizon": list(horizons)}
    coords |= {"instance": range(instances or 1), "run": range(runs), "round": rounds}
    data = xr.Dataset(coords=coords)

    def noise(*dims):
        return xr.DataArray(rng.normal(size=[data.sizes[dim] for dim in dims]), dims=dims)

    t = data["round"].where(data["round"] <= data["horizon"])
    size = 1 + 0.1 * noise("instance") * bool(instances)
    luck = 1 + 0.02 * noise(*list(coords)[:-1]) + 0.2 * noise("instance", "run")
    paths = luck * size * (1 + data["learning_rate"]) * t ** xr.DataArray([0.5, 0.7], dims="policy")
    data["regret"] = paths.sel(round=data["horizon"]).drop_vars("round")
    data["mean_regret"], data["std_regret"] = paths.mean("run"), paths.std("run", ddof=1, skipna=False)
    data["regret_path"] = paths.isel(run=slice(4)).rename(run="path")
    data["bound"] = (3 * t**0.7).broadcast_like(data["mean_regret"])
    data["uniform_regret"] = (size * t).broadcast_like(data["learning_rate"])
    data["uniform_regret_se"] = xr.zeros_like(data["regret"].isel(policy=0, run=0, drop=True))
    data["kind"] = ("policy", ["Exp3"] * 2)
    data = data.transpose("policy", "learning_rate", "horizon", "instance", ..., "round")
    return Result((data if instances else data.isel(instance=0, drop=True)).assign_attrs(runs=runs))
