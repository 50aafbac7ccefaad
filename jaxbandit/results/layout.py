"""A table of statistics as columns of rounded text, before any markup."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from jaxbandit.results.rounding import ABSENT, format_rounded, format_significant
from jaxbandit.results.statistics import CONFIDENCE

_ESTIMATES = ("mean", "difference", "exponent", "quantile", "probability")
_ASIDES = ("uniform", "sampler_bias")  # further estimates, each with an error of its own
_COUNTS = ("runs", "instances", "count", "runs_needed")
_SMALLEST_P_VALUE = 1e-4  # below it, the digits rest on a normal tail that regret does not have


class Column(NamedTuple):
    heading: str
    entries: list[str]
    is_text: bool  # users' words, which markup must escape


def printable(name: str) -> str:
    """A user's name with its control characters spelt out, so that it stays one line of text."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in name)


def index_columns(index: pd.Index) -> list[Column]:
    levels = (index.get_level_values(level) for level in range(index.nlevels))
    return [
        Column(printable(str(level.name or "")), _labels(level), not pd.api.types.is_numeric_dtype(level))
        for level in levels
    ]


def cell_names(index: pd.Index) -> list[str]:
    """Such as `Exp3, learning_rate = 0.01`."""
    policy, *swept = index_columns(index)
    settings = ([f"{column.heading} = {entry}" for entry in column.entries] for column in swept)
    return [", ".join(parts) for parts in zip(policy.entries, *settings, strict=True)]


def rounded_columns(table: pd.DataFrame) -> list[Column]:
    """Each of the table's columns under its own name."""
    rows = table.to_dict("records")
    columns = []
    for name in table.columns:
        is_text = not pd.api.types.is_numeric_dtype(table[name])
        if is_text or name in ("q", "threshold"):
            entries = _labels(table[name])
        elif table.columns.name == "action":
            entries = [format_rounded(row[name], 1, 0.002) for row in rows]
        else:
            entries = [_rounded(name, row) for row in rows]
        columns.append(Column(printable(str(name)), entries, is_text))
    return columns


def reading_columns(table: pd.DataFrame) -> list[Column]:
    """For people: errors beside their values, intervals whole, and no column with nothing to say."""
    columns = dict(zip(table.columns, rounded_columns(table), strict=True))

    def join(first: str, second: str, heading: str, word: str, shown: pd.Series) -> None:
        pairs = zip(columns[first].entries, columns.pop(second).entries, shown, strict=True)
        columns[first] = Column(heading, [a + f" {word} {b}" * show for a, b, show in pairs], False)

    if (estimate := _estimate_name(columns)) and "se" in columns:
        join(estimate, "se", f"{estimate} ± se", "±", table["se"].notna())
    if "ci_low" in columns and "ci_high" in columns:
        join("ci_low", "ci_high", f"{CONFIDENCE:.0%} interval", "to", table["ci_low"].notna())
    for name in _ASIDES:
        if name in columns and f"{name}_se" in columns:
            join(name, f"{name}_se", name.replace("_", " "), "±", table[f"{name}_se"] > 0)
    for name in _COUNTS:
        if name in columns and pd.api.types.is_integer_dtype(table[name]):
            columns[name] = Column(name.replace("_", " "), [f"{number:,}" for number in table[name]], False)
    if "runs_needed" in columns and "runs" in columns:
        needs = zip(columns["runs_needed"].entries, too_few_runs(table), strict=True)
        columns["runs_needed"].entries[:] = [need if short else ABSENT for need, short in needs]
    if "p_value" in columns:
        values = zip(columns["p_value"].entries, table["p_value"] < _SMALLEST_P_VALUE, strict=True)
        columns["p_value"] = Column(
            "p", [f"< {_SMALLEST_P_VALUE}" if tiny else p for p, tiny in values], False
        )
    return [
        column
        for name, column in columns.items()
        if name == estimate or column.is_text or set(column.entries) != {ABSENT}
    ]


def too_few_runs(table: pd.DataFrame) -> pd.Series:
    """The rows that have an interval, but not the runs to trust it."""
    return (table["runs_needed"] > table["runs"]) & (table["runs"] > 1)


def _labels(values: pd.Index | pd.Series) -> list[str]:
    """Numbers get six digits, or as many more as tell them apart."""
    if not pd.api.types.is_float_dtype(values):
        return [printable(str(value)) for value in values]
    distinct = set(values.dropna())
    digits = next(n for n in range(6, 18) if len({f"{value:.{n}g}" for value in distinct}) == len(distinct))
    return [
        f"{value:.0f}" if 1e3 <= abs(value) < 1e15 and value % 1 == 0 else f"{value:.{digits}g}"
        for value in values
    ]


def _estimate_name(names: Mapping[str, Any]) -> str | None:
    return next((name for name in _ESTIMATES if name in names), None)


def _rounded(name: str, row: Mapping[str, Any]) -> str:
    number, estimate = row[name], _estimate_name(row)
    if isinstance(number, int):
        return str(number)
    if name in (estimate, "se", "ci_low", "ci_high"):
        return format_rounded(number, row[estimate] if estimate else number, _error(row))
    if (aside := name.removesuffix("_se")) in _ASIDES and row.get(f"{aside}_se", 0) > 0:
        return format_rounded(number, row.get(aside, number), row[f"{aside}_se"])
    if name == "p_value" and not math.isnan(number):
        return f"{number:.2g}"
    if name == "misfit":
        return format_rounded(number, 1, 0.002)
    return format_significant(number, 2 if name == "std" else 4)


def _error(row: Mapping[str, Any]) -> float:
    """The standard error, or what the interval implies for it. An open interval has one side to go by."""
    if "se" in row:
        return row["se"]
    low, high = row.get("ci_low", math.nan), row.get("ci_high", math.nan)
    if math.isfinite(high - low):
        return (high - low) / 4
    center = row.get("quantile", math.nan)
    return min(center - low, high - center) / 2
