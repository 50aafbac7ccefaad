"""The Python data that a user's code can reach, so that changes to it can be seen and undone.

JAX runs a function once, to trace it. Whatever it does to Python data, or draws from a generator that is
not JAX's, is then the same in every round and every run.
"""

import contextlib
import dis
import functools
import inspect
import pickle
import random
import sys
import threading
from collections import deque
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

_GENERATORS = random.Random, np.random.RandomState, np.random.Generator
_LIBRARIES = {"jax", "jaxlib", "numpy", "scipy", "optax", "chex", "pandas", "xarray", "jaxbandit"}
_lending = threading.RLock()


class Held(NamedTuple):
    """A mutable object, and a shallow copy of what it held."""

    name: str
    holder: Any
    contents: Any

    @property
    def has_changed(self) -> bool:
        return not _same(self.contents, _contents(self.holder))

    def changes(self) -> list[str]:
        """The names of what has changed. A `cached_property` may be filled in."""
        if not self.has_changed:
            return []
        if not isinstance(self.contents, dict) or isinstance(self.holder, dict):
            return [self.name]
        before, now, cls = self.contents, _contents(self.holder), type(self.holder)
        return [
            f"{self.name}.{key}"
            for key in before | now
            if not (key in before and key in now and _same(before[key], now[key]))
            and not isinstance(getattr(cls, key, None), functools.cached_property)
        ]

    def restore(self) -> None:
        holder, contents = self.holder, self.contents
        if isinstance(holder, np.ndarray):
            holder[...] = contents
        elif isinstance(holder, _GENERATORS):
            _set_generator(holder, contents[0])
        elif isinstance(holder, list | deque):
            holder.clear()
            holder.extend(contents)
        elif isinstance(holder, dict | set):
            holder.clear()
            holder.update(contents)
        else:
            for name in _contents(holder).keys() - contents.keys():
                object.__delattr__(holder, name)
            for name, value in contents.items():
                object.__setattr__(holder, name, value)


@contextlib.contextmanager
def borrowed(owner: Any) -> Iterator[None]:
    """Leave the user's object as it was found, so that each point of a sweep starts from the same one."""
    with _lending:
        before = list(data_in(owner, "self"))
        try:
            yield
        finally:
            for held in before:
                if held.has_changed:
                    held.restore()


def data_in(value: Any, name: str, seen: set[int] | None = None) -> Iterator[Held]:
    """Every container, array, generator and object of the user's within a value."""
    seen = set() if seen is None else seen
    if id(value) in seen or isinstance(value, type | ModuleType | FunctionType):
        return
    if (contents := _contents(value)) is None and not isinstance(value, tuple):
        return
    seen.add(id(value))
    if contents is not None:
        yield Held(name, value, contents)
    if isinstance(value, dict | list | tuple | deque):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(item, int | float | str):
                yield from data_in(item, f"{name}[{key!r}]", seen)
    elif isinstance(contents, dict):
        for key, item in contents.items():
            yield from data_in(item, f"{name}.{key}", seen)


def named_by(function: Any, seen: set[Any] | None = None) -> Iterator[tuple[str, int, Any]]:
    """The name, line and value of what a user's function reads from outside, and those that it calls do."""
    seen, owner = set() if seen is None else seen, None
    while isinstance(function, functools.partial | MethodType) or hasattr(function, "__wrapped__"):
        if isinstance(function, MethodType):
            owner, function = function.__self__, function.__func__
        else:
            function = function.func if isinstance(function, functools.partial) else function.__wrapped__
    if not isinstance(function, FunctionType):
        if _is_users(type(function)) and callable(function):
            yield from named_by(function.__call__, seen)
        return
    if not _is_users(function) or (function, id(owner)) in seen:
        return
    seen.add((function, id(owner)))
    code, cells = (
        function.__code__,
        zip(function.__code__.co_freevars, function.__closure__ or (), strict=True),
    )
    inner = {name: cell.cell_contents for name, cell in cells if cell != CellType()}
    inner |= {
        name: p.default
        for name, p in inspect.signature(function).parameters.items()
        if p.default is not p.empty
    }
    inner |= {code.co_varnames[0]: owner} if owner is not None and code.co_argcount else {}
    for name, line, value in _reads(code, function.__globals__, inner):
        yield name, line, value
        yield from named_by(value, seen) if callable(value) and not isinstance(value, type) else ()


def is_generator(value: Any) -> bool:
    """Whether it is one of NumPy's or Python's generators, draws from one, or makes one."""
    is_maker = value is np.random.default_rng or any(value is kind for kind in _GENERATORS)
    is_method = inspect.isroutine(value) and isinstance(getattr(value, "__self__", None), _GENERATORS)
    return is_maker or is_method


def shared_generators() -> list[Held]:
    """The ones behind `np.random.rand` and `random.random`, which SciPy's `rvs` draws from too."""
    owners: dict[str, Any] = {"np.random": np.random.rand, "random": random.random}
    return [Held(name, draw.__self__, _contents(draw.__self__)) for name, draw in owners.items()]


def _reads(code: CodeType, outer: dict[str, Any], inner: dict[str, Any]) -> Iterator[tuple[str, int, Any]]:
    """Follow each name through its attributes, as in `self.helper` or `np.random.rand`."""
    name, value = "", None
    for step in dis.get_instructions(code):
        # Newer Pythons fuse two loads into one instruction.
        word = step.argval[-1] if isinstance(step.argval, tuple) and "FAST" in step.opname else step.argval
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and name:
            name, value = f"{name}.{word}", _attribute(value, word)
        elif step.opname == "LOAD_GLOBAL":
            name, value = word, outer.get(word)
        elif "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF":
            name, value = word, inner.get(word)
        else:
            name = name if step.opname == "EXTENDED_ARG" else ""
            continue
        yield name, (step.positions and step.positions.lineno) or code.co_firstlineno, value
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _reads(
                constant, outer, {key: inner[key] for key in constant.co_freevars if key in inner}
            )


def _attribute(owner: Any, name: str) -> Any:
    """Without running a property, whose function is given instead."""
    found = inspect.getattr_static(owner, name, None)
    if isinstance(found, property) and found.fget:
        return MethodType(found.fget, owner)
    is_plain = isinstance(owner, (ModuleType, *_GENERATORS)) or isinstance(found, FunctionType | staticmethod)
    return getattr(owner, name, None) if is_plain else found


def _is_users(code: Any) -> bool:
    package = (code.__module__ or "").partition(".")[0]
    return package not in _LIBRARIES and package not in sys.stdlib_module_names


def _contents(value: Any) -> Any:
    """None for what cannot change, or is a library's own."""
    if isinstance(value, np.ndarray):
        return value.copy() if value.flags.writeable else None
    if isinstance(value, dict | set):
        return dict(value) if isinstance(value, dict) else set(value)
    if isinstance(value, list | deque):
        return list(value)
    if isinstance(value, _GENERATORS) and not isinstance(value, random.SystemRandom):
        return [_generator_state(value)]
    if isinstance(value, SimpleNamespace) or (_is_users(type(value)) and not isinstance(value, tuple)):
        cls = type(value)
        slots = (name for base in cls.__mro__ for name in vars(base).get("__slots__", ()))
        given = {name: getattr(value, name) for name in slots if name[:2] != "__" and hasattr(value, name)}
        return given | getattr(value, "__dict__", {})
    return None


def _generator_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())  # bytes compare at once
    return (
        generator.bit_generator.state if hasattr(generator, "bit_generator") else generator.get_state(False)
    )


def _set_generator(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(pickle.loads(state))
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)


def _same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, np.ndarray):
        return first.shape == second.shape and first.tobytes() == second.tobytes()
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(_same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    return isinstance(first, int | float | str | bytes | set) and first == second
