"""How a result was made: a description that people can read, and a fingerprint that sees every number."""

import dataclasses
import enum
import functools
import hashlib
import importlib.metadata
import inspect
import json
import numbers
import os
import types
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from jaxbandit.design import Design
from jaxbandit.jobs.source import is_installed, names_read, source_of
from jaxbandit.protocols import SingleRunAdversary, SingleRunPolicy
from jaxbandit.store.manifest import fingerprint

# Larger arrays are described by their shape and a digest.
MAX_LISTED = 256
CODE = "code_sha256"
_LIBRARIES = {"jaxbandit", "jax", "jaxlib", "numpy", "optax", "scipy", "builtins", "functools"}
_METHODS = types.FunctionType, staticmethod, classmethod, property, functools.cached_property


def describe(value: Any) -> Any:
    """A policy, action set or adversary as JSON data, in the form of its spec table.

    Users' functions and classes get a digest of their source and of all that they read. It leaves out
    comments, paths and names that they do not use, so it is the same in any folder and on any machine.
    """
    return _Reader().describe(value)


class _Reader:
    def __init__(self) -> None:
        self.own: set[str] = set()  # installed packages that the experiment takes code from
        self.open: list[int] = []  # what is being described, to end cycles
        self.in_code = 0
        self.seen: dict[int, Any] = {}  # code already in the digest that is being made

    def describe(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return str(value)
        if isinstance(value, str) and self.in_code and os.path.isabs(value):  # noqa: PTH117
            return "a path"
        if isinstance(value, str | bool | int | float | None):
            return value
        if id(value) in self.open:
            return "itself"
        self.open.append(id(value))
        try:
            return self._describe(value)
        finally:
            self.open.pop()

    def _describe(self, value: Any) -> Any:
        if isinstance(value, Design):
            return self.describe({"points": value.points, "weights": value.weights})
        if isinstance(value, type | types.FunctionType | types.ModuleType):
            name = getattr(value, "__qualname__", None) or value.__name__
            return {"name": name, **code} if (code := self._code(value)) else name
        if isinstance(value, Mapping):
            return {str(key): self.describe(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(self.describe, value), key=str)
        if hasattr(value, "__array__"):
            return self._array(value)
        if isinstance(value, numbers.Number | range | slice | bytes | np.dtype):
            return str(value)
        if isinstance(value, functools.partial):
            return self.describe([value.func, value.args, value.keywords])
        if isinstance(value, types.MethodType):
            return self.describe([value.__func__, value.__self__])
        if callable(value) and hasattr(value, "__wrapped__"):  # such as by `jax.jit`
            return self.describe(value.__wrapped__)
        if (
            isinstance(value, SingleRunPolicy | SingleRunAdversary)
            or dataclasses.is_dataclass(value)
            or self._is_users(type(value))
        ):
            names = getattr(value, "__dataclass_fields__", None) or getattr(value, "__dict__", None)
            names = names or getattr(value, "__slots__", ())
            given = {name: item for name in names if (item := getattr(value, name, None)) is not None}
            given = {"own_kind" if name == "kind" else name: item for name, item in given.items()}
            return {"kind": type(value).__name__, **self._code(type(value)), **self.describe(given)}
        return getattr(value, "__qualname__", type(value).__qualname__)

    def _array(self, value: Any) -> Any:
        if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)
        array = np.asarray(value, order="C")
        if array.dtype.kind not in "biuf":
            return self.describe(array.tolist())
        if array.size <= MAX_LISTED:
            return array.tolist()
        return {"shape": array.shape, "sha256": hashlib.sha256(array.data).hexdigest()}

    def _is_users(self, code: Any) -> bool:
        module = code.__name__ if isinstance(code, types.ModuleType) else code.__module__ or ""
        # A wrapper, such as `jax.vmap`'s, claims the module of the function within.
        module = getattr(code, "__globals__", {}).get("__name__", module)
        if (package := module.partition(".")[0]) in _LIBRARIES:
            return False
        if not self.in_code and not package.startswith("_") and callable(code) and _is_component(code):
            self.own.add(package)
        return package in self.own or not is_installed(module)

    def _code(self, code: Any) -> dict[str, str]:
        """The digest of a function or class. Libraries' have none, unless they enclose values."""
        is_users = self._is_users(code)
        if isinstance(code, types.ModuleType) or not (is_users or getattr(code, "__closure__", None)):
            return {}
        if not self.in_code:
            self.seen = {}
        if id(code) in self.seen:
            return {CODE: "as above"}
        self.seen[id(code)] = code
        self.in_code += 1
        try:
            parts = self._of_class(code) if isinstance(code, type) else self._of_function(code, is_users)
            return {CODE: fingerprint(list(parts))}
        finally:
            self.in_code -= 1

    def _of_class(self, cls: type) -> Iterator[Any]:
        yield self.describe(cls.__bases__)
        for name, member in vars(cls).items():
            if isinstance(member, _METHODS):
                wrapped = (getattr(member, key, None) for key in ("__func__", "fget", "func"))
                function: Any = next(filter(None, wrapped), member)
                # Methods that `dataclass` and `NamedTuple` write differ between versions of Python.
                file = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_filename", "")
                if not name.startswith("_") or (file != "<string>" and self._is_users(function)):
                    yield name, self.describe(function)
            elif not name.startswith(("__", "_abc_")):
                yield name, self.describe(member)

    def _of_function(self, function: types.FunctionType, is_users: bool) -> Iterator[Any]:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        read = {name: cell.cell_contents for name, cell in cells if cell != types.CellType()}
        yield self.describe([function.__defaults__, function.__kwdefaults__])
        if is_users:
            yield source_of(function.__code__)
            used, attributes, imports = names_read(function.__code__)
            read |= {
                name: function.__globals__[name] for name in used if name in function.__globals__
            } | imports
            modules = list(read.items())
            for name, module in modules:  # it grows, to reach the modules within a package
                if isinstance(module, types.ModuleType) and self._is_users(module):
                    known = {id(other) for _, other in modules if isinstance(other, types.ModuleType)}
                    found = {f"{name}.{key}": vars(module)[key] for key in attributes if key in vars(module)}
                    modules += [pair for pair in found.items() if id(pair[1]) not in known]
            read = dict(modules)
        yield self.describe({name: item for name, item in read.items() if not name.endswith("__")})


def _is_component(code: Any) -> bool:
    return not isinstance(code, type) or issubclass(code, SingleRunPolicy | SingleRunAdversary)


def has_code(description: Any) -> bool:
    """Whether what was described holds code of the user's."""
    return CODE in json.dumps(description)


@functools.cache
def versions(names: tuple[str, ...] = ("jaxbandit", "jax", "jaxlib")) -> str:
    return ", ".join(f"{name} {importlib.metadata.version(name)}" for name in names)
