"""Users' own code, named in a spec by its import path."""

import pkgutil
import sys
from collections.abc import Callable
from typing import Annotated, Any

import pydantic

from jaxbandit.errors import InputError
from jaxbandit.inputs.files import base_folder


def imported(path: str) -> Any:
    """What "module:name" names. The module may lie beside the spec, or be installed."""
    module, _, name = path.partition(":")
    if not all(word.isidentifier() for word in f"{module}.{name}".split(".")):
        raise InputError(f"{path!r} is not an import path; for `name` in module.py, write 'module:name'")
    folder = str(base_folder().resolve())
    sys.path.insert(0, folder)
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(f"cannot import {path!r}: {error}") from None
    finally:
        sys.path.remove(folder)


def _function(value: Any) -> Callable[..., Any]:
    function = imported(value) if isinstance(value, str) else value
    if not callable(function):
        raise InputError(f"expected a function, or its import path as 'module:name', not {value!r}")
    return function


Function = Annotated[Callable[..., Any], pydantic.PlainValidator(_function)]
