"""Send a tile's arrays and code to a worker that has none of the user's files. It is never stored."""

import io
import pickle
import sys
import threading
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from jaxbandit.errors import InputError
from jaxbandit.jobs.source import is_installed

_registering = threading.Lock()


def shipped(value: Any) -> bytes:
    """A pickle that holds the code of every module that is not installed."""
    file = io.BytesIO()
    with _registering:
        pickler = _Pickler(file)
        try:
            pickler.dump(value)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"your code cannot be sent to the workers: {error}") from None
        finally:
            for module in pickler.by_value:
                cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


def unshipped(parcel: bytes) -> Any:
    with _registering:
        return pickle.loads(parcel)


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.by_value: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType | ModuleType):
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
            is_users = name.partition(".")[0] != "jaxbandit" and not is_installed(name)
            if is_users and name in sys.modules and name not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self.by_value.append(sys.modules[name])
        return super().reducer_override(value)
