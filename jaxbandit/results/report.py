"""What a result shows of itself, in a terminal and in a notebook."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.results.cells import Cells
from jaxbandit.results.export import as_html, escape_html
from jaxbandit.results.layout import Column, cell_names, index_columns, reading_columns, too_few_runs
from jaxbandit.results.statistics import CONFIDENCE, FEWEST_RUNS
from jaxbandit.results.summaries import summarise
from jaxbandit.results.tables import align

_MOST_ROWS = 64
_END_ROWS = 10  # shown from each end of a longer table


class Report(NamedTuple):
    title: str
    columns: list[Column]
    notes: list[str]

    def text(self) -> str:
        rows = list(zip(*([column.heading, *column.entries] for column in self.columns), strict=True))
        return "\n".join([self.title, align(rows), *self.notes])

    def html(self) -> str:
        title, *notes = (f"<p>{escape_html(line)}</p>\n" for line in [self.title, *self.notes])
        return title + as_html(self.columns) + "".join(notes)


def report(cells: Cells) -> Report:
    summary = summarise(cells, "regret")
    notes = _warnings(summary)
    if "sampler_bias" in summary:
        notes.append("The sampler's estimated bias is shown where it is more than 1% of the regret.")
    if cells.instances > 1:
        notes.append("Errors are clustered by instance, and runs are counted over all instances.")
    if "controlled_regret" in cells.data:
        notes.append("Means use control variates, where the policy has them.")
    shown = np.r_[:_END_ROWS, -_END_ROWS:0] if len(summary) > _MOST_ROWS else np.arange(len(summary))
    labels = [
        column._replace(entries=[column.entries[row] for row in shown])
        for column in index_columns(summary.index)
    ]
    columns = labels + reading_columns(summary.iloc[shown])
    if len(shown) < len(summary):
        for column in columns:
            column.entries.insert(_END_ROWS, "...")
        notes.append(f"{len(shown)} of {len(summary):,} rows are shown; summary() has them all.")
    return Report(_title(cells), columns, notes)


def _title(cells: Cells) -> str:
    data = cells.data
    title = (
        "Regret at each horizon"
        if "horizon" in cells.swept
        else f"Regret at round {data['round'].item(-1):,}"
    )
    selected = {
        name: value.item() for name, value in data.coords.items() if not value.ndim and name != "horizon"
    }
    title += "".join(f", {name} = {value!r}" for name, value in selected.items())
    return title + " (partial result: some runs have not been played)" * bool(data.attrs.get("partial"))


def _warnings(summary: pd.DataFrame) -> list[str]:
    short = summary[too_few_runs(summary)]
    if short.empty:
        return []
    worst = short.nlargest(1, "runs_needed")
    needed, interval = worst["runs_needed"].item(), f"the {CONFIDENCE:.0%} interval"
    if needed == FEWEST_RUNS:
        return [f"Too few runs to rule out a heavy tail: {interval} needs at least {needed}."]
    others = f" Rows with too few runs: {len(short):,} of {len(summary):,}." * (len(short) > 1)
    name, runs = cell_names(worst.index)[0], worst["runs"].item()
    return [f"{name}: the tail is too heavy for {runs:,} runs; {interval} needs about {needed:,}.{others}"]
