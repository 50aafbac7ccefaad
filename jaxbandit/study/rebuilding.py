"""A policy, action set or adversary with other parameters: the one that the user would have built."""

import dataclasses
import functools
import inspect
from collections.abc import Mapping
from typing import Any

from jaxbandit.errors import InputError
from jaxbandit.jobs.provenance import describe
from jaxbandit.study.sweep import named_parameters

_MISSING = object()


def changed(owner: Any, changes: Mapping[str, Any]) -> Any:
    if not changes:
        return owner
    cls = type(owner)
    if cls.__module__.startswith("jaxbandit."):
        return dataclasses.replace(owner, **changes)
    # The constructor may work out other attributes from its arguments, so it has to run again.
    names, attributes = named_parameters(cls), _attributes(owner)
    if lost := [name for name in names if not hasattr(owner, name)]:
        raise _refusal(cls, f"it does not keep the argument `{lost[0]}` of its __init__ under that name")
    arguments = {name: getattr(owner, name) for name in names}
    made = _attributes(_built(cls, arguments, {}))
    if stale := [name for name in made if not _equal(made[name], attributes.get(name, _MISSING))]:
        raise _refusal(cls, f"its __init__ gives `{stale[0]}` another value than it has now")
    twin = _built(cls, arguments, changes)
    for name, parameter in inspect.signature(cls).parameters.items():
        # As in `self.rate = rate or 1 / k`, where the rate that was kept may or may not have been given.
        if name in names and name not in changes and _may_be_derived(parameter, arguments[name]):
            others = {key: value for key, value in arguments.items() if key != name}
            could_be_omitted = _equal(_attributes(_built(cls, others, {})), made)
            if could_be_omitted and not _equal(_attributes(_built(cls, others, changes)), _attributes(twin)):
                raise _refusal(cls, f"its __init__ may have worked out `{name}` from the swept value")
    for name in attributes.keys() - made.keys():  # the user set these afterwards
        object.__setattr__(twin, name, changes.get(name, attributes[name]))
    return twin


def _built(cls: type, arguments: Mapping[str, Any], changes: Mapping[str, Any]) -> Any:
    """A swept attribute that is no argument changes as if the line of `__init__` that sets it were edited."""
    given = {name: changes.get(name, value) for name, value in arguments.items()}
    if not (edits := {name: value for name, value in changes.items() if name not in given}):
        return cls(**given)

    def edited(self: Any, name: str, value: Any) -> None:
        object.__setattr__(self, name, edits.get(name, value))

    twin = type(cls.__name__, (cls,), {"__setattr__": edited, "__slots__": ()})(**given)
    object.__setattr__(twin, "__class__", cls)
    return twin


def _attributes(owner: Any) -> dict[str, Any]:
    fields = [field.name for field in dataclasses.fields(owner)] if dataclasses.is_dataclass(owner) else []
    return {
        name: getattr(owner, name)
        for name in [*fields, *vars(owner)]
        if not isinstance(getattr(type(owner), name, None), functools.cached_property)
        and hasattr(owner, name)
    }


def _may_be_derived(parameter: inspect.Parameter, value: Any) -> bool:
    return parameter.default is not parameter.empty and parameter.default is not value


def _equal(first: Any, second: Any) -> bool:
    return first is second or repr(describe(first)) == repr(describe(second))  # as text, NaN equals itself


def _refusal(cls: type, reason: str) -> InputError:
    return InputError(
        f"a {cls.__name__} cannot be rebuilt with other values, since {reason}. Let __init__ keep each "
        "argument unchanged, as a dataclass does, and work out the rest in `init`"
    )
