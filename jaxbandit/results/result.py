"""The result of a simulation."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from jaxbandit.results import comparisons, distribution, summaries
from jaxbandit.results.cells import Cells, Notion, select
from jaxbandit.results.report import report
from jaxbandit.results.storage import FORMAT_VERSION, VERSION_ATTRIBUTE, Place, as_netcdf

RESULT_FILE = "result.nc"  # its name in an output folder


class Result:
    """The regret of each policy over many runs, and how it was made.

    `data` is an `xarray.Dataset`: `regret(policy, run)` at the horizon; `mean_regret`, `std_regret` and
    `bound` by `(policy, round)`; `regret_path(policy, path, round)`; and the parameters used. A swept
    parameter adds a dimension of its name, and random problems add `instance`.

    Tables have a row for each cell: a policy at one value of each swept parameter. Their `of` is "regret",
    or "realised" or "switching" where those were recorded. With instances, errors are clustered by them.
    """

    def __init__(self, data: xr.Dataset) -> None:
        self.data = data.assign_attrs({VERSION_ATTRIBUTE: FORMAT_VERSION})

    def summary(self, of: Notion = "regret") -> pd.DataFrame:
        """Regret at the horizon, one row a cell, unrounded.

        The columns are `mean`, its standard error `se` and 95% interval `ci_low` to `ci_high`, the `std`
        of single runs, `runs`, the `runs_needed` to trust the interval, the `bound` on expected regret, and
        `uniform` play's regret with its `uniform_se`. What is not defined is NaN.
        """
        return summaries.summarise(Cells(self.data), of)

    def quantiles(
        self, q: float | Sequence[float] = (0.05, 0.5, 0.95), of: Notion = "regret"
    ) -> pd.DataFrame:
        """The `quantile` of single runs at each `q`, with a distribution-free 95% interval.

        An end of the interval is infinite where the runs are too few to place it.
        """
        return distribution.quantiles(Cells(self.data), q, of)

    def tail(self, threshold: float | Sequence[float], of: Notion = "regret") -> pd.DataFrame:
        """The `probability` that a run's regret is at least each `threshold`, with an exact 95% interval."""
        return distribution.tail(Cells(self.data), threshold, of)

    def differences(
        self, baseline: str | Mapping[str, Any] | None = None, of: Notion = "regret"
    ) -> pd.DataFrame:
        """Each other cell's mean less the baseline's, paired run by run, with its interval and `p_value`.

        `baseline` is a policy, by default the first, or coordinates such as `{"learning_rate": 0.02}`.
        """
        return comparisons.differences(Cells(self.data), baseline, of)

    def exponent(self, over: str, of: Notion = "regret") -> pd.DataFrame:
        """The power of the swept dimension `over` that fits mean regret, with its interval.

        The interval is for sampling error alone. `misfit` is the largest relative distance of a mean from
        the fitted power.
        """
        return comparisons.exponent(Cells(self.data), over, of)

    def action_shares(self) -> pd.DataFrame:
        """The mean share of all rounds in which each action was played, one column an action."""
        return summaries.action_shares(Cells(self.data))

    def sel(self, /, **coordinates: Any) -> "Result":
        """The part at a value, or a list of values, of `policy`, `instance` or any swept dimension."""
        return Result(select(self.data, coordinates))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a netCDF file for `load` to a path or URL. An old one is replaced whole or not at all."""
        Place.of(path).write(as_netcdf(self.data))

    def __repr__(self) -> str:
        return report(Cells(self.data)).text()

    def _repr_html_(self) -> str:
        return report(Cells(self.data)).html()
