"""The action set and adversary at each point of a sweep: changed copies, or the work of a user's function."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxbandit.actions import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.protocols import SingleRunAdversary
from jaxbandit.study.rebuilding import changed

Settings = Mapping[str, Any]
Pair = tuple[ActionSet, SingleRunAdversary]


def problem_maker(
    actions: ActionSet | None,
    adversary: SingleRunAdversary | None,
    function: Callable[..., Any] | None,
    seed: int,
    instances: int | None,
) -> Callable[[int | None, int, Mapping[str, Settings]], Pair]:
    """A function of the horizon, the instance's number, and each owner's swept parameters."""
    if (function is None) == (actions is None) or (function is None) == (adversary is None):
        raise InputError("give either `actions` and `adversary`, or a function `problem` that makes both")
    if instances and (function is None or "random" not in inspect.signature(function).parameters):
        raise InputError("`instances` needs a function `problem` with a parameter `random` to draw them from")
    # Points that differ in something else get the same objects, and so share a design.
    made: dict[Any, Any] = {}

    def once(settings: Settings, make: Callable[[], Any], *more: Any) -> Any:
        key = (*more, *((name, id(value)) for name, value in settings.items()))
        return made[key] if key in made else made.setdefault(key, make())

    def make(horizon: int | None, instance: int, swept: Mapping[str, Settings]) -> Pair:
        if function is None:
            played = once(swept["actions"], lambda: changed(actions, swept["actions"]))
            return played, changed(adversary, swept["adversary"])
        offered = {"horizon": horizon, "random": np.random.default_rng([seed, instance, 1])}
        names = inspect.signature(function).parameters
        wanted = {name: value for name, value in offered.items() if name in names and value is not None}
        arguments = {**swept["problem"], **wanted}
        return once(swept["problem"], lambda: _called(function, arguments), instance, wanted.get("horizon"))

    return make


def _called(function: Callable[..., Any], arguments: Settings) -> Pair:
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError as error:
        raise InputError(f"problem: {error}; sweep it, or give it a default") from None
    match made := function(**arguments):
        case (ActionSet() as actions, SingleRunAdversary() as adversary):
            return actions, adversary
    kinds = [type(part).__name__ for part in made] if isinstance(made, tuple | list) else type(made).__name__
    raise InputError(f"problem must return an action set and an adversary, in that order, not {kinds}")
