"""Sweeps: which parameter each name stands for, and how to set it."""

import dataclasses
import inspect
import itertools
import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.actions import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.inputs.arrays import claimed_shape
from jaxbandit.inputs.messages import unknown
from jaxbandit.protocols import SingleRunAdversary, SingleRunPolicy

MAX_CELLS = 2**14
# The result's own dimensions and variables, and the columns of its summary.
_TAKEN = {"policy", "run", "round", "path", "instance", "action", "kind", "regret", "bound", "mean", "runs"}
_TAKEN |= {f"{word}_regret" for word in ("mean", "std", "uniform", "realised", "switching", "controlled")}
_TAKEN |= {"regret_path", "action_share", "uniform_regret_se", "switching_bound"}
_LONGEST_LABEL = 80
_SPACINGS: dict[str, Callable[..., Any]] = {"linspace": np.linspace, "geomspace": np.geomspace}


class Axis(NamedTuple):
    """One swept parameter, which becomes a dimension of the result."""

    name: str
    owner: str  # "horizon", "problem", "actions", "adversary" or "policies"
    values: list[Any]
    labels: list[Any]  # numbers, or else text


def parameters_of(owner: Any) -> list[str]:
    if not isinstance(owner, SingleRunPolicy | ActionSet | SingleRunAdversary):
        return named_parameters(owner)
    if dataclasses.is_dataclass(owner):
        return [field.name for field in dataclasses.fields(owner) if field.init]
    return [name for name in vars(owner) if not name.startswith("_")]


def named_parameters(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]


def resolve(sweep: Mapping[str, Any], owners: Mapping[str, Iterable[Any]]) -> list[Axis]:
    """The axes of a sweep, whose keys are names such as "gap" or, to say whose it is, "adversary.gap"."""
    known = {"horizon": ("horizon", "horizon")}
    for owner, members in owners.items():
        names = (name for member in members for name in parameters_of(member))
        known |= {f"{owner}.{name}": (name, owner) for name in names if name not in ("horizon", "random")}
    axes: list[Axis] = []
    for key, given in _flattened(sweep, owners):
        matches = [full for full, (name, _) in known.items() if key in (full, name)]
        if not matches:
            choices = known if "." in key else dict.fromkeys(name for name, _ in known.values())
            raise InputError(f"sweep: {unknown('parameter', key, choices)}")
        if len(matches) > 1:
            raise InputError(f"sweep: {key!r} is ambiguous; write {' or '.join(map(repr, matches))}")
        name, owner = known[matches[0]]
        if name in _TAKEN or name in (axis.name for axis in axes):
            raise InputError(f"sweep: the result already has something named {name!r}")
        try:
            axes.append(Axis(name, owner, *_values_and_labels(given, whole=owner == "horizon")))
        except InputError as error:
            raise InputError(f"sweep: {key}: {error}") from None
    return axes


def _flattened(sweep: Mapping[str, Any], owners: Iterable[str]) -> Iterable[tuple[str, Any]]:
    """TOML reads `adversary.gap = [...]` as a table within a table."""
    for key, given in sweep.items():
        if key in owners and isinstance(given, Mapping):
            yield from ((f"{key}.{name}", values) for name, values in given.items())
        else:
            yield key, given


def _values_and_labels(given: Any, whole: bool) -> tuple[list[Any], list[Any]]:
    if isinstance(given, Mapping) and len(given) == 1 and (kind := next(iter(given))) in _SPACINGS:
        given = _spaced(kind, given[kind], whole)
    # A set of words has another order in each process.
    if isinstance(given, str | set | frozenset) or not np.iterable(given):
        raise InputError(f"expected a list of values, not {given!r}")
    labels: list[Any]
    if isinstance(given, Mapping):
        values, labels = list(given.values()), list(map(str, given))
    else:
        listed = itertools.islice(np.asarray(given) if hasattr(given, "shape") else given, MAX_CELLS + 1)
        values = labels = list(map(_plain, listed))
        if not all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in values):
            labels = _labels(values)
        elif any(value != value for value in values):
            raise InputError("one of the values is NaN")
    if len(values) > MAX_CELLS:
        raise InputError(f"there are more values than the limit of {MAX_CELLS:,}")
    if not values:
        raise InputError("there are no values")
    if whole:  # the horizons are rounds of the result, and can have no other labels
        values = labels = [_horizon(value) for value in values]
    ((repeated, times),) = Counter(labels).most_common(1)
    if times > 1:
        raise InputError(f"{repeated!r} comes twice; drop one, or give a dictionary from names to values")
    return values, labels


def _horizon(value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1:
        raise InputError(f"{value!r} is not a whole number of rounds")
    return int(float(value))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") and np.size(value) <= _LONGEST_LABEL else value


def _labels(values: list[Any]) -> list[str]:
    """Their text, unless it is long or holds an address, which would differ from process to process."""
    if all(math.prod(claimed_shape(value)) <= _LONGEST_LABEL for value in values):
        labels = [" ".join(getattr(value, "__name__", str(value)).split()) for value in values]
        pairs = zip(values, labels, strict=True)
        if all(
            isinstance(v, str) or (len(text) <= _LONGEST_LABEL and " at 0x" not in text) for v, text in pairs
        ):
            return labels
    return [f"value {number + 1}" for number in range(len(values))]


def _spaced(kind: str, arguments: Any, whole: bool) -> Any:
    """Integers where every value is one but for rounding, so that they can be counts."""
    try:
        first, last, count = arguments
        if count <= MAX_CELLS and (kind == "linspace" or first * last > 0):
            values = _SPACINGS[kind](first, last, count)
            rounded = np.rint(values)
            if whole or (np.allclose(values, rounded, rtol=1e-12, atol=0) and isinstance(first + last, int)):
                return list(dict.fromkeys(map(int, rounded)))
            return values
    except (TypeError, ValueError, OverflowError):
        pass
    ends = "ends of one sign and " * (kind == "geomspace")
    raise InputError(
        f"{kind} takes [first, last, count], with {ends}a count of at most {MAX_CELLS:,}, not {arguments!r}"
    )
