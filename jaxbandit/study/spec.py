"""Spec files: an experiment in TOML, where each table is the keyword arguments of the class it names."""

import contextlib
import inspect
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxbandit
from jaxbandit.actions.base import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.inputs.code import imported
from jaxbandit.inputs.files import paths_relative_to, read_text
from jaxbandit.inputs.messages import unknown
from jaxbandit.protocols import SingleRunAdversary, SingleRunPolicy
from jaxbandit.study.experiment import Experiment

Table = dict[str, Any]

_SECTIONS = ("actions", "adversary", "policies")
_SETTINGS = tuple(name for name in inspect.signature(Experiment).parameters if name not in _SECTIONS)


def read_spec(path: Path, **changes: Any) -> Experiment:
    """The spec's experiment, with `changes` to its keys. Errors name the file and the table."""
    with _opened(path) as spec:
        spec |= changes
        for key, base in ("actions", ActionSet), ("adversary", SingleRunAdversary):
            if key in spec or "problem" not in spec:
                spec[key] = _build(spec.get(key), f"[{key}]", base)
        sweep = spec.get("sweep")
        for key, values in sweep.items() if isinstance(sweep, dict) else ():
            # Exp3S has `switches` too, and `problem.k` names an owner.
            is_swept = key in ("horizon", "problem", "switches") and isinstance(values, list | dict)
            if key in _SETTINGS and not is_swept:
                raise InputError(f"[sweep]: {_misplaced(key)}")
        if isinstance(sweep, dict):
            spec["sweep"] = {
                key: _with_kinds_built(values, f"[sweep] {key}") for key, values in sweep.items()
            }
        return Experiment(**{**spec, "policies": _build_policies(spec.get("policies"))})


def read_actions(path: Path) -> ActionSet:
    """The action set of a spec, which needs no other table."""
    with _opened(path) as spec:
        return _build(spec.get("actions"), "[actions]", ActionSet)


@contextlib.contextmanager
def _at(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Table]:
    with _at(path), paths_relative_to(path.parent):
        try:
            spec = tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"not valid TOML: {error}") from None
        for key in spec:
            if key not in _SETTINGS + _SECTIONS:
                raise InputError(unknown("key", key, _SETTINGS + _SECTIONS))
        yield spec


def _build_policies(tables: Any) -> dict[str, SingleRunPolicy]:
    if not tables:
        raise InputError("there is no [[policies]] table")
    policies: dict[str, SingleRunPolicy] = {}
    for number, table in enumerate(tables if isinstance(tables, list) else [tables], start=1):
        place = f"[[policies]] number {number}"
        name = table.pop("name", None) if isinstance(table, dict) else None
        policy = _build(table, place, SingleRunPolicy)
        name = type(policy).__name__ if name is None else name
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{place}: name must be text in quotes, not {name!r}")
        if name in policies:
            raise InputError(f"{place}: two policies are named {name!r}; give each its own `name`")
        policies[name] = policy
    return policies


def _build(table: Any, place: str, *bases: type) -> Any:
    """An instance of the exported subclass of `bases` that the table's `kind` names."""
    if table is None:
        raise InputError(f"there is no {place} table")
    kinds = _kinds(bases)
    with _at(place):
        if not isinstance(table, dict) or "kind" not in table:
            raise InputError(f"expected one table with a `kind`, which is one of: {', '.join(kinds)}")
        arguments = dict(table)
        kind = str(arguments.pop("kind"))
        if ":" in kind:
            kinds[kind] = _own_class(kind, bases)
        if kind not in kinds:
            raise InputError(unknown("kind", kind, kinds))
        signature = inspect.signature(kinds[kind])
        for key, value in arguments.items():
            if key in _SETTINGS and key not in signature.parameters:
                raise InputError(_misplaced(key))
            arguments[key] = _with_kinds_built(value, key)
        if ":" in kind:
            try:
                signature.bind(**arguments)
            except TypeError as error:
                raise InputError(f"{kind}: {error}") from None
        return kinds[kind](**arguments)


def _with_kinds_built(value: Any, place: str) -> Any:
    if isinstance(value, dict) and "kind" in value:
        return _build(value, place, ActionSet, SingleRunAdversary, SingleRunPolicy)
    if isinstance(value, dict):
        return {key: _with_kinds_built(item, place) for key, item in value.items()}
    return [_with_kinds_built(item, place) for item in value] if isinstance(value, list) else value


def _misplaced(key: str) -> str:
    return f"move `{key}` above the first table: TOML reads it as part of this one"


def _own_class(path: str, bases: tuple[type, ...]) -> type:
    cls = imported(path)
    if not (isinstance(cls, type) and issubclass(cls, bases)):
        raise InputError(f"{path} is not a subclass of {' or '.join(base.__name__ for base in bases)}")
    if inspect.isabstract(cls):
        raise InputError(f"{path} does not define {', '.join(sorted(cls.__abstractmethods__))}")  # type: ignore[attr-defined]
    return cls


def _kinds(bases: tuple[type, ...]) -> dict[str, type]:
    # Only classes are capitalised. Touching the other exports would import matplotlib for nothing.
    exported = {name: getattr(jaxbandit, name) for name in dir(jaxbandit) if name[0].isupper()}
    return {
        name: cls
        for name, cls in exported.items()
        if isinstance(cls, type)
        and issubclass(cls, bases)
        and cls not in bases
        and not inspect.isabstract(cls)
    }
